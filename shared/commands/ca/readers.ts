import { formatInstant, type Instant, SECOND } from '../../model/time.ts';
import type { StoredBundle } from '../../model/trust.ts';
import { type Cas, trustedIn } from './cas.ts';
import type { CaFacts, Evidence, Step } from './steps.ts';

/** The last write of a bundle, taken to be the step that the bundle shows. */
export interface BundleChange {
  step: Step;
  /** The start of the second that the cluster recorded. */
  at: Instant;
  what: string;
}

export function lastChangeOf(source: StoredBundle | undefined, cas: Cas): BundleChange | undefined {
  const { old, next } = trustedIn(source?.certificates.value ?? [], cas);
  if (!next || source?.writtenAt === undefined) return undefined;
  return { step: old ? 'trust' : 'drop', at: source.writtenAt - SECOND + 1, what: `${source.location} last changed` };
}

/** A process that reads a bundle only at start is judged by its age, since nothing shows what it has read. */
export function readerEvidence({ facts, cas }: CaFacts): Evidence[] {
  return (facts.observation.bundles ?? []).flatMap(({ source, copies }) => {
    const change = lastChangeOf(source, cas);
    return copies.flatMap(({ location: subject, certificates, readAt, update }): Evidence[] => {
      // One that is known to lack the new CA is a blocker already.
      const mayHaveIt = trustedIn(certificates.value ?? [], cas).next;
      if (!change || readAt === undefined || readAt >= change.at || (change.step === 'trust' && !mayHaveIt)) return [];
      const cause = `It reads the CAs only at start, and started at ${formatInstant(readAt)}, before ${change.what}.`;
      return [
        { kind: 'blocker', step: change.step, subject, replica: null, reason: 'not-restarted', cause, restart: update },
      ];
    });
  });
}
