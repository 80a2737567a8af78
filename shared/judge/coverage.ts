import { once } from 'es-toolkit/function/once';
import { AREAS, WHOLE_CLUSTER_AREA } from '../model/area.ts';
import type { Failure } from '../model/failure.ts';
import { groupBy } from '../model/group.ts';
import type { ProbeMemory } from '../model/memory.ts';
import { API_PROBE, isReplicaRef, type ProbeId, type ProbeResult, probeId, replicaKey } from '../model/probe.ts';
import { describeProbe } from '../model/probe-wording.ts';
import { byText } from '../model/text.ts';
import { DAY, MINUTE } from '../model/time.ts';
import { type CheckContext, settingsOf } from './context.ts';
import type { NeverSeen } from './never-seen.ts';
import { nodeLossTest } from './node-loss.ts';

export type FailedProbe = ProbeResult & { id: ProbeId; failure: Failure; seenBefore?: boolean };

/** What this check could not see, sorted into "unknown" and "not covered". */
export interface Coverage {
  memory: Record<ProbeId, ProbeMemory>;
  unknown: FailedProbe[];
  notCovered: FailedProbe[];
  /** The unknown probes whose node may have just vanished. They do not make the cluster unknown yet. */
  onLostNode: ReadonlySet<ProbeId>;
  /** The reasons of the failed probes that `accept` takes in. They do not make the cluster unknown. */
  accepted: ReadonlyMap<ProbeId, string>;
  neverSeen: NeverSeen[];
  /** Whether a probe is unknown or not covered. */
  hasFailed(probe: ProbeId): boolean;
  /** Whether a probe is unknown, or was not made: for lack of time, or because one that it depends on is unknown. */
  isUnknown(probe: ProbeId): boolean;
  /** The pods that had an inferred certificate which others lack, and that are not ready or are being replaced. */
  awaited: ReadonlySet<ProbeId>;
  /** Why the API could not be read. */
  apiFailure: Failure | undefined;
}

export const FORGET_REPLICA_AFTER = 30 * MINUTE;
/** A workload that comes back within this time, as after being scaled to zero, still has to be seen. */
const FORGET_GROUP_AFTER = 7 * DAY;
const UNLISTED: Failure = { kind: 'absent', code: 'replica-unlisted', cause: 'it is no longer listed' };

export function coverageOf(context: CheckContext): Coverage {
  const { earlier, now, observation } = context;
  const probes = byId(observation.probes);
  const answeringGroups = new Set(observation.probes.filter(({ failure }) => !failure).map(({ group }) => group));
  const lossTest = once(() => nodeLossTest(context, probes));
  const memory: Coverage['memory'] = {};
  const unknown: FailedProbe[] = [];
  const notCovered: FailedProbe[] = [];
  const unknownIds = new Set<ProbeId>();
  const onLostNode = new Set<ProbeId>();
  const missedChecks = probes.get(API_PROBE)?.missed;
  const missed = missedChecks && { ...missedChecks, nodeUpdating: false };

  const markUnknown = (probe: FailedProbe, known: ProbeMemory): void => {
    const { id, group, failure } = probe;
    // Where no replica answers, a new pod is as overdue as the one that it replaced.
    const ofGroup = group && !answeringGroups.has(group) ? earlier.probes[group]?.unknown : undefined;
    const clock = stillUnknown(context, id, known, earlier.probes[id]?.unknown ?? ofGroup ?? missed);
    unknown.push(probe);
    memory[id] = { ...known, unknown: clock };
    const isOnLostNode = lossTest();
    if (isOnLostNode(id, clock.since)) onLostNode.add(id);
    // In an unfinished area, each handshake that was left out says so itself, and the answers of the others count.
    if (failure.code !== 'area-unfinished') unknownIds.add(id);
  };

  for (const [id, probe] of probes) {
    const { ref, failure, parents, node, group } = probe;
    const before = earlier.probes[id];
    const known: ProbeMemory = {
      kind: ref.kind,
      seen: !failure || before?.seen === true,
      parents,
      fixed: probe.fixed && isReplicaRef(ref) ? ref : undefined,
      node,
    };
    memory[id] = known;
    if (!failure) continue;
    if (failure.code === 'not-asked') {
      memory[id] = before ?? known;
      unknownIds.add(id);
      continue;
    }
    const groupSeenBefore = group !== undefined && earlier.probes[group]?.seen === true;
    const failed = { ...probe, id, failure, seenBefore: known.seen || groupSeenBefore };
    const siblingAnswers = group !== undefined && answeringGroups.has(group);
    const shouldWork = failed.seenBefore || siblingAnswers || !isExcusable(failed, context.policy.strict);
    if (shouldWork && !isRuledOut(context, failed)) markUnknown(failed, known);
    else notCovered.push(failed);
  }
  Object.assign(memory, groupMemory(context, probes, memory));

  const visited = new Set(probes.keys());
  const carryOver = (id: ProbeId): void => {
    const known = earlier.probes[id];
    if (!known || visited.has(id)) return;
    visited.add(id);
    const { parents = [], fixed, absentSince = now } = known;
    parents.forEach(carryOver);
    if (parents.some((parent) => unknownIds.has(parent))) {
      unknownIds.add(id);
      memory[id] = known;
      return;
    }
    const leftItsList = known.seen && parents.every((parent) => memory[parent]);
    const nodeDeleted = context.nodes[known.node ?? '']?.deleted;
    if (fixed && leftItsList && !nodeDeleted && now - absentSince < FORGET_REPLICA_AFTER)
      markUnknown({ id, ref: fixed, failure: UNLISTED, node: known.node }, { ...known, absentSince });
  };
  for (const id of Object.keys(earlier.probes)) carryOver(id as ProbeId);
  // A finding can outlast its replica, and must then still know that it lost sight of it and saw no repair.
  for (const id of Object.values(earlier.findings).flatMap(({ dependsOn }) => dependsOn)) {
    const known = earlier.probes[id];
    if (known?.fixed && !context.nodes[known.node ?? '']?.deleted) memory[id] ??= { ...known, unknown: undefined };
  }

  const inOrder = (failed: FailedProbe[]): FailedProbe[] =>
    failed.sort((a, b) => byText(describeProbe(a.ref), describeProbe(b.ref)));
  return {
    memory,
    unknown: inOrder(unknown),
    notCovered: inOrder(notCovered),
    onLostNode,
    accepted: new Map(),
    neverSeen: [],
    hasFailed: (id) => unknownIds.has(id) || probes.get(id)?.failure !== undefined,
    isUnknown: (id) => unknownIds.has(id),
    awaited: new Set(),
    apiFailure: probes.get(API_PROBE)?.failure,
  };
}

