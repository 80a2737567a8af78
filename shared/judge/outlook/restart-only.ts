import type { EntryOutlook, Hazard, Uptake } from '../../model/outlook.ts';
import { distinct, someOf } from '../../model/text.ts';
import { formatDuration, formatInstant } from '../../model/time.ts';
import type { Facts } from '../condition.ts';
import { isMountedButNotServed } from '../leaves-in-use.ts';
import { adviceRequest } from '../rules/stale.ts';
import type { TrackedCertificate } from '../track/certificates.ts';
import { type EntryFacts, endingLeaf, ownerOf } from './entry-facts.ts';

/** One for each workload, which can be another owner's than the entry is. */
export function restartHazards(facts: Facts, { groups }: EntryFacts, uptake: EntryOutlook['uptake']): Hazard[] {
  const hazards = groups.flatMap((group) => hazardOf(facts, group, uptake?.[group.observation.id]?.late) ?? []);
  return [...new Map(hazards.toReversed().map((each) => [each.component, each])).values()];
}

function hazardOf(facts: Facts, group: TrackedCertificate, late: Uptake['late']): Hazard | undefined {
  const { observation, locations, stale, current, source } = group;
  const neverUpdated = new Map(Object.entries(observation.binding.neverUpdated ?? {}));
  // Of bare addresses, and of a cloud's servers, no check can tell what would make them take it up.
  if (observation.membership === 'listed' || observation.arrival === 'provider') return undefined;
  if ((!late && neverUpdated.size === 0) || isMountedButNotServed(group)) return undefined;

  const isOfSource = new Set([current?.sha256, ...stale.map(({ held }) => held.sha256)]);
  const pods = locations.filter(({ stage, name }) => stage === 'replica' && (late || neverUpdated.has(name)));
  const held = pods.flatMap((pod) => pod.held.flatMap((ref) => (isOfSource.has(ref.sha256) ? { pod, ref } : [])));
  const [first] = held.toSorted((a, b) => a.ref.notAfter - b.ref.notAfter);
  // Pods that cannot be asked hold the source's certificate at best.
  const ref = first?.ref ?? (pods.length === 0 && neverUpdated.size > 0 ? source?.leaf : undefined);
  if (!ref) return undefined;
  const names = held.flatMap((each) => (each.ref.sha256 === ref.sha256 ? each.pod.name : []));
  const holders = distinct(first ? names : neverUpdated.keys());
  const seen = first?.pod.seen?.find(([{ sha256 }]) => sha256 === ref.sha256) ?? source?.chain;

  const ways = distinct(neverUpdated.values()).map((way) => {
    const names = [...neverUpdated].flatMap(([name, own]) => (own === way ? name : []));
    return `The Secret reaches ${someOf(distinct(names), 3)} by ${way}, which Kubernetes never updates in a running container.`;
  });
  const isBehind = ref.sha256 !== current?.sha256;
  const reload = facts.advise('reload', adviceRequest(group, holders));
  const lastingCure =
    ways.length > 0
      ? 'Mount the Secret as a whole volume, and have the server reload it. A controller that rolls the pods whenever the Secret changes also prevents the outage, but this stays listed.'
      : 'Have the server reload its certificate when the file changes, or have a controller roll the pods whenever the Secret changes.';
  return {
    ...ownerOf(observation),
    risk: 'restart-only',
    leaf: endingLeaf(ref, seen?.[0], holders),
    evidence: [...(late ? [lateEvidence(late)] : []), ...ways],
    cure: isBehind ? [...reload, `For the next rotation: ${lastingCure}`] : [lastingCure],
  };
}

function lateEvidence({ since, deadline, replacedAt }: NonNullable<Uptake['late']>): string {
  const rotation = `No running pod loaded the rotation of ${formatInstant(since)}`;
  if (replacedAt === undefined) return `${rotation}, whose grace ended at ${formatInstant(deadline)}.`;
  return `${rotation}. New pods had it ${formatDuration(replacedAt - since)} later, where its grace was ${formatDuration(deadline - since)}.`;
}
