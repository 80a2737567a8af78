import { type CertificateEntry, declaredSource, type ServerGroup } from '../../model/entry.ts';
import type { Instant } from '../../model/time.ts';
import { findingKey } from '../condition.ts';
import type { CheckContext } from '../context.ts';
import { isIssuedBy } from '../paths.ts';
import type { Stale } from './rotations.ts';

/**
 * Some servers that sign show only which CA they had when their own leaf was made. One is stale once a leaf shows that the former
 * CA still signed after the deadline. Until then it is `notYetShown`: no fault, and the rotation is not finished.
 */
export function splitByEvidence(
  context: CheckContext,
  { servers }: CertificateEntry,
  differing: readonly Stale[],
): Record<'stale' | 'notYetShown', Stale[]> {
  const split: Record<'stale' | 'notYetShown', Stale[]> = { stale: [], notYetShown: [] };
  for (const each of differing) {
    const { location, deadline } = each;
    const group = servers.find(({ id }) => id === location.group);
    const renewedBy = location.answers?.[0]?.ownLeaf?.renewedBy;
    const isShown =
      !group ||
      renewedBy === undefined ||
      isBlamed(context, group, each) ||
      lastSignedAt(context, group, each) > deadline + context.offset;
    if (isShown) split.stale.push(each);
    else {
      const shownBy = Math.max(deadline, renewedBy - context.offset);
      split.notYetShown.push({ ...each, seen: false, deadline: shownBy, location: { ...location, isSeen: false } });
    }
  }
  return split;
}

/** The sample that showed the fault may be of other pods in the next check. */
function isBlamed({ earlier }: CheckContext, { id }: ServerGroup, { location }: Stale): boolean {
  return (['rotation-not-reflected', 'replicas-disagree'] as const).some((rule) =>
    earlier.findings[findingKey(rule, id)]?.finding.replicas.includes(location.name),
  );
}

/** By the cluster's clock. Another pod's leaf may be of any replica that had that CA. */
function lastSignedAt({ observation }: CheckContext, group: ServerGroup, { location }: Stale): Instant {
  const { issued, served } = group;
  const { chain, ownLeaf } = location.answers?.[0] ?? {};
  // Two CAs with one key sign alike, and the CA that a pod sends beside its leaf is the pod's own word.
  const shown = served.flatMap(({ answers }) => answers.value?.map((answer) => answer.chain[0]) ?? []);
  const cas = [...shown, ...(declaredSource(group)?.chain.value?.slice(0, 1) ?? [])];
  const sharesItsKey = cas.some(({ keyId, sha256 }) => keyId === chain?.[0].keyId && sha256 !== chain[0].sha256);
  const leaves = sharesItsKey ? [] : [...(issued?.chains.values() ?? [])].map(([leaf]) => leaf);
  const ofSameCa = leaves.filter((leaf) => chain && isIssuedBy(observation.signers, leaf, chain[0]));
  return Math.max(ownLeaf?.notBefore ?? 0, ...ofSameCa.map(({ notBefore }) => notBefore));
}
