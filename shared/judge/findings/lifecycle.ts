import type { ClusterSpec } from '../../model/cluster.ts';
import type { Finding, Notice, NoticeKind } from '../../model/finding.ts';
import type { HistoryEvent } from '../../model/history.ts';
import type { Memory, OpenFinding } from '../../model/memory.ts';
import { HOUR, type Instant, MINUTE } from '../../model/time.ts';
import type { Facts } from '../condition.ts';
import type { CheckContext } from '../context.ts';
import type { Hibernation } from '../hibernation.ts';
import { type Candidate, isSameFault } from './candidates.ts';
import { closerFor } from './closing.ts';
import { groupsOf } from './groups.ts';
import { idOf } from './ids.ts';
import type { Silencer } from './silences.ts';

export interface FindingChanges extends Pick<Memory, 'findings' | 'resolvedAt'> {
  notices: Notice[];
  /** The keys of the findings that began to fire in this check. */
  fired: string[];
}

export interface NoticeRules extends Hibernation {
  spec: ClusterSpec;
  silencerOf: Silencer;
  /** The version that this check will commit, which makes its ids unique. */
  version: number;
  /** If given, only the findings with these keys may begin to fire. */
  confirmed?: readonly string[];
}

const REMIND_EVERY = 4 * HOUR;
export const FLAPPING_WITHIN = 30 * MINUTE;

export function noticeOf(kind: NoticeKind, finding: Finding, at: Instant, version: number, note?: string): Notice {
  return { id: `${finding.id}-${kind}-${version}`, kind, at, finding, note };
}

type Change = Extract<HistoryEvent, { type: 'finding' }>['change'];

export function findingEvent(change: Change, finding: Finding, unrepaired?: true): HistoryEvent {
  const { id, rule, severity, component, certificate, area, namespace, replicas, summary, since, silencedBy } = finding;
  return {
    type: 'finding',
    change,
    id,
    rule,
    severity,
    component,
    certificate,
    area,
    namespace,
    replicas,
    summary,
    since,
    silencedBy,
    unrepaired,
  };
}

/** Whether anyone waits to hear how it ends. */
export function wasAnnounced({ notifiedAt, finding }: OpenFinding): boolean {
  return notifiedAt !== undefined || finding.replaces !== undefined;
}

/** The one step that opens, fires, reminds of and closes findings. */
export function advanceFindings(facts: Facts, candidates: readonly Candidate[], rules: NoticeRules): FindingChanges {
  const { earlier, now, events } = facts;
  const recently = Object.entries(earlier.resolvedAt).filter(([, at]) => now - at < FLAPPING_WITHIN);
  const changes: FindingChanges = { findings: {}, resolvedAt: Object.fromEntries(recently), notices: [], fired: [] };
  const recorded = new Map(Object.values(earlier.findings).map(({ finding }) => [finding.id, finding]));
  const countReplicas = replicaCounter(facts);
  const idOfCandidate = ({ open, key }: Candidate): string => open?.finding.id ?? idOf(rules.spec.key, key, now);
  for (const [candidate, group] of groupsOf(candidates, idOfCandidate)) {
    const open = advance(facts, candidate, { id: idOfCandidate(candidate), group }, rules);
    const was = candidate.open?.finding;
    const { finding } = open;
    if (finding.state === 'firing' && was?.state !== 'firing') {
      changes.fired.push(candidate.key);
      open.flapping = changes.resolvedAt[candidate.key] !== undefined || undefined;
    }
    if (finding.state !== recorded.get(finding.id)?.state) events.push(findingEvent(finding.state, finding));
    else if (finding.silencedBy && finding.silencedBy !== was?.silencedBy)
      events.push(findingEvent('silenced', finding));
    const affected = countReplicas(finding);
    const hasGrown = !candidate.remembered && affected > open.toldReplicas;
    const kind = rules.asleep ? undefined : noticeDue(now, open, was, hasGrown);
    if (kind) changes.notices.push(noticeOf(kind, finding, now, rules.version));
    // A notice that names no replica, as when the pods could not be listed, does not say that fewer are affected.
    const toldReplicas = affected || open.toldReplicas;
    changes.findings[candidate.key] = kind ? { ...open, notifiedAt: now, toldReplicas } : open;
  }
  const takenOver = new Set(candidates.flatMap(({ takesOver }) => takesOver.map(({ finding }) => finding.id)));
  closeEnded(facts, takenOver, rules, changes);
  return changes;
}

