import { counted, distinct, listed } from '../../model/text.ts';
import type { Instant } from '../../model/time.ts';
import { type Condition, cause, type Facts } from '../condition.ts';
import { clusterNow } from '../context.ts';

const MOST_LISTED = 20;

/** One cause, one finding: conditions that are marked as their component's become one condition that lists them. */
export function foldByComponent(facts: Facts, conditions: readonly Condition[]): Condition[] {
  const groups = new Map<string, Condition[]>();
  const others: Condition[] = [];
  for (const condition of conditions) {
    const { foldRules, rule, area, component } = condition;
    const key = `component|${area}|${component}`;
    if (!foldRules?.includes(rule)) others.push(condition);
    else if (!groups.get(key)?.push(condition)) groups.set(key, [condition]);
  }
  return [...others, ...[...groups].flatMap(([about, group]) => fold(facts, about, withoutExpired(facts, group)))];
}

/** Those that are overdue and not yet expired. If all have expired, one, which `certificate-expired` absorbs. */
function withoutExpired(facts: Facts, group: readonly Condition[]): readonly Condition[] {
  if (group[0]?.rule !== 'renewal-overdue') return group;
  const held = facts.certificates.flatMap(({ locations }) => locations.flatMap((location) => location.held));
  const expired = new Set(held.filter(({ notAfter }) => notAfter < clusterNow(facts)).map(cause.outdated));
  const valid = group.filter(({ symptomOf }) => !symptomOf?.some((each) => expired.has(each)));
  return valid.length > 0 ? valid : group.slice(0, 1);
}

function fold({ now }: Facts, about: string, group: readonly Condition[]): Condition[] {
  const dueAt = ({ fires }: Condition): Instant => (fires && 'at' in fires ? fires.at : 0);
  const seen = group.filter(({ remembered }) => !remembered);
  const due = seen.filter((condition) => dueAt(condition) <= now);
  // A rotation that is still within its grace is not listed beside one that is stuck.
  const members = ([due, seen].find(({ length }) => length > 0) ?? group).toSorted((a, b) => dueAt(a) - dueAt(b));
  const [first, ...rest] = members;
  if (!first) return [];
  const dependsOn = distinct(group.flatMap((each) => each.dependsOn));
  const folded = { ...first, about, subject: first.component, dependsOn };
  if (rest.length === 0) return [folded];

  const replicas = distinct(members.flatMap((each) => each.replicas));
  const certificates = distinct(
    rest.flatMap(({ certificate }) => (certificate === first.certificate ? [] : (certificate ?? []))),
  );
  const names = certificates.length > 0 ? certificates : replicas;
  const more = names.length > MOST_LISTED ? [`${names.length - MOST_LISTED} more`] : [];
  const severities = members.map(({ severity }) => severity);
  const oneNamespace = members.every(({ namespace }) => namespace === first.namespace);
  return [
    {
      ...folded,
      replicas,
      namespace: oneNamespace ? first.namespace : first.workloadNamespace,
      summary: `${first.summary} The same holds for ${counted(rest.length, 'other certificate')} of ${first.component}.`,
      evidence: [...first.evidence, `Also affected: ${listed([...names.slice(0, MOST_LISTED), ...more])}.`],
      severity: severities.every((severity) => severity === 'warning')
        ? 'warning'
        : severities.find((severity) => severity !== 'warning'),
      explains: distinct(members.flatMap(({ explains = [] }) => explains)),
      symptomOf: first.symptomOf?.filter((each) => rest.every(({ symptomOf }) => symptomOf?.includes(each))),
    },
  ];
}
