import type { Description } from '../../model/finding.ts';
import { groupBy } from '../../model/group.ts';
import type { CertificateMemory, OpenFinding } from '../../model/memory.ts';
import type { RuleId } from '../../model/rules.ts';
import { type Condition, type Facts, findingKey } from '../condition.ts';

/**
 * Gives the open finding that each condition continues. That is the one with its key, unless the key has moved: it
 * holds names and ids, and those change with the areas that are on and with the order of a cluster's objects.
 */
export function openFindingsOf(facts: Facts, conditions: readonly Condition[]): (OpenFinding | undefined)[] {
  const { earlier, certificates } = facts;
  const byKey = conditions.map(({ rule, about }) => earlier.findings[findingKey(rule, about)]);
  const inPlace = new Set(byKey.filter((open, index) => open?.finding.component === conditions[index]?.component));
  // A finding about a whole cause is divided, and does not go to one of its parts.
  const causes = new Set(conditions.flatMap(({ rule, groupBy = [] }) => groupBy.map((each) => findingKey(rule, each))));
  const loose = Object.entries(earlier.findings).flatMap(([key, open]) =>
    inPlace.has(open) || causes.has(key) ? [] : open,
  );
  if (loose.length === 0) return byKey;

  const entriesBefore = new Map(
    Object.values(earlier.certificates).flatMap((entry) =>
      Object.keys(entry.servers).map((id) => [id, entry] as const),
    ),
  );
  const entriesNow = new Map(certificates.map(({ observation, memory }) => [observation.id, memory]));
  const marked = loose.flatMap((open) =>
    marksOf(open.finding, entriesBefore.get(open.certificateId ?? '')).map((mark) => ({ mark, open })),
  );
  const byMark = groupBy(marked, ({ mark }) => mark);

  const taken = new Set<OpenFinding | undefined>();
  const moved = conditions.map((condition, index) => {
    if (byKey[index] && inPlace.has(byKey[index])) return undefined;
    const { open } =
      marksOf(condition, entriesNow.get(condition.certificateId ?? ''))
        .flatMap((mark) => byMark.get(mark) ?? [])
        .find((each) => !taken.has(each.open)) ?? {};
    taken.add(open);
    return open;
  });
  return byKey.map((open, index) => moved[index] ?? (taken.has(open) ? undefined : open));
}

/** The subject of these is a fingerprint. */
const ABOUT_DATES: readonly RuleId[] = ['certificate-expired', 'renewal-overdue'];

/** Two that share a mark are one fault: they have one rule, owner and entry, and the same certificate is at fault. */
function marksOf(description: Description, entry: CertificateMemory | undefined): string[] {
  if (!entry) return [];
  const { rule, namespace, subject, component, replicas, seen = [] } = description;
  const blamed = new Set(replicas);
  const leaves = new Set(seen.flatMap(({ holder, sha256 }) => (blamed.has(holder) ? sha256 : [])));
  const faults = ABOUT_DATES.includes(rule)
    ? [subject]
    : [...(leaves.size > 0 ? leaves : [''])].map((leaf) => `${component} ${leaf}`);
  // With no source, nothing joins the certificates of one component into an entry.
  const places = [...Object.keys(entry.servers), entry.source ?? `of ${component}`];
  return places.flatMap((place) => faults.map((fault) => JSON.stringify([rule, namespace, place, fault])));
}
