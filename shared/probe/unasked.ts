import type { ProbeContext } from '../discover/context.ts';
import type { Failure } from '../model/failure.ts';
import type { ServedChains } from '../model/observation.ts';
import { probeId } from '../model/probe.ts';
import type { Instant } from '../model/time.ts';
import { handshakeKey, type Server } from './schedule.ts';
import type { ProbedCertificate } from './workload.ts';

export const OUT_OF_TIME: Failure = {
  kind: 'broken',
  code: 'not-asked',
  cause: 'the time ran out before it was asked',
};

/** The first check that left a handshake or a replica out. If none did, this check. */
export function waitingSince({ remembered, now }: ProbeContext, key: string): Instant {
  return Math.min(now, remembered.waitingSince[key] ?? now);
}

/** Only what is left out has a time, so a check that asks all that is due writes nothing here. */
export function keepWaiting(context: ProbeContext, key: string): void {
  context.memory.waitingSince[key] = waitingSince(context, key);
}

export function longestUnaskedFirst(
  context: ProbeContext,
  certificates: readonly ProbedCertificate[],
  server: Server,
): ProbedCertificate[] {
  return certificates
    .map((certificate) => ({ certificate, since: waitingSince(context, handshakeKey(certificate, server)) }))
    .sort((a, b) => a.since - b.since)
    .map(({ certificate }) => certificate);
}

/** Records a handshake for which no time was left, and gives what stands for its answer. */
export function leaveUnasked(
  context: ProbeContext,
  certificate: ProbedCertificate,
  server: Server,
): ServedChains['answers'] {
  const probe = certificate.planned.ownProbe ?? server.probe;
  keepWaiting(context, handshakeKey(certificate, server));
  context.probes.push({ ...probe, failure: OUT_OF_TIME });
  return { probe: probeId(probe.ref), failure: OUT_OF_TIME };
}

export function countUnasked(certificates: readonly ProbedCertificate[]): number {
  return certificates.reduce((count, { served }) => {
    const unasked = served.filter(({ answers }) => answers.failure === OUT_OF_TIME);
    // The published address only stands in for the replicas.
    return count + (unasked.filter(({ sampled }) => !sampled).length || unasked.length);
  }, 0);
}
