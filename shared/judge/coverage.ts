import { cureFor, type Failure } from '../model/failure.ts';
import type { ProbeMemory } from '../model/memory.ts';
import { API_PROBE, isReplicaRef, type ProbeId, type ProbeResult, probeId, replicaKey } from '../model/probe.ts';
import { describeProbe } from '../model/probe-wording.ts';
import type { Blindspot } from '../model/result.ts';
import { byText } from '../model/text.ts';
import { MINUTE } from '../model/time.ts';
import { type CheckContext, settingsOf } from './context.ts';

export type FailedProbe = ProbeResult & { id: ProbeId; failure: Failure; seenBefore?: boolean };

/** What this check could not see, sorted into "unknown" and "not covered". */
export interface Coverage {
  memory: Record<ProbeId, ProbeMemory>;
  unknown: FailedProbe[];
  notCovered: FailedProbe[];
  /** Whether a probe is unknown, or was not made because one that it depends on is. */
  isUnknown(probe: ProbeId): boolean;
  /** Why the API could not be read. */
  apiFailure: Failure | undefined;
}

export const FORGET_REPLICA_AFTER = 30 * MINUTE;
const UNLISTED: Failure = { kind: 'absent', code: 'replica-unlisted', cause: 'it is no longer listed' };

export function coverageOf(context: CheckContext): Coverage {
  const { earlier, now, observation } = context;
  const probes = byId(observation.probes);
  const answeringGroups = new Set(observation.probes.filter(({ failure }) => !failure).map(({ group }) => group));
  const memory: Coverage['memory'] = {};
  const unknown: FailedProbe[] = [];
  const notCovered: FailedProbe[] = [];
  const unknownIds = new Set<ProbeId>();

  const markUnknown = (probe: FailedProbe, known: ProbeMemory): void => {
    unknown.push(probe);
    unknownIds.add(probe.id);
    memory[probe.id] = { ...known, unknown: stillUnknown(context, probe.id, known) };
  };

  for (const [id, probe] of probes) {
    const { ref, failure, parents, node, group } = probe;
    const seenBefore = earlier.probes[id]?.seen === true;
    const known: ProbeMemory = {
      kind: ref.kind,
      seen: !failure || seenBefore,
      parents,
      fixed: probe.fixed && isReplicaRef(ref) ? ref : undefined,
      node,
    };
    if (!failure) {
      memory[id] = known;
      continue;
    }
    const failed = { ...probe, id, failure, seenBefore };
    const siblingAnswers = group !== undefined && answeringGroups.has(group);
    const shouldWork = seenBefore || siblingAnswers || !isExcusable(failed, context.policy.strict);
    if (shouldWork && !isRuledOut(context, failed)) markUnknown(failed, known);
    else notCovered.push(failed);
  }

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

  const inOrder = (failed: FailedProbe[]): FailedProbe[] =>
    failed.sort((a, b) => byText(describeProbe(a.ref), describeProbe(b.ref)));
  return {
    memory,
    unknown: inOrder(unknown),
    notCovered: inOrder(notCovered),
    isUnknown: (id) => unknownIds.has(id),
    apiFailure: probes.get(API_PROBE)?.failure,
  };
}

/** The public form of a failed probe. */
export function blindspotOf(probe: Omit<FailedProbe, 'id'>): Blindspot {
  const { ref, failure, rules, area, namespace } = probe;
  return { subject: describeProbe(ref), cause: failure.cause, cure: cureOf(probe), rules, area, namespace };
}

const TAKEN_AWAY =
  'This was seen before. If it was taken away on purpose, or the cluster was rebuilt, rotawatch forget starts the cluster anew.';

export function cureOf({ ref, failure, seenBefore, configured, optIn }: Omit<FailedProbe, 'id'>): string | undefined {
  const cure = cureFor(failure);
  const isRefusedOrMissing = failure.kind === 'forbidden' || failure.kind === 'absent';
  // Forgetting does not excuse what must always be seen.
  const forgetHelps = seenBefore && isRefusedOrMissing && !configured && !optIn && ref.kind !== 'api';
  return forgetHelps ? `${cure ? `${cure} ` : ''}${TAKEN_AWAY}` : cure;
}

/** One result for each probe: a failure, if it has one. The order is fixed, so that two equal checks store the same. */
function byId(results: readonly ProbeResult[]): Map<ProbeId, ProbeResult> {
  const weight = ({ failure, configured }: ProbeResult): number => (failure ? 2 : 0) + (configured ? 1 : 0);
  const entries = results.map((result) => [probeId(result.ref), result] as const);
  return new Map(entries.sort(([a, one], [b, other]) => byText(a, b) || weight(one) - weight(other)));
}

/** Whether a failure may be merely not covered, if the probe has never succeeded. */
function isExcusable({ id, configured, failure: { kind } }: FailedProbe, strict: boolean): boolean {
  if (configured || id === API_PROBE) return false;
  if (kind === 'absent') return true;
  return !strict && (kind === 'forbidden' || kind === 'no-route' || kind === 'unverified');
}

/** Whether it is not covered even if it was seen before: its node was deleted, or the user does without it. */
function isRuledOut(
  { skip, earlier, nodes }: CheckContext,
  { ref, failure, optIn, fixed, node }: FailedProbe,
): boolean {
  if (fixed && nodes[node ?? '']?.deleted) return true;
  if (optIn && failure.kind === 'forbidden') return true;
  if (!skip.includes('port-forward')) return false;
  if (ref.kind === 'metrics') return failure.kind === 'unverified';
  return (
    failure.kind === 'no-route' && isReplicaRef(ref) && earlier.replicas[replicaKey(ref)]?.route === 'port-forward'
  );
}

function stillUnknown(context: CheckContext, id: ProbeId, known: ProbeMemory): NonNullable<ProbeMemory['unknown']> {
  const { earlier, observation, now } = context;
  const before = earlier.probes[id]?.unknown;
  const enough = settingsOf(context.policy, 'not-observable').checks;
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
