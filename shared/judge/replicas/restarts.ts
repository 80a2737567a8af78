import { WHOLE_CLUSTER_AREA } from '../../model/area.ts';
import { APISERVER } from '../../model/cluster.ts';
import { isShared } from '../../model/entry.ts';
import type { RestartCause } from '../../model/history.ts';
import type { ReplicaMemory } from '../../model/memory.ts';
import type { ComponentObservation, ReplicaObservation } from '../../model/observation.ts';
import { probeId } from '../../model/probe.ts';
import { listed } from '../../model/text.ts';
import { type Instant, MINUTE, SECOND } from '../../model/time.ts';
import { type CheckContext, START_TIME_NOISE, settingsOf, toLocalTime } from '../context.ts';
import type { Coverage } from '../coverage.ts';
import { contextFor } from '../overrides.ts';
import type { TrackedCertificate } from '../track/certificates.ts';
import { trackRejection } from './rejections.ts';
import { revisionCause } from './revisions.ts';

export interface Restart {
  at: Instant;
  count: number;
  /** The pod was replaced, which puts its restart count back to 0. */
  rolledOut: boolean;
  cause: RestartCause;
  detail?: string;
}

export interface TrackedReplica {
  component: ComponentObservation;
  observation: ReplicaObservation;
  /** Since the last check that saw it. */
  restart?: Restart;
  /** When its process started, by the cluster's clock. */
  startedAt?: Instant;
  memory: ReplicaMemory;
}

const START_UP_TIME = 60 * SECOND;
/** A container that starts this close to a change of its node's readiness started with the node. */
const BOOT_TIME = 10 * MINUTE;

export function trackReplicas(
  context: CheckContext,
  coverage: Coverage,
  certificates: readonly TrackedCertificate[],
): { tracked: TrackedReplica[]; memory: Record<string, ReplicaMemory> } {
  const tracked = context.observation.components.flatMap((component) =>
    component.replicas
      .filter(({ transient }) => !transient)
      .map((replica) => track(contextFor(context, { area: component.area }), component, replica, certificates)),
  );
  const memory = Object.fromEntries(tracked.map((each) => [each.observation.key, each.memory]));
  for (const [key, known] of Object.entries(context.earlier.replicas)) {
    if (memory[key] || !(coverage.isUnknown(known.probe) || podsAreUnknown(coverage, known.component))) continue;
    const area =
      context.observation.components.find(({ name }) => name === known.component)?.area ?? WHOLE_CLUSTER_AREA;
    memory[key] = { ...known, ...trackRejection(contextFor(context, { area }), known, undefined) };
  }
  return { tracked, memory };
}

/** A replica with no route to it has no probe that could be unknown, and is known only from this list. */
export function podsAreUnknown(coverage: Coverage, component: string): boolean {
  return coverage.isUnknown(probeId({ kind: 'pods', component }));
}

function track(
  context: CheckContext,
  component: ComponentObservation,
  observation: ReplicaObservation,
  certificates: readonly TrackedCertificate[],
): TrackedReplica {
  const { key, name, node, probe, container, metrics } = observation;
  const before = context.earlier.replicas[key];
  const processStart = metrics?.value?.startedAt;
  const found = before && findRestart(context, before, observation);
  const restart = found && {
    ...found,
    ...explain(context, { component, observation, before, ...found }, certificates),
  };
  const restarts = container?.restartCount ?? (before?.restarts ?? 0) + (restart?.count ?? 0);
  if (restart) {
    const { at, count, cause, detail } = restart;
    context.events.push({
      type: 'restart',
      component: component.name,
      replica: name,
      at,
      count,
      restarts,
      cause,
      detail,
    });
  }
  const memory: ReplicaMemory = {
    component: component.name,
    name,
    probe,
    containerId: container?.id ?? before?.containerId,
    configHash: container?.id ? container.configHash : before?.configHash,
    image: container?.id ? container.image : before?.image,
    restarts: container && !container.id && before ? before.restarts : restarts,
    electionOff: observation.electionOff,
    route: observation.route ?? before?.route,
    restartedAt: restart?.at ?? before?.restartedAt,
    processStart: before?.processStart === undefined || restart ? processStart : before.processStart,
    updating: node !== undefined && context.observation.nodes[node]?.updating === true,
    ...crashesOf(context, before, observation, restart),
    ...trackRejection(context, before, { component, observation, restart }),
  };
  return { component, observation, restart, startedAt: container?.startedAt ?? processStart, memory };
}

type UnexplainedRestart = Pick<Restart, 'at' | 'count' | 'rolledOut'>;

