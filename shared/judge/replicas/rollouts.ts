import type { ComponentMemory } from '../../model/memory.ts';
import type { ComponentObservation } from '../../model/observation.ts';
import type { Instant } from '../../model/time.ts';
import { type CheckContext, toLocalTime } from '../context.ts';

export type Rollout = Pick<ComponentMemory, 'rolloutState' | 'steppedAt'>;

const MOST_FACTS = 72;

/** When each component's rollout last advanced. */
export function trackRollouts(context: CheckContext): Record<string, Rollout> {
  const rollouts: Record<string, Rollout> = {};
  for (const [name, { rolloutState, steppedAt }] of Object.entries(context.earlier.components))
    rollouts[name] = { rolloutState, steppedAt };
  for (const component of context.observation.components) {
    const state = rolloutStateOf(context, component);
    if (state.length === 0) continue;
    const before = rollouts[component.name];
    // A step is a fact with a new value. One that a failed read left out is no step, nor is its return.
    const stepped = state.some(([fact, value]) => (before?.rolloutState[fact] ?? value) !== value);
    const unread = Object.entries(before?.rolloutState ?? {}).filter(
      ([fact]) => !state.some(([other]) => other === fact),
    );
    const lastStep = before ? before.steppedAt : lastStepBeforeFirstSight(context, component);
    rollouts[component.name] = {
      rolloutState: Object.fromEntries([...state, ...unread].slice(0, MOST_FACTS)),
      steppedAt: stepped ? context.now : lastStep,
    };
  }
  return rollouts;
}

/** Facts and their values, each of which changes when a rollout or an upgrade moves on. */
function rolloutStateOf(
  { observation }: CheckContext,
  { nodeRevisions, replicas }: ComponentObservation,
): [string, string][] {
  const state: [string, string][] = nodeRevisions === undefined ? [] : [['operator', nodeRevisions]];
  for (const { node, container, transient } of replicas) {
    if (node === undefined || transient) continue;
    const hash = container?.configHash;
    if (hash) state.push([`pod/${node}`, hash.slice(0, 8) + hash.slice(-8)]);
    const updating = observation.nodes[node]?.updating;
    if (updating !== undefined) state.push([`node/${node}`, String(updating)]);
  }
  return state;
}

/** With replicas at different revisions, the start of the last one to reach the newest. */
function lastStepBeforeFirstSight(context: CheckContext, component: ComponentObservation): Instant | undefined {
  const containers = component.replicas.flatMap(({ container }) => (container?.revision ? [container] : []));
  const newest = Math.max(component.revision?.number ?? 0, ...containers.map(({ revision }) => Number(revision)));
  const arrived = containers.filter(({ revision }) => Number(revision) === newest);
  if (arrived.length === containers.length) return undefined;
  const last = Math.max(component.revision?.createdAt ?? 0, ...arrived.map(({ startedAt }) => startedAt ?? 0));
  return last > 0 ? toLocalTime(context, last) : undefined;
}
