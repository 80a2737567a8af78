import type { Description } from '../../model/finding.ts';
import type { OpenFinding } from '../../model/memory.ts';
import { RULE_DEFAULTS, type RuleId, type RuleSettings, type Severity } from '../../model/rules.ts';
import { DAY, type Instant, MINUTE } from '../../model/time.ts';
import { type Condition, type Facts, findingKey } from '../condition.ts';
import { clusterNow } from '../context.ts';
import { criticalFrom } from '../ending.ts';
import { policyFor } from '../overrides.ts';
import { optOutOf } from './closing.ts';
import { type Predecessors, withPredecessors } from './predecessors.ts';
import { podsOfStoredFault } from './unserved.ts';

/** A condition with its clock worked out, or an open finding that this check could not see well enough to resolve. */
export interface Candidate
  extends Predecessors,
    Pick<
      OpenFinding,
      'certificateId' | 'dependsOn' | 'explains' | 'symptomOf' | 'groupBy' | 'checksLeft' | 'interrupted' | 'absorbed'
    > {
  key: string;
  description: Description;
  severity: Severity;
  since: Instant;
  deadline: Instant;
  due: boolean;
  remembered: boolean;
}

export function candidatesOf(facts: Facts, found: readonly Condition[]): Candidate[] {
  const { earlier } = facts;
  const conditions = found.filter((condition) => setFor(facts, condition)?.enabled !== false);
  const unseen = Object.values(earlier.findings).filter(({ dependsOn }) => dependsOn.some(facts.coverage.isUnknown));
  const explained = new Set([...conditions, ...unseen].flatMap(({ explains = [] }) => explains));
  const candidates = new Map<string, Candidate>();
  const continued = new Set<string>();
  for (const { condition, ...predecessors } of withPredecessors(facts, conditions)) {
    const { open, takesOver } = predecessors;
    if (condition.remembered && !open) continue;
    const candidate = timed(
      facts,
      withoutPastEnding(facts, withWholeCauses(condition, explained), explained),
      predecessors,
    );
    candidates.set(candidate.key, candidate);
    for (const { finding } of open ? [open, ...takesOver] : takesOver) continued.add(finding.id);
  }
  for (const [key, open] of Object.entries(earlier.findings)) {
    const { id, since, deadline } = open.finding;
    if (candidates.has(key) || continued.has(id) || !isUnseen(facts, open) || optOutOf(facts, open)) continue;
    const description = describe(open.finding);
    const severity = setFor(facts, description)?.severity ?? open.finding.severity;
    const clock = { since, deadline, due: false };
    candidates.set(key, { ...open, ...clock, key, description, severity, remembered: true, open, takesOver: [] });
  }
  return [...candidates.values()];
}

/** A cause of one of a condition's leaves must not hide the others. */
function withWholeCauses(condition: Condition, explained: ReadonlySet<string>): Condition {
  const { symptomOf = [], symptomOfAll = [] } = condition;
  const isWhole = symptomOfAll.length === 1 || symptomOfAll.every((tag) => explained.has(tag));
  return isWhole ? { ...condition, symptomOf: [...symptomOf, ...symptomOfAll] } : condition;
}

/** Once a certificate has expired, the finding that says so decides how severe that is. */
function withoutPastEnding(facts: Facts, condition: Condition, explained: ReadonlySet<string>): Condition {
  const { ending, symptomOf = [] } = condition;
  const hasEnded = ending !== undefined && ending.notAfter < clusterNow(facts);
  return hasEnded && symptomOf.some((tag) => explained.has(tag)) ? { ...condition, ending: undefined } : condition;
}

/** What the user has set for a finding, on its rule or in overrides. */
function setFor({ policy }: Facts, description: Description): RuleSettings | undefined {
  return policyFor(policy, description).rules[description.rule];
}

function severityOf(facts: Facts, condition: Condition): Severity {
  const { rule, severity, ending } = condition;
  const set = setFor(facts, condition);
  const isNearItsEnd = ending !== undefined && clusterNow(facts) >= criticalFrom(ending, RULE_DEFAULTS[rule], set);
  return set?.severity ?? (isNearItsEnd ? 'critical' : severity) ?? RULE_DEFAULTS[rule].severity;
}

const COMPARISONS: readonly RuleId[] = ['rotation-not-reflected', 'replicas-disagree'];

/** Whether this check could not see well enough to say that the fault has gone. */
function isUnseen(facts: Facts, open: OpenFinding): boolean {
  const { coverage, certificates } = facts;
  const { finding, dependsOn } = open;
  if (dependsOn.some(coverage.isUnknown) || podsOfStoredFault(facts, open) === 'not-ready') return true;
  // While it is unknown what a source holds, neither it nor the replicas' agreement with it is judged.
  const needsSource = finding.replicas.length === 0 || COMPARISONS.includes(finding.rule);
  return (
    needsSource &&
    certificates.some(({ basis, observation }) => basis === 'unknown' && observation.name === finding.certificate)
  );
}

function timed(facts: Facts, condition: Condition, { open, takesOver }: Predecessors): Candidate {
  const { now, coverage } = facts;
  const key = findingKey(condition.rule, condition.about);
  const { fires = { after: 0 }, remembered = false } = condition;
  const firingSince = open?.finding.state === 'firing' ? open.finding.since : now;
  const since = Math.min(firingSince, condition.since ?? open?.finding.since ?? now);
  const deadline = 'at' in fires ? fires.at : since + fires.after;

  let checksLeft = open?.checksLeft ?? ('checks' in fires ? (fires.checks ?? 1) : 1);
  // Two checks a week apart do not show that it held all week, so one more check must see it.
  const waits = 'after' in fires && fires.after > 0 && open?.finding.state === 'pending';
  if (waits && facts.afterGap && now - (facts.previousCheckAt ?? now) > LONG_GAP && !open.interrupted) checksLeft = 2;
  const interrupted = open?.interrupted || checksLeft > (open?.checksLeft ?? checksLeft) || undefined;
  if (!remembered) checksLeft = Math.max(0, checksLeft - 1);

  return {
    key,
    certificateId: condition.certificateId,
    description: describe(condition),
    severity: severityOf(facts, condition),
    since,
    deadline,
    checksLeft,
    interrupted,
    absorbed: open?.absorbed ?? [],
    due: !remembered && checksLeft === 0 && now >= deadline,
    remembered,
    open,
    takesOver,
    dependsOn: [...new Set([...condition.dependsOn, ...(open?.dependsOn.filter(coverage.isUnknown) ?? [])])],
    explains: condition.explains ?? [],
    symptomOf: condition.symptomOf ?? [],
    groupBy: condition.groupBy ?? [],
  };
}

const LONG_GAP = DAY;

/** Whether a fault that began at `since` is the one that a finding saw, and not a later one with the same key. */
export function isSameFault(open: OpenFinding | undefined, since: Instant): boolean {
  return open !== undefined && since <= open.finding.since + MINUTE;
}

function describe(of: Description): Description {
  const { rule, subject, component, certificate, stage, replicas, summary, remedy, expected, seen, evidence } = of;
  const { area, namespace } = of;
  return {
    rule,
    subject,
    component,
    certificate,
    area,
    namespace,
    stage,
    replicas,
    summary,
    remedy,
    expected,
    seen,
    evidence,
  };
}