/** Pods change names, so that one of a group has answered is remembered of the group. So is since when none has. */
function groupMemory(
  context: CheckContext,
  probes: ReadonlyMap<ProbeId, ProbeResult>,
  memory: Coverage['memory'],
): Coverage['memory'] {
  const { earlier, now } = context;
  const groups: Coverage['memory'] = {};
  const members = groupBy(probes, ([, { group }]) => group);
  for (const [group, own] of members) {
    if (!group) continue;
    const answers = own.some(([, { failure }]) => !failure);
    const wasGivenUp = own.some(([, probe]) => needsSkippedPortForward(context, probe));
    const clocks = answers ? [] : own.flatMap(([id]) => memory[id]?.unknown ?? []);
    const [unknown] = clocks.sort((a, b) => a.since - b.since);
    const seen = answers || (earlier.probes[group]?.seen === true && !wasGivenUp);
    if (seen || unknown) groups[group] = { kind: 'group', seen, unknown };
  }
  // A pod that two areas ask is a member of one group only, and has answered for both.
  for (const { group, failure } of context.observation.probes)
    if (group && !failure) groups[group] ??= { kind: 'group', seen: true };
  for (const [id, { kind, seen, absentSince = now }] of Object.entries(earlier.probes) as [ProbeId, ProbeMemory][]) {
    const isAbsent = kind === 'group' && seen && !members.has(id) && !groups[id];
    if (isAbsent && now - absentSince < FORGET_GROUP_AFTER) groups[id] = { kind, seen, absentSince };
  }
  return groups;
}

/**
 * One result for each probe: a failure, if it has one. A pod that two areas ask belongs to the first. The order is fixed,
 * so that two equal checks store the same.
 */
function byId(results: readonly ProbeResult[]): Map<ProbeId, ProbeResult> {
  const severity = ({ failure }: ProbeResult): number => (failure?.code === 'not-asked' ? 1 : failure ? 2 : 0);
  const weight = (result: ProbeResult): number => 2 * severity(result) + (result.configured ? 1 : 0);
  const rank = ({ area = WHOLE_CLUSTER_AREA }: ProbeResult): number => AREAS.indexOf(area);
  const entries = results.map((result) => [probeId(result.ref), result] as const);
  return new Map(
    entries.sort(
      ([a, one], [b, other]) =>
        byText(a, b) ||
        weight(one) - weight(other) ||
        rank(other) - rank(one) ||
        byText(one.group ?? '', other.group ?? ''),
    ),
  );
}

/** Whether a failure may be merely not covered, if the probe has never succeeded. */
function isExcusable({ id, configured, failure: { kind } }: FailedProbe, strict: boolean): boolean {
  if (configured || id === API_PROBE) return false;
  if (kind === 'absent') return true;
  return !strict && (kind === 'forbidden' || kind === 'no-route' || kind === 'unverified');
}

/** Whether it is not covered even if it was seen before: its node was deleted, it joined a mesh, or the user does without it. */
function isRuledOut(context: CheckContext, probe: FailedProbe): boolean {
  const { failure, optIn, fixed, node } = probe;
  if (fixed && context.nodes[node ?? '']?.deleted) return true;
  if (optIn && failure.kind === 'forbidden') return true;
  if (failure.kind === 'absent' && failure.code === 'sidecar-answers') return true;
  return needsSkippedPortForward(context, probe);
}

function needsSkippedPortForward({ skip, earlier }: CheckContext, { ref, failure }: ProbeResult): boolean {
  if (!skip.includes('port-forward')) return false;
  if (ref.kind === 'metrics') return failure?.kind === 'unverified';
  return (
    failure?.kind === 'no-route' && isReplicaRef(ref) && earlier.replicas[replicaKey(ref)]?.route === 'port-forward'
  );
}

export function stillUnknown(
  context: CheckContext,
  id: ProbeId,
  known: ProbeMemory,
  before: ProbeMemory['unknown'],
): NonNullable<ProbeMemory['unknown']> {
  const { earlier, observation, now } = context;
  const ofOverrides = context.policy.overrides.flatMap(({ rules }) => rules?.['not-observable']?.checks ?? []);
  const enough = Math.max(settingsOf(context.policy, 'not-observable').checks, ...ofOverrides);
  const allUpdating = (): boolean => {
    const replicas = Object.values(earlier.replicas);
    return replicas.length > 0 && replicas.every((replica) => replica.updating);
  };
  const updating = id === API_PROBE ? allUpdating() : observation.nodes[known.node ?? '']?.updating === true;
  return {
    since: before?.since ?? now,
    checks: Math.min(enough, (before?.checks ?? 0) + 1),
    nodeUpdating: updating || known.absentSince !== undefined || before?.nodeUpdating === true,
  };
}