/** A balancer stands for some replica, which may be one that the finding names already. */
export function balancersIn({ certificates }: Facts): Set<string> {
  const locations = certificates.flatMap((each) => each.locations);
  return new Set(locations.flatMap(({ name, sampled }) => (sampled ? name : [])));
}

function replicaCounter(facts: Facts): (finding: Finding) => number {
  const balancers = balancersIn(facts);
  return ({ replicas }) => replicas.filter((name) => !balancers.has(name)).length || Math.min(1, replicas.length);
}

/** Closes the earlier findings that no candidate continues. */
function closeEnded(facts: Facts, takenOver: ReadonlySet<string>, rules: NoticeRules, changes: FindingChanges): void {
  const { earlier, now, events } = facts;
  const stillOpen = new Set(Object.values(changes.findings).map(({ finding }) => finding.id));
  const closingOf = closerFor(facts);
  for (const [key, open] of Object.entries(earlier.findings)) {
    const { finding } = open;
    if (stillOpen.has(finding.id)) continue;
    if (takenOver.has(finding.id) || (finding.state === 'pending' && !wasAnnounced(open))) {
      events.push(findingEvent(takenOver.has(finding.id) ? 'absorbed' : 'cleared', finding));
      continue;
    }
    const { unrepaired, note } = closingOf(open);
    const clearSince = open.clearSince ?? now;
    const staysOpen = rules.asleep || (open.flapping && now - clearSince < FLAPPING_WITHIN);
    if (staysOpen && !unrepaired) {
      changes.findings[key] = { ...open, clearSince };
      continue;
    }
    events.push(
      finding.state === 'firing' ? findingEvent('resolved', finding, unrepaired) : findingEvent('cleared', finding),
    );
    changes.resolvedAt[key] = now;
    // Whoever heard that it fired hears that it is over, even during a silence.
    if (wasAnnounced(open))
      changes.notices.push({ ...noticeOf('resolved', finding, now, rules.version, note), unrepaired });
  }
}

const MOST_REPLACED = 200;

function advance(
  { now }: CheckContext,
  candidate: Candidate,
  identity: Pick<Finding, 'id' | 'group'>,
  rules: NoticeRules,
): OpenFinding {
  const { key, open, description, severity, since, takesOver, remembered } = candidate;
  const wasFiring = open?.finding.state === 'firing';
  // One fault waits for the cluster to settle only once, or a cluster that sleeps each night could hide it for ever.
  const ownSettlesAt = isSameFault(open, since) ? open?.settlesAt : undefined;
  const settlesAt = ownSettlesAt ?? (remembered ? undefined : rules.settlesAt);
  const mayFire = !rules.asleep && now >= (settlesAt ?? 0) && (rules.confirmed?.includes(key) ?? true);
  const firing = wasFiring || (candidate.due && mayFire);
  const replaces = new Set([
    ...(open?.finding.replaces ?? []),
    ...takesOver.filter(wasAnnounced).flatMap(({ finding }) => [...(finding.replaces ?? []), finding.id]),
  ]);
  const finding: Finding = {
    ...description,
    ...identity,
    replaces: replaces.size > 0 ? [...replaces].slice(-MOST_REPLACED) : undefined,
    state: firing ? 'firing' : 'pending',
    severity,
    since,
    deadline: wasFiring ? open.finding.deadline : Math.max(candidate.deadline, settlesAt ?? 0),
    silencedBy: rules.silencerOf({ ...description, id: identity.id, severity, notifiedAt: open?.notifiedAt }),
  };
  const { dependsOn, explains, symptomOf, groupBy, checksLeft, interrupted, absorbed } = candidate;
  return {
    toldReplicas: 0,
    ...open,
    finding,
    certificateId: candidate.certificateId,
    dependsOn,
    explains,
    symptomOf,
    groupBy,
    checksLeft,
    interrupted,
    absorbed,
    clearSince: remembered ? open?.clearSince : undefined,
    settlesAt: firing ? undefined : settlesAt,
  };
}

function noticeDue(
  now: Instant,
  { finding, notifiedAt, clearSince }: OpenFinding,
  was: Finding | undefined,
  hasGrown: boolean,
): NoticeKind | undefined {
  if (finding.state !== 'firing' || finding.silencedBy || clearSince !== undefined) return undefined;
  if (notifiedAt === undefined || hasGrown) return 'firing';
  const critical = finding.severity === 'critical';
  const news = was?.silencedBy !== undefined || (critical && was?.severity === 'warning');
  return news || (critical && now - notifiedAt >= REMIND_EVERY) ? 'reminder' : undefined;
}
