import { groupBy } from '../model/group.ts';
import type { ProbeId, ProbeResult } from '../model/probe.ts';
import { type Instant, MINUTE } from '../model/time.ts';
import { type CheckContext, settingsOf } from './context.ts';

/** Kubernetes calls a node that has vanished ready for about a minute, and evicts its pods five minutes after that. */
const NODE_LOSS_TIME = 6 * MINUTE;

/**
 * Gives the test of whether an unreachable pod or kubelet may be on a node that has just vanished, such as a spot node.
 * The rest of its workload must show that the route as such works, unless the workload is all on that node.
 */
export function nodeLossTest(
  { earlier, observation, policy, now }: CheckContext,
  probes: ReadonlyMap<ProbeId, ProbeResult>,
): (id: ProbeId, unknownSince: Instant) => boolean {
  const transient = observation.components.flatMap(({ replicas }) => replicas).filter((each) => each.transient);
  const nodeOf = new Map(transient.map(({ probe, node }) => [probe, node]));
  const nodesByGroup = new Map(
    [...groupBy(transient, ({ probe }) => probes.get(probe)?.group)].map(([group, replicas]) => {
      const answering = replicas.filter(({ probe }) => !probes.get(probe)?.failure);
      return [
        group,
        { all: new Set(replicas.map(({ node }) => node)), answering: new Set(answering.map(({ node }) => node)) },
      ];
    }),
  );
  const faults = Object.values(earlier.findings).filter(({ finding }) => finding.rule !== 'not-observable');
  const faultyComponents = new Set(faults.map(({ finding }) => finding.component));
  const allowed = policy.strict ? 0 : Math.min(NODE_LOSS_TIME, settingsOf(policy, 'not-observable').after);

  return (id, unknownSince) => {
    const { ref, group, failure, configured } = probes.get(id) ?? {};
    const [node, nodes] = [nodeOf.get(id), nodesByGroup.get(group)];
    if (!node || !nodes || !group || !earlier.probes[group]?.seen) return false;
    if (configured || failure?.kind !== 'no-route' || now - unknownSince >= allowed) return false;
    const seenBefore = earlier.probes[id]?.seen === true;
    const mayReplaceFaultyPod = !seenBefore && ref?.kind === 'in-pod' && faultyComponents.has(ref.component);
    if (mayReplaceFaultyPod) return false;
    const isWholeWorkload = nodes.all.size === 1 && seenBefore;
    return !nodes.answering.has(node) && (nodes.answering.size > 0 || isWholeWorkload);
  };
}
