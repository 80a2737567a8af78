import { type Condition, type Facts, findingKey, keptOpen } from '../../../judge/condition.ts';
import type { TrackedEntry } from '../../../judge/track/certificates.ts';
import { locationsIn } from '../../../judge/track/rotations.ts';
import { SECRET_CAS_PROBE } from '../../../model/issuer-bundle.ts';

/**
 * A Secret that was deleted, or can no longer be read, shows no `ca.crt`. That is no repair, so what was found by that
 * `ca.crt` stays open until a server has another certificate.
 */
export function findingsOfUnreadCas(facts: Facts): Condition[] {
  const entries = new Map(
    facts.entries.flatMap((entry) => entry.groups.map(({ observation }) => [observation.remediesOf, entry] as const)),
  );
  return Object.entries(facts.earlier.findings).flatMap(([key, open]): Condition[] => {
    const { finding, certificateId = '', dependsOn } = open;
    const entry = entries.get(certificateId);
    if (!entry || !dependsOn.includes(SECRET_CAS_PROBE) || !isUnreadAndUnchanged(facts, entry)) return [];
    // What becomes of a stale replica is seen without the ca.crt.
    if (finding.seen?.some(({ stale }) => stale)) return [];
    const about = key.slice(findingKey(finding.rule, '').length);
    return [keptOpen(open, about)];
  });
}

function isUnreadAndUnchanged({ earlier }: Facts, { entry, groups }: TrackedEntry): boolean {
  const before = earlier.certificates[entry.id];
  if (!before || groups[0].source?.chain) return false;
  const leaves = new Set(locationsIn(before).flatMap(({ held }) => held.map(({ sha256 }) => sha256)));
  return groups.every(({ locations }) => locations.every(({ held }) => held.every(({ sha256 }) => leaves.has(sha256))));
}
