import { type ClusterSpec, identityOf } from '../model/cluster.ts';
import type { Notice } from '../model/finding.ts';
import type { Head } from '../model/head.ts';
import type { CheckStatus, HistoryRow } from '../model/history.ts';
import type { Memory } from '../model/memory.ts';
import type { Observation } from '../model/observation.ts';
import { API_PROBE } from '../model/probe.ts';
import type { RemedyBook } from '../model/remedy.ts';
import type { ClusterView } from '../model/result.ts';
import type { Silence } from '../model/silence.ts';
import type { ClusterState } from '../model/state.ts';
import { type Instant, MINUTE } from '../model/time.ts';
import type { Facts } from './condition.ts';
import { candidatesOf } from './findings/candidates.ts';
import { advanceFindings } from './findings/lifecycle.ts';
import { mergeByCause } from './findings/merge.ts';
import { silencerFor } from './findings/silences.ts';
import { adviserFor } from './remedies.ts';
import { windowOf } from './rotation/grace.ts';
import { RULES } from './rules/index.ts';
import { track } from './track.ts';
import { viewOf } from './view.ts';

export interface Case {
  spec: ClusterSpec;
  earlier: { head: Head; state: ClusterState } | undefined;
  observation: Observation;
  remedies: RemedyBook;
  silences: readonly Silence[];
  /** When the check began. */
  now: Instant;
  /** If given, only the findings with these keys may begin to fire. */
  confirmed?: readonly string[];
}

export interface Verdict {
  head: Head;
  state: ClusterState;
  /** Absent when nothing happened. */
  history?: HistoryRow;
  notices: Notice[];
  /** The keys of the findings that began to fire. */
  fired: string[];
}

const SETTLING_TIME = 30 * MINUTE;

/** Pure: the same case always gives the same verdict. */
export function judge({ spec, earlier, observation, remedies, silences, now: clock, confirmed }: Case): Verdict {
  const { policy } = spec;
  const previous = earlier && { checkedAt: earlier.head.checkedAt, memory: earlier.state.memory };
  const tracking = track(spec, previous, observation, clock);
  const facts: Facts = { ...tracking.facts, advise: adviserFor(remedies, tracking.facts.certificates) };
  const { now, events, previousCheckAt } = facts;

  const { apiFailure } = facts.coverage;
  const asleep = policy.hibernates && apiFailure?.kind === 'no-route';
  const woke = earlier?.state.view.asleep === true && !asleep;
  const settlesAt = woke ? now + SETTLING_TIME : facts.earlier.settlesAt;
  const settling = settlesAt !== undefined && now < settlesAt;

  const version = (earlier?.head.version ?? 0) + 1;
  const candidates = candidatesOf(facts, RULES).filter(
    ({ description, open }) => !asleep || (open && description.rule !== 'not-observable'),
  );
  const silencerOf = silencerFor(spec, silences, now);
  const merged = mergeByCause(candidates, facts.earlier.findings, silencerOf);
  const mayFire = (key: string): boolean => !asleep && !settling && (confirmed?.includes(key) ?? true);
  const { findings, resolvedAt, notices, fired } = advanceFindings(facts, merged, {
    spec,
    silencerOf,
    version,
    mayFire,
    asleep,
  });

  const view = viewOf(spec, facts, Object.values(findings), asleep);
  const memory: Memory = { ...tracking.memory, findings, resolvedAt, settlesAt: settling ? settlesAt : undefined };
  const status = statusIn(view, memory);
  const before = earlier?.state.memory && statusIn(earlier.state.view, earlier.state.memory);
  const same = status.status === before?.status && status.unseen === before.unseen && status.asleep === before.asleep;
  if (!same) events.push({ type: 'status', ...status, before });
  const grace = { reload: windowOf(policy, 'reload'), rollout: windowOf(policy, 'rollout') };
  return {
    head: headOf(view, version, now, policy.interval),
    state: plain({ identity: identityOf(spec), view, memory }),
    history: events.length > 0 ? plain({ version, at: now, previousCheckAt, grace, events }) : undefined,
    notices: plain(notices),
    fired,
  };
}

function statusIn({ status, asleep = false }: ClusterView, { probes }: Memory): CheckStatus {
  return { status, unseen: probes[API_PROBE]?.unknown !== undefined, asleep };
}

export function headOf(
  { status, findings, unknown, notCovered }: ClusterView,
  version: number,
  checkedAt: Instant,
  interval: number,
): Head {
  const firing = findings.filter(({ state }) => state === 'firing').length;
  const counters = {
    firing,
    pending: findings.length - firing,
    unknown: unknown.length,
    notCovered: notCovered.length,
  };
  return { version, checkedAt, interval, status, counters };
}

/** Without undefined values, so that it equals what a store gives back. */
export function plain<T>(value: T): T {
  return JSON.parse(JSON.stringify(value));
}
