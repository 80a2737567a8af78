import { shortFingerprint } from '../../model/certificate.ts';
import { declaredSource } from '../../model/entry.ts';
import { groupBy } from '../../model/group.ts';
import type { Memory } from '../../model/memory.ts';
import type { Hazard, HazardOf } from '../../model/outlook.ts';
import { startingWith } from '../../model/remedy.ts';
import { byText, distinct } from '../../model/text.ts';
import type { Facts } from '../condition.ts';
import type { FailedProbe } from '../coverage.ts';
import type { LeafInUse } from '../leaves-in-use.ts';
import { adviceRequest } from '../rules/stale.ts';
import { type EntryFacts, endingLeaf, ownerOf } from './entry-facts.ts';
import { renewalOf } from './renewers.ts';

type Leaves = HazardOf<'no-known-renewer'>['leaves'];

/** Thousands of kubelets can each have their own. */
const MOST_LEAVES = 20;

const NEVER_RENEWED = 'No check has seen it renewed in time.';
const WAS_RENEWED = 'It was renewed before, but its next renewal is overdue.';
const RENEW = 'Renew it before then, or have a program do so.';

export function renewerHazardFinder(facts: Facts, { findings }: Memory): (entry: EntryFacts) => Hazard[] {
  const { observation, coverage } = facts;
  const renewedAtSource = groupBy(
    facts.entries.flatMap(({ entry, groups: [{ source }] }) => {
      const leaf = source?.chain?.[0];
      return leaf && renewalOf(observation, entry, leaf).by === 'known' ? { ...entry, sha256: leaf.sha256 } : [];
    }),
    ({ sha256 }) => sha256,
  );
  const overdue = new Set(
    Object.values(findings).flatMap(({ finding }) => (finding.rule === 'renewal-overdue' ? finding.certificate : [])),
  );
  const listsCertificates = ({ ref }: FailedProbe): boolean => ref.kind === 'list' && ref.type === 'Certificate';
  const unread = coverage.unknown.filter(listsCertificates);
  const withheld = coverage.notCovered.filter((each) => listsCertificates(each) && each.failure.kind !== 'absent');

  return ({ entry, groups, inUse, leaves = {}, before }) => {
    const [{ observation: first, basis }] = groups;
    const hasSource = groups.some((group) => declaredSource(group.observation));
    const concernsIt = ({ namespace }: FailedProbe): boolean =>
      hasSource && (namespace ?? entry.namespace) === entry.namespace;
    const earlier = before.filter((each) => each.risk === 'no-known-renewer');
    if (unread.some(concernsIt)) return earlier;
    // The certificates below a root tell of its end.
    if (first.usage === 'root') return [];

    // Pods that each have their own run one program, so a renewal in one of them speaks for all.
    const sharesRenewer = basis === 'none' && first.membership === 'transient';
    const ofAnyPod = sharesRenewer ? Object.values(leaves).find(({ renewal }) => renewal)?.renewal : undefined;
    const reasons: string[] = [];
    const unrenewed = (each: LeafInUse): Leaves => {
      const { ref, seen, replicas, stored } = each;
      if (!seen) return earlier[0]?.leaves.filter(({ sha256 }) => sha256 === ref.sha256) ?? [];
      const expected = renewalOf(observation, entry, seen);
      // Any tenant can put a copy of another's leaf in a Secret.
      const sources = renewedAtSource.get(ref.sha256) ?? [];
      const showsAnothersLeaf =
        !hasSource && sources.some(({ namespace }) => first.namedByUser || namespace === entry.namespace);
      if (showsAnothersLeaf || expected.by === 'known') return [];
      const why = expected.by === 'nobody' ? expected.why : undefined;
      const seenRenewal = leaves[shortFingerprint(ref)]?.renewal ?? ofAnyPod;
      const renewal = why || overdue.has(entry.name) ? undefined : seenRenewal;
      const leaf = { ...endingLeaf(ref, seen, replicas.length > 0 ? replicas : stored), renewal };
      if (renewal && !leaf.isPublic) return [];
      if (!renewal) reasons.push(why ?? (seenRenewal ? WAS_RENEWED : NEVER_RENEWED));
      return [leaf];
    };
    const current = inUse.filter(({ succeeded }) => !succeeded);
    const byLeaf = new Map(current.flatMap(unrenewed).map((leaf) => [leaf.sha256, leaf]));
    const found = [...byLeaf.values()].sort((a, b) => a.notAfter - b.notAfter || byText(a.heldBy, b.heldBy));
    const soonest = current.find(({ ref }) => ref.sha256 === found[0]?.sha256);
    if (!soonest) return [];
    return [
      {
        ...ownerOf(entry),
        risk: 'no-known-renewer',
        leaves: found.slice(0, MOST_LEAVES),
        more: found.length > MOST_LEAVES ? found.length - MOST_LEAVES : undefined,
        evidence: [
          ...distinct(reasons),
          ...(withheld.some(concernsIt)
            ? ["rotawatch may not list cert-manager's Certificates, and one may renew it."]
            : []),
        ],
        cure: startingWith(RENEW, facts.advise('renew', adviceRequest(soonest.of, soonest.replicas))),
      },
    ];
  };
}
