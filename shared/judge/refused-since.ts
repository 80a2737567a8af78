import type { Certificate } from '../model/certificate.ts';
import { declaredSource } from '../model/entry.ts';
import type { Instant } from '../model/time.ts';
import type { Facts } from './condition.ts';
import { toLocalTime } from './context.ts';
import { madeAt } from './issue-time.ts';
import type { CertificateLocation } from './track/certificate-locations.ts';
import type { TrackedCertificate } from './track/certificates.ts';

interface Refused {
  location: CertificateLocation;
  leaf: Certificate;
}

/**
 * For the first check of a cluster: since when clients have refused a replica. That is the later of the changes of its
 * certificate and of their CAs. Nothing in a later check, or where the cluster does not record the write of the CAs.
 */
export function refusedSince(
  facts: Facts,
  tracked: TrackedCertificate,
  refused: readonly Refused[],
  casWrittenAt: Instant | undefined,
): Instant | undefined {
  if (!facts.first || casWrittenAt === undefined) return undefined;
  const replicas = facts.observation.components.find(({ name }) => name === tracked.observation.component)?.replicas;
  const starts = new Map(replicas?.map(({ key, container }) => [key, container?.startedAt]));
  const earliest = Math.min(
    ...refused.map(({ location, leaf }) => changedAt(facts, tracked, leaf, starts.get(location.key))),
  );
  return toLocalTime(facts, Math.max(casWrittenAt, earliest));
}

/** The write of the Secret or, where that is not known, the latest sign of a change. By the cluster's clock. */
function changedAt(facts: Facts, { observation }: TrackedCertificate, leaf: Certificate, startedAt = 0): Instant {
  const source = declaredSource(observation);
  if (source?.writtenAt !== undefined && source.writtenAt >= leaf.notBefore) return source.writtenAt;
  const { renewer } = observation;
  const renewedAt = renewer.kind === 'cert-manager' ? renewer.notBefore : undefined;
  // A pod with no Secret may have made its certificate as it started. One with a Secret is as late as its predecessor.
  return Math.max(madeAt(facts, observation, leaf), renewedAt ?? 0, source ? 0 : startedAt);
}
