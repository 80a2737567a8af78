import { type CertificateRef, shortFingerprint } from '../../model/certificate.ts';
import { APISERVER } from '../../model/cluster.ts';
import { declaredSource } from '../../model/entry.ts';
import { hasSecretBundle } from '../../model/issuer-bundle.ts';
import type { Answer, CertificateObservation } from '../../model/observation.ts';
import type { Remedy } from '../../model/remedy.ts';
import { distinct, listed } from '../../model/text.ts';
import { type Condition, cause, type Facts } from '../condition.ts';
import { isMountedButNotServed, type LeafInUse } from '../leaves-in-use.ts';
import type { TrackedCertificate } from '../track/certificates.ts';
import { certificateNameOf, dateScopeOf, type IssuerInUse } from '../trust/issuers.ts';
import { replaceCaRemedy } from './ca-remedies.ts';
import { aboutCertificate, adviceRequest } from './stale.ts';

/** The CAs of the chains that are in use. */
export function issuersOfLeavesInUse({ issuers, certificates }: Facts): IssuerInUse[] {
  const unused = new Set(certificates.map(({ source }) => source?.location));
  for (const each of certificates) if (!isMountedButNotServed(each)) unused.delete(each.source?.location);
  return issuers.filter(({ stored, replicas }) => replicas.length > 0 || !stored.every((each) => unused.has(each)));
}

/** The start of a summary. */
export function leafWords({ of, ref }: LeafInUse): string {
  const { name, component, usage } = of.observation;
  const whose = component === name ? '' : ` of ${component}`;
  return `The ${usage === 'stored-only' ? '' : `${usage} `}certificate ${name}${whose}, serial ${ref.serial},`;
}

const MOST_NAMES = 5;

/** Whom a fault of this leaf hits: the clients of the API's URL, or of some host names. */
export function reachedAs(
  { observation: { server } }: Facts,
  { observation, locations }: TrackedCertificate,
  { sha256 }: CertificateRef,
): string[] {
  const isIt = ({ chain }: Answer): boolean => chain[0].sha256 === sha256;
  const answers = locations.flatMap((location) => location.answers ?? []).filter(isIt);
  const names = distinct(answers.flatMap(({ serverName }) => serverName ?? []));
  const more = names.length > MOST_NAMES ? [`${names.length - MOST_NAMES} more names`] : [];
  // Which apiserver the kubeconfig's server leads to changes from check to check, so its answers are not asked.
  const isApi = observation.trust === 'kubeconfig' && observation.component === APISERVER && server?.url;
  return [
    ...(isApi ? [`Clients of the API at ${server.url} can be given it.`] : []),
    ...(names.length > 0 && observation.mustHaveName
      ? [`It is given to clients that ask for ${listed([...names.slice(0, MOST_NAMES), ...more])}.`]
      : []),
  ];
}

export function whereabouts({ stored, replicas }: Pick<LeafInUse, 'stored' | 'replicas'>): string[] {
  return [
    ...(stored.length > 0 ? [`It is stored in ${listed(distinct(stored))}.`] : []),
    ...(replicas.length > 0 ? [`It is served by ${listed(distinct(replicas))}.`] : []),
  ];
}

/** Findings about dates are one group if they are about the same X.509 certificate, or one owner's in one component. */
export function aboutDates(
  of: CertificateObservation,
  certificate: CertificateRef,
  scope = dateScopeOf(of),
): Pick<Condition, 'about' | 'subject' | 'groupBy'> {
  const fingerprint = shortFingerprint(certificate);
  const groupBy = [fingerprint, `${cause.component(of)}|${of.namespace ?? ''}`];
  return { about: `${fingerprint}|${scope}`, subject: fingerprint, groupBy };
}

/** A replica whose certificate is refused is sent no credential, so that explains why its metrics are not read. */
export function metricsCauses({ replicas }: Facts, names: readonly string[]): string[] {
  return replicas.flatMap(({ observation: { name, metrics } }) =>
    metrics && names.includes(name) ? cause.probeFails(metrics.probe) : [],
  );
}

/**
 * What the two rules about dates say alike of a CA. `words` name it, and `replace` is the remedy. With `replaced`, the
 * Secret no longer needs it.
 */
export function issuerParts(
  facts: Facts,
  issuer: IssuerInUse,
): Omit<Condition, 'rule' | 'summary' | 'remedy'> & { words: string; replace: Remedy; replaced: boolean } {
  const { certificate, bundle, atIssuer, of: observation, stored } = issuer;
  // A ca.crt is one certificate's, where any other bundle is its clients'.
  const isOwn = !bundle || hasSecretBundle(observation);
  const replicas = isOwn ? distinct(issuer.replicas) : [];
  const { name, component } = observation;
  const source = declaredSource(observation);
  const comesFromSource = isOwn || atIssuer !== undefined;
  const replaced = comesFromSource && source?.chain.value !== undefined && !stored.includes(source.location);
  const request = adviceRequest({ observation }, issuer.replicas);
  return {
    ...aboutCertificate({ observation }),
    ...aboutDates(observation, certificate, issuer.scope),
    certificate: certificateNameOf(issuer),
    replicas,
    evidence: isOwn ? whereabouts(issuer) : [],
    dependsOn: distinct(issuer.probes),
    words: bundle
      ? `The CA "${certificate.subject}" in ${bundle}`
      : `The intermediate "${certificate.subject}" in the chain of ${name} of ${component}, serial ${certificate.serial},`,
    replaced,
    replace: replaced
      ? facts.advise(stored.length > 0 ? 'copy' : 'reload', request)
      : replaceCaRemedy(facts, issuer, request),
  };
}
