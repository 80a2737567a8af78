import type { OpenFinding, ProbeMemory } from '../../model/memory.ts';
import { type ProbeId, probeId } from '../../model/probe.ts';
import type { Facts } from '../condition.ts';
import { settingsOf } from '../context.ts';
import type { TrackedCertificate } from '../rotation/rotations.ts';

/** What a notice says about the end of a finding. A plain repair has neither field. */
export interface Closing {
  unrepaired?: true;
  note?: string;
}

const REPLICA_KINDS: readonly ProbeMemory['kind'][] = ['on-node', 'at-address', 'in-pod'];

/** Gives, for a finding whose condition no longer holds, whether this check saw it repaired or only stopped seeing it. */
export function closerFor(facts: Facts): (open: OpenFinding) => Closing {
  const { earlier, observation, policy, nodes } = facts;
  let answered: Set<ProbeId> | undefined;
  const succeeded = (id: ProbeId): boolean => {
    answered ??= new Set(observation.probes.flatMap(({ ref, failure }) => (failure ? [] : probeId(ref))));
    return answered.has(id);
  };

  /** Why a probe that a finding rested on no longer shows anything. Undefined if it does, or if nothing is lost. */
  const lossOf = (id: ProbeId, certificate: TrackedCertificate | undefined): string | undefined => {
    const known = earlier.probes[id];
    if (!known || succeeded(id) || nodes[known.node ?? '']?.deleted) return undefined;
    const { kind, fixed, seen, parents = [] } = known;
    if (fixed || REPLICA_KINDS.includes(kind)) {
      const leftItsList = parents.length > 0 && parents.every(succeeded);
      if (!leftItsList) return 'A replica that had the fault is no longer checked.';
      return fixed ? 'A replica that had the fault is no longer listed, and its node was not deleted.' : undefined;
    }
    const reachedAnotherWay = kind === 'balancer' && certificate?.locations.some((location) => location.seen);
    const hasAnotherSource = kind === 'object' && certificate?.source !== undefined;
    return seen && !reachedAnotherWay && !hasAnotherSource ? 'What showed the fault is no longer read.' : undefined;
  };

  return ({ finding, dependsOn }) => {
    const { rule, component, area, certificate: name } = finding;
    if (policy.rules[rule]?.enabled === false) return { unrepaired: true, note: 'The rule was turned off.' };
    const certificate = facts.certificates.find((each) => each.observation.name === name);
    const wasFollowed = (): boolean => Object.values(earlier.certificates).some((each) => each.name === name);
    if (area === 'endpoints' && !certificate && wasFollowed())
      return { unrepaired: true, note: 'Its endpoint was removed from the configuration.' };
    const link = rule === 'restart-on-rotation' ? earlier.components[component]?.link : undefined;
    if (link && facts.now - link.at >= settingsOf(policy, 'restart-on-rotation').clearsAfter)
      return { unrepaired: true, note: 'No later rotation has shown whether it still happens.' };

    const [loss] = dependsOn.flatMap((id) => lossOf(id, certificate) ?? []);
    if (loss) return { unrepaired: true, note: loss };
    const deleted = dependsOn.map((id) => earlier.probes[id]?.node ?? '').find((node) => nodes[node]?.deleted);
    return deleted ? { note: `The node ${deleted} was deleted.` } : {};
  };
}