/** A pod that was deleted and came back has a new uid and the same container, and did not restart. */
function findRestart(
  context: CheckContext,
  before: ReplicaMemory,
  { container, metrics }: ReplicaObservation,
): UnexplainedRestart | undefined {
  const at = (startedAt: Instant | undefined): Instant =>
    startedAt === undefined ? context.now : toLocalTime(context, startedAt);
  if (container) {
    if (!container.id || !before.containerId) return undefined;
    const rolledOut = container.configHash !== before.configHash;
    const added = rolledOut ? container.restartCount + 1 : container.restartCount - before.restarts;
    if (container.id === before.containerId && (rolledOut || added <= 0)) return undefined;
    return { at: at(container.startedAt), count: Math.max(1, added), rolledOut };
  }
  const startedAt = metrics?.value?.startedAt;
  if (startedAt === undefined || before.processStart === undefined) return undefined;
  // An address can lead to several processes, so a later start time is a restart only if it is also recent.
  const lately = at(startedAt) > (context.previousCheckAt ?? 0) - START_UP_TIME;
  return lately && startedAt > before.processStart + START_TIME_NOISE
    ? { at: at(startedAt), count: 1, rolledOut: false }
    : undefined;
}

function explain(
  context: CheckContext,
  restart: UnexplainedRestart & {
    component: ComponentObservation;
    observation: ReplicaObservation;
    before: ReplicaMemory;
  },
  certificates: readonly TrackedCertificate[],
): Pick<Restart, 'cause' | 'detail'> {
  const { component, before, rolledOut } = restart;
  const { container, node: nodeName } = restart.observation;
  const node = nodeName === undefined ? undefined : context.observation.nodes[nodeName];
  const { at: nodeChangedAt = 0, outageBeganAt } = context.nodes[nodeName ?? ''] ?? {};
  // A node that was ready from the first check on has not rebooted, however young it is.
  const wasAway = outageBeganAt !== undefined || nodeChangedAt > (context.previousCheckAt ?? 0);
  const rebooted = wasAway && Math.abs(nodeChangedAt - restart.at) <= BOOT_TIME && restart.count === 1;
  if (container?.image !== before.image) return { cause: 'upgrade', detail: 'its image changed' };

  if (rolledOut && component.revision && String(component.revision.number) === container?.revision) {
    const cause = revisionCause(component, context.observation.certificates);
    const detail = `revision ${component.revision.number}: ${component.revision.reason}`;
    if (cause?.certificates.length) return { cause: 'rotation', detail };
    const { trigger } = component.revision;
    if (trigger !== 'other') return { cause: trigger, detail };
    return { cause: node?.updating ? 'upgrade' : 'unknown', detail };
  }
  const exit = rolledOut ? undefined : container?.lastTermination;
  if (exit?.why === 'unauthorized') return { cause: 'rotation', detail: 'it exited after its client was refused' };
  if (node?.updating || before.updating || rebooted) return { cause: 'upgrade', detail: 'its node was being updated' };
  if (exit?.why === 'apiserver-away' && component.name !== APISERVER) {
    return { cause: 'apiserver-outage', detail: 'it exited when it could not reach the apiserver' };
  }
  const tookUp = certificates.filter(({ observation, locations, wasRotating }) => {
    const own = locations.find(({ key }) => key === restart.observation.key);
    return isShared(observation) && own && own.gained.length > 0 && (rolledOut || wasRotating);
  });
  if (tookUp.length > 0) {
    return {
      cause: 'rotation',
      detail: `it came back with a new ${listed(tookUp.map((each) => each.observation.name))}`,
    };
  }
  return { cause: 'unknown', detail: exit && `it exited with code ${exit.exitCode}` };
}

/** The kubelet waits 10, 20 and then 40 seconds after deaths in a row. */
const FIRST_BACK_OFF = 10 * SECOND;
/** A looping container can be ready between two deaths, so it must run this long before the loop is over. */
const STABLE_AFTER = 2 * MINUTE;

function crashesOf(
  context: CheckContext,
  before: ReplicaMemory | undefined,
  { container }: ReplicaObservation,
  restart: Restart | undefined,
): Pick<ReplicaMemory, 'crashes' | 'looping'> {
  const { count, within } = settingsOf(context.policy, 'crash-looping');
  const crashes = [...(before?.crashes ?? [])];
  if (restart && restart.cause !== 'upgrade' && restart.cause !== 'redeployment') {
    const died = Math.min(count, restart.count - Number(restart.rolledOut));
    // Only the last one has a date. The others are known only to have come after the check before.
    for (let each = died; each > 0; each--) crashes.push(each === 1 ? restart.at : (context.previousCheckAt ?? 0));
  }
  const recent = crashes.filter((at) => context.now - at <= within).slice(-count);
  const backingOff = (container?.backOff ?? 0) >= FIRST_BACK_OFF * 2 ** Math.min(count - 1, 4);
  const upFor = container?.running ? context.now - toLocalTime(context, container.startedAt ?? 0) : undefined;
  const isStarting = upFor !== undefined && upFor < START_UP_TIME;
  const often = (recent.length >= count && !isStarting) || (backingOff && (container?.restartCount ?? 0) >= count);
  // At the kubelet's longest wait, fewer restarts fit in the window. So a loop lasts until the container is stable.
  const isStable = container?.ready && (upFor ?? STABLE_AFTER) >= STABLE_AFTER;
  const looping = container !== undefined && (before?.looping ? !isStable : often && !container.ready);
  return { crashes: recent, looping: looping || undefined };
}
