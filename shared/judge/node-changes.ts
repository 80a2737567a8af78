import type { Memory, NodeMemory } from '../model/memory.ts';
import type { NodeObservation, Observation } from '../model/observation.ts';
import { API_PROBE } from '../model/probe.ts';
import type { Instant } from '../model/time.ts';

interface NodeCheck {
  earlier: Memory;
  observation: Observation;
  previousCheckAt: Instant | undefined;
  toLocal(stamp: Instant): Instant;
}

/** When each node last went down or came back. A change is dated once, so a clock that steps later cannot move it. */
export function trackNodeChanges({ earlier, observation, previousCheckAt, toLocal }: NodeCheck): Memory['nodes'] {
  const wereRead = observation.probes.some(({ ref, failure }) => ref.kind === 'nodes' && !failure);
  if (!wereRead && Object.keys(observation.nodes).length === 0) return earlier.nodes;
  const unseenSince = earlier.probes[API_PROBE]?.unknown?.since ?? previousCheckAt;

  const changeOf = (known: NodeMemory | undefined, { ready }: NodeObservation, stamp: Instant): NodeMemory => {
    if (known?.stamp === stamp && !known.deleted) return known;
    const at = toLocal(stamp);
    if (!ready) return { stamp, at, down: true };
    return { stamp, at, outageBeganAt: known && (known.down ? known.at : unseenSince) };
  };
  const nodes: Memory['nodes'] = {};
  for (const [name, node] of Object.entries(observation.nodes))
    if (node.changedAt !== undefined) nodes[name] = changeOf(earlier.nodes[name], node, node.changedAt);

  // A deleted node is remembered for as long as its pods are still listed.
  const inUse = new Set([...observation.probes, ...Object.values(earlier.probes)].map(({ node }) => node));
  for (const [name, known] of Object.entries(earlier.nodes))
    if (wereRead && !observation.nodes[name] && inUse.has(name)) nodes[name] = { ...known, deleted: true };
  return nodes;
}
