import type { Finding } from '../../model/finding.ts';
import { groupBy } from '../../model/group.ts';
import type { OpenFinding } from '../../model/memory.ts';
import type { RuleId } from '../../model/rules.ts';
import { type Condition, type Facts, findingKey } from '../condition.ts';
import { idOf } from './ids.ts';

/** What was open for a fault before this check. */
export interface Predecessors {
  /** The finding that it continues. */
  open: OpenFinding | undefined;
  /** Other findings that end in it, and not in a repair. */
  takesOver: OpenFinding[];
}

/** When a Secret comes into use or goes out of it, the same stale replicas pass from one of these rules to the other. */
const OTHER_COMPARISON: Partial<Record<RuleId, RuleId>> = {
  'rotation-not-reflected': 'replicas-disagree',
  'replicas-disagree': 'rotation-not-reflected',
};

export function withPredecessors(
  facts: Facts,
  conditions: readonly Condition[],
): (Predecessors & { condition: Condition })[] {
  const keys = new Set(conditions.map(({ rule, about }) => findingKey(rule, about)));
  const unclaimed = (rule: RuleId | undefined, abouts: readonly string[]): OpenFinding[] => {
    const wanted = rule ? abouts.map((about) => findingKey(rule, about)) : [];
    return wanted.flatMap((key) => (keys.has(key) ? [] : (facts.earlier.findings[key] ?? [])));
  };
  // A finding about a whole cause gives way to one for each certificate that it told of.
  const wholes = conditions.map((condition) =>
    unclaimed(condition.rule, condition.groupBy ?? []).find((whole) => isPartOf(facts, condition, whole.finding)),
  );
  const parts = groupBy(wholes, (whole) => whole);

  return conditions.map((condition, index) => {
    const { rule, about, groupBy: causes = [] } = condition;
    const key = findingKey(rule, about);
    const takesOver = unclaimed(OTHER_COMPARISON[rule], [about, ...causes]);
    const [own, whole] = [facts.earlier.findings[key], wholes[index]];
    if (own) return { condition, open: isLaterFault(facts, condition, own) ? undefined : own, takesOver };
    if (!whole || parts.get(whole)?.length === 1) return { condition, open: whole, takesOver };
    const finding = { ...whole.finding, id: idOf(whole.finding.id, key) };
    return { condition, open: { ...whole, finding }, takesOver: [whole, ...takesOver] };
  });
}

/** Whether a firing finding named this fault, or the fault was already overdue at the check before. */
function isPartOf({ now, previousCheckAt = now }: Facts, condition: Condition, whole: Finding): boolean {
  if (whole.state !== 'firing') return false;
  const { certificate, replicas, since = whole.since, fires = { after: 0 } } = condition;
  const wasNamed = certificate === whole.certificate && replicas.some((name) => whole.replicas.includes(name));
  return wasNamed || ('at' in fires ? fires.at : since + fires.after) <= previousCheckAt;
}

/** Each replica that a finding blamed has caught up, and those that are stale now are within their own grace. */
function isLaterFault({ now, coverage }: Facts, condition: Condition, open: OpenFinding): boolean {
  const { finding, flapping, dependsOn } = open;
  const { stage, fires, remembered, seen = [] } = condition;
  if (finding.state !== 'firing' || flapping || remembered || dependsOn.some(coverage.isUnknown)) return false;
  const inGrace = fires !== undefined && 'at' in fires && fires.at > now;
  if (!inGrace || stage === 'copy' || finding.stage === 'copy' || finding.replicas.length === 0) return false;
  if (condition.replicas.some((name) => finding.replicas.includes(name))) return false;
  const holders = groupBy(seen, ({ holder }) => holder);
  return finding.replicas.every((name) => holders.get(name)?.every(({ stale, unseen }) => !stale && !unseen));
}
