import type { Finding } from '../../model/finding.ts';
import { groupBy } from '../../model/group.ts';
import type { OpenFinding } from '../../model/memory.ts';
import type { RuleId } from '../../model/rules.ts';
import { type Condition, type Facts, findingKey } from '../condition.ts';
import { optOutOf } from './closing.ts';
import { idOf } from './ids.ts';
import { openFindingsOf } from './moved.ts';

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
  const owns = openFindingsOf(facts, conditions);
  const continued = new Set(owns);
  const unclaimed = (rule: RuleId | undefined, abouts: readonly string[]): OpenFinding[] => {
    const wanted = rule ? abouts.map((about) => findingKey(rule, about)) : [];
    const found = wanted.flatMap((key) => (keys.has(key) ? [] : (facts.earlier.findings[key] ?? [])));
    return found.filter((open) => !continued.has(open));
  };
  // A finding about a whole cause gives way to one for each certificate that it told of.
  const wholeOf = (condition: Condition): OpenFinding | undefined =>
    unclaimed(condition.rule, condition.groupBy ?? []).find((whole) => isPartOf(facts, condition, whole.finding));
  const parts = groupBy(conditions, wholeOf);
  const undivided = new Set(
    [...parts].flatMap(([whole, own]) => (whole && hasUnseenPart(facts, whole, own) ? whole : [])),
  );

  return conditions.flatMap((condition, index) => {
    const { rule, about, groupBy: causes = [] } = condition;
    const key = findingKey(rule, about);
    const takesOver = unclaimed(OTHER_COMPARISON[rule], [about, ...causes]).filter((open) => !undivided.has(open));
    const [own, whole] = [owns[index], wholeOf(condition)];
    const atKey = facts.earlier.findings[key];
    if (own && own !== atKey) {
      // The finding that had this key cannot be kept open under it.
      const mustStay =
        atKey && !continued.has(atKey) && (atKey.flapping || atKey.dependsOn.some(facts.coverage.isUnknown));
      if (mustStay) takesOver.push(atKey);
      return { condition: withClockOf(own.finding, condition), open: own, takesOver };
    }
    if (own) return { condition, open: isLaterFault(facts, condition, own) ? undefined : own, takesOver };
    if (whole && undivided.has(whole)) {
      const isTold = condition.replicas.every((name) => whole.finding.replicas.includes(name));
      return isTold ? [] : { condition, open: undefined, takesOver };
    }
    if (!whole || parts.get(whole)?.length === 1) return { condition, open: whole, takesOver };
    const finding = { ...whole.finding, id: idOf(whole.finding.id, key) };
    return { condition, open: { ...whole, finding }, takesOver: [whole, ...takesOver] };
  });
}

/** A rule looks for its finding by key, so it has started a new clock for one whose key has moved. */
function withClockOf({ since, deadline }: Finding, condition: Condition): Condition {
  if (condition.since === undefined || condition.since <= since) return condition;
  const { fires } = condition;
  return { ...condition, since, fires: fires && 'at' in fires ? { at: Math.min(fires.at, deadline) } : fires };
}

/**
 * A finding about a whole cause stays whole while a part of it may be hidden, which would later pass for a new fault.
 * One about expiry does not wait, since its parts must absorb their symptoms.
 */
function hasUnseenPart(facts: Facts, whole: OpenFinding, parts: readonly Condition[]): boolean {
  if (whole.finding.rule === 'certificate-expired' || optOutOf(facts, whole)) return false;
  const ofParts = new Set(parts.flatMap(({ dependsOn }) => dependsOn));
  return whole.dependsOn.some((id) => facts.coverage.isUnknown(id) && !ofParts.has(id));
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
