import { type ClusterSpec, identityOf } from '../model/cluster.ts';
import type { Head } from '../model/head.ts';
import type { CheckStatus } from '../model/history.ts';
import type { Memory } from '../model/memory.ts';
import type { Observation } from '../model/observation.ts';
import { API_PROBE } from '../model/probe.ts';
import type { RemedyBook } from '../model/remedy.ts';
import type { ClusterView } from '../model/result.ts';
import type { Silence } from '../model/silence.ts';
import type { ClusterState } from '../model/state.ts';
import { storedOrCopy, withoutUndefined } from '../model/stored-json.ts';
import type { Instant } from '../model/time.ts';
import type { AreaRules, Facts } from './condition.ts';
import { absorbSymptoms } from './findings/absorb.ts';
import { type Candidate, candidatesOf } from './findings/candidates.ts';
import { advanceFindings, balancersIn } from './findings/lifecycle.ts';
import { silencerFor } from './findings/silences.ts';
import { hibernationOf } from './hibernation.ts';
import { outlookOf } from './outlook/outlook.ts';
import { closeFormerCluster, isRebuilt } from './rebuilt.ts';
import { adviserFor } from './remedies.ts';
import { conditionsOf } from './rules/index.ts';
import { windowOf } from './track/grace.ts';
import { track } from './track.ts';
import { earlierChecksFor, headOf, type Verdict } from './verdict.ts';
import { viewOf } from './view.ts';

export interface JudgeInput {
  spec: ClusterSpec;
  areas: readonly AreaRules[];
  earlier: { head: Head; state: ClusterState } | undefined;
  observation: Observation;
  remedies: RemedyBook;
  silences: readonly Silence[];
  /** When the check began. */
  now: Instant;
  /** If given, only the findings with these keys may begin to fire. */
  confirmed?: readonly string[];
}

export type { Verdict };

/** Pure: the same input always gives the same verdict. */
export function judge(input: JudgeInput): Verdict {
  const { spec, areas, earlier, observation, remedies, silences, now: clock, confirmed } = input;
  const { policy } = spec;
  const rebuilt = earlier !== undefined && isRebuilt(earlier.state, observation);
  const previous = earlier && { checkedAt: earlier.head.checkedAt, memory: rebuilt ? undefined : earlier.state.memory };
  const tracking = track(spec, previous, observation, clock);
  const facts: Facts = { ...tracking.facts, advise: adviserFor(remedies, tracking.facts.certificates) };
  const { now, events, previousCheckAt } = facts;

  const version = (earlier?.head.version ?? 0) + 1;
  const { asleep, settlesAt } = hibernationOf(facts, earlier?.state.view.asleep === true);
  const silencerOf = silencerFor(spec, silences, now, balancersIn(facts));
  const rules = { spec, silencerOf, version, confirmed, asleep, settlesAt };
  const closing = rebuilt ? closeFormerCluster(facts, earlier.state, rules) : [];
  const candidates = candidatesOf(facts, conditionsOf(facts, areas)).filter(
    (candidate) => !asleep || outlastsSleep(candidate),
  );
  const causes = absorbSymptoms(candidates, silencerOf);
  const { findings, resolvedAt, notices, fired } = advanceFindings(facts, causes, rules);

  const view = viewOf(spec, facts, Object.values(findings), asleep);
  const memory: Memory = { ...tracking.memory, findings, resolvedAt, settlesAt };
  for (const { remember } of areas) Object.assign(memory, remember?.(facts));
  const outlook = outlookOf(facts, areas, memory, rebuilt ? undefined : earlier?.state.outlook);
  const status = statusIn(view, memory);
  const before = earlier?.state.memory && statusIn(earlier.state.view, earlier.state.memory);
  const same = status.status === before?.status && status.unseen === before.unseen && status.asleep === before.asleep;
  if (!same) events.push({ type: 'status', ...status, before });
  const grace = { reload: windowOf(policy, 'reload'), rollout: windowOf(policy, 'rollout') };
  return {
    head: { ...headOf(view, version, now, policy.interval), ...earlierChecksFor(view, earlier?.head) },
    state: {
      identity: withoutUndefined(identityOf(spec)),
      view: storedOrCopy(view, earlier?.state.view),
      outlook: storedOrCopy(outlook, earlier?.state.outlook),
      memory: storedOrCopy(memory, earlier?.state.memory),
    },
    history: events.length > 0 ? withoutUndefined({ version, at: now, previousCheckAt, grace, events }) : undefined,
    notices: withoutUndefined([...closing, ...notices]),
    fired,
  };
}

/** While a cluster sleeps no finding opens, and that its API does not answer is no fault. */
function outlastsSleep({ open, description, dependsOn }: Candidate): boolean {
  const isApiUnseen = description.rule === 'not-observable' && dependsOn.includes(API_PROBE);
  return open !== undefined && (open.finding.state === 'firing' || !isApiUnseen);
}

function statusIn({ status, asleep = false }: ClusterView, { probes }: Memory): CheckStatus {
  return { status, unseen: probes[API_PROBE]?.unknown !== undefined, asleep };
}
