import { createHash } from 'node:crypto';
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
import type { Merged } from './merge.ts';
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

export function idOf(...parts: readonly (string | number)[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 16);
}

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

/** The one step that opens, fires, reminds of and closes findings. */
export function advanceFindings(context: Facts, { causes, absorbed }: Merged, rules: NoticeRules): FindingChanges {
  const { earlier, now, events } = context;
  const { version } = rules;
  const recently = Object.entries(earlier.resolvedAt).filter(([, at]) => now - at < FLAPPING_WITHIN);
  const changes: FindingChanges = { findings: {}, resolvedAt: Object.fromEntries(recently), notices: [], fired: [] };

  for (const candidate of causes) {
    const open = advance(context, candidate, rules);
    const was = candidate.open?.finding;
    const { finding } = open;
    if (finding.state === 'firing' && was?.state !== 'firing') {
      changes.fired.push(candidate.key);
      open.flapping = changes.resolvedAt[candidate.key] !== undefined || undefined;
    }
    if (finding.state !== was?.state) events.push(findingEvent(finding.state, finding));
    else if (finding.silencedBy && finding.silencedBy !== was.silencedBy)
      events.push(findingEvent('silenced', finding));

    const kind = rules.asleep ? undefined : noticeDue(now, open, was);
    if (kind) {
      changes.notices.push(noticeOf(kind, finding, now, version));
      open.notifiedAt = now;
    }
    changes.findings[candidate.key] = open;
  }

  const closingOf = closerFor(context);
  for (const [key, open] of Object.entries(earlier.findings)) {
    if (changes.findings[key]) continue;
    const { finding } = open;
    if (absorbed.has(key) || finding.state === 'pending') {
      events.push(findingEvent(absorbed.has(key) ? 'absorbed' : 'cleared', finding));
      continue;
    }
    const { unrepaired, note } = closingOf(open);
    const clearSince = open.clearSince ?? now;
    const staysOpen = rules.asleep || (open.flapping && now - clearSince < FLAPPING_WITHIN);
    if (staysOpen && !unrepaired) {
      changes.findings[key] = { ...open, clearSince };
      continue;
    }
    events.push(findingEvent('resolved', finding, unrepaired));
    changes.resolvedAt[key] = now;
    // Whoever heard that it fired hears that it is over, even during a silence.
    if (open.notifiedAt !== undefined)
      changes.notices.push({ ...noticeOf('resolved', finding, now, version, note), unrepaired });
  }
  return changes;
}

function advance({ now }: CheckContext, candidate: Candidate, rules: NoticeRules): OpenFinding {
  const { key, open, description, severity, since, dependsOn, explains, symptomOf, checksLeft, interrupted } =
    candidate;
  const wasFiring = open?.finding.state === 'firing';
  // One fault waits for the cluster to settle only once, or a cluster that sleeps each night could hide it for ever.
  const ownSettlesAt = isSameFault(open, since) ? open?.settlesAt : undefined;
  const settlesAt = ownSettlesAt ?? (candidate.remembered ? undefined : rules.settlesAt);
  const mayFire = !rules.asleep && now >= (settlesAt ?? 0) && (rules.confirmed?.includes(key) ?? true);
  const firing = wasFiring || (candidate.due && mayFire);
  const finding: Finding = {
    ...description,
    id: open?.finding.id ?? idOf(rules.spec.key, key, now),
    state: firing ? 'firing' : 'pending',
    severity,
    since,
    deadline: wasFiring ? open.finding.deadline : Math.max(candidate.deadline, settlesAt ?? 0),
    silencedBy: rules.silencerOf(description),
  };
  const clearSince = candidate.remembered ? open?.clearSince : undefined;
  return {
    ...open,
    finding,
    dependsOn,
    explains,
    symptomOf,
    checksLeft,
    interrupted,
    absorbed: candidate.absorbed,
    clearSince,
    settlesAt: firing ? undefined : settlesAt,
  };
}

function noticeDue(
  now: Instant,
  { finding, notifiedAt, clearSince }: OpenFinding,
  was: Finding | undefined,
): NoticeKind | undefined {
  if (finding.state !== 'firing' || finding.silencedBy || clearSince !== undefined) return undefined;
  if (notifiedAt === undefined) return 'firing';
  const critical = finding.severity === 'critical';
  const news = was?.silencedBy !== undefined || (critical && was?.severity === 'warning');
  return news || (critical && now - notifiedAt >= REMIND_EVERY) ? 'reminder' : undefined;
}
