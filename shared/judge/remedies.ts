import type { Remedies, Remedy, RemedyAction, RemedyBook, RemedyTarget } from '../model/remedy.ts';
import { listed } from '../model/text.ts';
import type { TrackedCertificate } from './track/certificates.ts';

export interface AdviceRequest extends Partial<RemedyTarget> {
  component: string;
  /** The certificate's id. */
  certificate?: string;
}

/** Gives the remedy for an action. */
export type Adviser = (action: RemedyAction, request: AdviceRequest) => Remedy;

/** The action to use in place of one for which no discoverer has a remedy. */
const FALLBACKS: Partial<Record<RemedyAction, RemedyAction>> = {
  copy: 'reload',
  reload: 'restart',
  'renew-client': 'restart',
};

const DEFAULTS: Remedies = {
  restart: 'Restart it on each replica named.',
  renew: 'Give each replica named a new certificate.',
  trust:
    'Either give its clients the CA that issued it, or go back to a certificate from a CA that they trust. If only rotawatch lacks that CA, name it under extraCas.',
  'add-name': 'Reissue it with that name. A plain renewal keeps the names that it has.',
  'read-log': onHost,
  'read-last-log': onHost,
};

function onHost({ replicas }: RemedyTarget): Remedy {
  return [`It is on the host at ${replicas[0]?.name}.`];
}

const LOADS_CERTIFICATES: readonly RemedyAction[] = ['reload', 'copy', 'restart', 'renew-client'];

/** A process that starts with a certificate it cannot use exits, so while there is one, no restart is advised. */
export function adviserFor(book: RemedyBook, certificates: readonly TrackedCertificate[]): Adviser {
  const unusable = certificates.filter((certificate) =>
    certificate.unusable.some(({ keyFault }) => keyFault && keyFault !== 'absent'),
  );
  const isNeededAtStart = (id: string): boolean => !book.notNeededAtStart.has(id);
  const advise: Adviser = (action, request) => {
    const { component, certificate = '', replicas = [] } = request;
    const blocking = unusable.filter(({ observation }) =>
      isNeededAtStart(observation.remediesOf)
        ? observation.component === component
        : observation.remediesOf === certificate,
    );
    if (blocking.length > 0 && LOADS_CERTIFICATES.includes(action))
      return repairFirst(
        blocking,
        blocking.some(({ observation }) => isNeededAtStart(observation.remediesOf)),
      );
    const sources = [book.certificates.get(certificate), book.components.get(component), book.cluster, DEFAULTS];
    const remedy = sources.find((remedies) => remedies?.[action] !== undefined)?.[action];
    const fallback = FALLBACKS[action];
    if (remedy === undefined) return fallback ? advise(fallback, request) : [];
    if (typeof remedy === 'string') return [remedy];
    return typeof remedy === 'function' ? remedy({ replicas }) : remedy;
  };
  return advise;
}

function repairFirst(certificates: readonly TrackedCertificate[], exitsAtStart: boolean): Remedy {
  const secrets = new Set(certificates.flatMap(({ unusable }) => unusable.slice(0, 1).map(({ location }) => location)));
  const warning = exitsAtStart
    ? 'Until then leave every replica running: one that starts with this pair exits and does not come back.'
    : 'A restart does not help, and a replica that still serves the old pair would lose it.';
  return [`Put a certificate and its own private key in the Secret ${listed([...secrets])}. ${warning}`];
}
