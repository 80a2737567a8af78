import { clusterNow } from '../../judge/context.ts';
import { issuedAt } from '../../judge/issue-time.ts';
import type { TrackedCertificate } from '../../judge/track/certificates.ts';
import type { Tracking } from '../../judge/track.ts';
import type { CertificateRef } from '../../model/certificate.ts';
import { APISERVER } from '../../model/cluster.ts';
import { hasOrigin, isShared } from '../../model/entry.ts';
import { DAY, HOUR, type Instant, MINUTE, SECOND } from '../../model/time.ts';

const LONGEST_BACKDATING = HOUR;
const CLOCK_SLACK = 5 * MINUTE;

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
  const { notBefore, notAfter, sha256 } = held;
  const leaf = of.locations.flatMap(({ seen = [] }) => seen).find(([each]) => each.sha256 === sha256)?.[0];
  const byItsEnd = leaf ? issuedAt(facts, of.observation, leaf) : notBefore;
  // kubeadm starts a life of whole days five minutes early.
  const surplus = (notAfter - notBefore) % DAY;
  const backdating = notAfter - notBefore > DAY && surplus <= LONGEST_BACKDATING ? surplus : 0;
  // A leaf that its end dates in the future lives longer than a year, and only its start can be believed.
  const madeAt =
    byItsEnd > notBefore && byItsEnd <= clusterNow(facts) + CLOCK_SLACK ? byItsEnd : notBefore + backdating;
  // A certificate's dates are cut to the second.
  return madeAt + SECOND > than + facts.offset;
}
