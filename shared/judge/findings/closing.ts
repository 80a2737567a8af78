import { isOn } from '../../model/area.ts';
import type { OpenFinding, ProbeMemory } from '../../model/memory.ts';
import { type OptOut, type ProbeId, probeId } from '../../model/probe.ts';
import type { Facts } from '../condition.ts';
import { settingsOf } from '../context.ts';
import type { TrackedCertificate } from '../track/certificates.ts';

/** What a notice says about the end of a finding. A plain repair has neither field. */
export interface Closing {
  unrepaired?: true;
  note?: string;
}

const REPLICA_KINDS: readonly (ProbeMemory['kind'] | undefined)[] = ['on-node', 'at-address', 'in-pod'];

const OPT_OUT_NOTES: Record<OptOut, string> = {
  annotation: 'The annotation rotawatch.io/ignore took it out of the check.',
  namespace: 'The setting namespaces took its namespace out of the check.',
};

/** Why nothing that a finding is about is checked any more. Such a finding ends even while its replicas are unknown. */
export function optOutOf({ policy, cover, optOuts, earlier }: Facts, open: OpenFinding): string | undefined {
  const { rule, area } = open.finding;
  if (policy.rules[rule]?.enabled === false) return 'The rule was turned off.';
  if (!isOn(area, cover)) return `The area ${area} was turned off.`;
  const objects = open.dependsOn.filter((id) => !REPLICA_KINDS.includes(earlier.probes[id]?.kind));
  const [optOut] = objects.flatMap((id) => optOuts.get(id) ?? []);
  return optOut && OPT_OUT_NOTES[optOut];
}

/** Gives, for a finding whose condition no longer holds, whether this check saw it repaired or only stopped seeing it. */
export function closerFor(facts: Facts): (open: OpenFinding) => Closing {
  const { earlier, observation, policy, nodes, optOuts } = facts;
  let answered: Set<ProbeId> | undefined;
  const succeeded = (id: ProbeId): boolean => {
    answered ??= new Set(observation.probes.flatMap(({ ref, failure }) => (failure ? [] : probeId(ref))));
    return answered.has(id);
  };
  const somePodAnswers = (component: string): boolean =>
    observation.probes.some(({ ref, failure }) => ref.kind === 'in-pod' && ref.component === component && !failure);

  /** Why a probe that a finding rested on no longer shows anything. Undefined if it does, or if nothing is lost. */
  const lossOf = (id: ProbeId, certificate: TrackedCertificate | undefined): string | undefined => {
    const known = earlier.probes[id];
    if (!known || succeeded(id) || nodes[known.node ?? '']?.deleted) return undefined;
    const { kind, fixed, seen, component, parents = [] } = known;
    if (fixed || REPLICA_KINDS.includes(kind)) {
      const leftItsList = parents.length > 0 && parents.every(succeeded);
      if (!leftItsList) return 'A replica that had the fault is no longer checked.';
      if (fixed) return 'A replica that had the fault is no longer listed, and its node was not deleted.';
      const isLastPod = seen && component !== undefined && !somePodAnswers(component);
      return isLastPod ? 'Its pods have gone, and no other pod shows a repair.' : undefined;
    }
    const reachedAnotherWay = kind === 'balancer' && certificate?.locations.some((location) => location.seen);
    const hasAnotherSource = kind === 'object' && certificate?.source !== undefined;
    return seen && !reachedAnotherWay && !hasAnotherSource ? 'What showed the fault is no longer read.' : undefined;
  };

  const whyUnrepaired = (open: OpenFinding): string | undefined => {
    const { finding, dependsOn, certificateId } = open;
    const [ofReplica] = dependsOn.flatMap((id) => optOuts.get(id) ?? []);
    const optOut = optOutOf(facts, open) ?? (ofReplica && OPT_OUT_NOTES[ofReplica]);
    if (optOut) return optOut;

    const certificate = facts.certificates.find((each) => each.observation.id === certificateId);
    const wasServed = dependsOn.some((id) => REPLICA_KINDS.includes(earlier.probes[id]?.kind));
    if (certificateId !== undefined && wasServed && !certificate) return 'Its certificate is no longer checked.';

    const link = finding.rule === 'restart-on-rotation' ? earlier.components[finding.component]?.link : undefined;
    if (link && facts.now - link.at >= settingsOf(policy, 'restart-on-rotation').clearsAfter)
      return 'No later rotation has shown whether it still happens.';
    return dependsOn.flatMap((id) => lossOf(id, certificate) ?? [])[0];
  };

  return (open) => {
    const note = whyUnrepaired(open);
    if (note) return { unrepaired: true, note };
    const deleted = open.dependsOn.map((id) => earlier.probes[id]?.node ?? '').find((node) => nodes[node]?.deleted);
    return deleted ? { note: `The node ${deleted} was deleted.` } : {};
  };
}
