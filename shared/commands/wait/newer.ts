import { madeAt } from '../../judge/issue-time.ts';
import type { TrackedCertificate } from '../../judge/track/certificates.ts';
import type { Tracking } from '../../judge/track.ts';
import type { CertificateRef } from '../../model/certificate.ts';
import { APISERVER } from '../../model/cluster.ts';
import { hasOrigin, isShared } from '../../model/entry.ts';
import { type Instant, SECOND } from '../../model/time.ts';

/** The certificate that each node's apiserver has for itself, and that a renewal of the node replaces. */
export function isNodesOwn({ observation }: TrackedCertificate): boolean {
  const isOwn = !isShared(observation) && !hasOrigin(observation, 'process-start');
  return observation.component === APISERVER && isOwn && !observation.served.some(({ sampled }) => sampled);
}

/** Whether a leaf was made at or after a time by our clock. */
export function isNewer(
  facts: Tracking['facts'],
  of: TrackedCertificate,
  held: CertificateRef,
  than: Instant,
): boolean {
  const leaf = of.locations.flatMap(({ seen = [] }) => seen).find(([each]) => each.sha256 === held.sha256)?.[0];
  // A certificate's dates are cut to the second.
  return madeAt(facts, of.observation, leaf ?? held) + SECOND > than + facts.offset;
}
