import { AREAS, type Area, WHOLE_CLUSTER_AREA } from '../model/area.ts';
import { APISERVER, CONTROL_PLANE_COMPONENTS } from '../model/cluster.ts';
import { groupBy } from '../model/group.ts';
import type { ProbeMemory } from '../model/memory.ts';
import { API_PROBE, componentOf, isReplicaRef, type ProbeId, type ProbeResult, probeId } from '../model/probe.ts';
import { counted, distinct } from '../model/text.ts';
import type { CheckContext } from './context.ts';
import { type Coverage, type FailedProbe, stillUnknown } from './coverage.ts';

/** An area, or a component of the control plane. */
interface Part {
  area: Area;
  component?: string;
}

/** A part that was asked for, and whose objects were never listed or whose replicas never answered. */
export interface NeverSeen extends Part {
  /** The key of its clock among the remembered probes. */
  id: ProbeId;
  /** For people. */
  subject: string;
  cause: string;
  probes: [FailedProbe, ...FailedProbe[]];
}

type Lack = 'unlisted' | 'unreached';

/** Each failure of such a part is merely not covered. Together they make the cluster unknown. */
export function trackNeverSeen(
  context: CheckContext,
  coverage: Coverage,
): Pick<Coverage, 'neverSeen' | 'memory' | 'accepted' | 'isUnknown'> {
  const memory = { ...coverage.memory };
  for (const probe of context.observation.probes) {
    const part = isHandshake(probe) && memory[probeId(probe.ref)]?.seen ? partOf(probe) : undefined;
    if (part) memory[idOf('unreached', part)] = { kind: 'group', seen: true };
  }
  const hasAnswered = (part: Part): boolean => memory[idOf('unreached', part)]?.seen === true;

  const accepted = new Map(coverage.accepted);
  const gaps = coverage.notCovered.flatMap((probe) => {
    const [part, lack] = [partOf(probe), lackOf(probe)];
    if (!part || !lack) return [];
    // Without its pods, a component may still be seen through a balancer or an endpoint.
    const isCured = hasAnswered(part) && (lack === 'unreached' || part.component !== undefined);
    if (isCured) return [];
    const [id, reason] = [idOf(lack, part), accepted.get(probe.id)];
    if (reason !== undefined) accepted.set(id, reason);
    return reason === undefined ? [{ id, lack, part, probe }] : [];
  });
  const neverSeen = [...groupBy(gaps, ({ id }) => id)].map(([id, [first, ...others]]): NeverSeen => {
    const probes: NeverSeen['probes'] = [first.probe, ...others.map(({ probe }) => probe)];
    // While one of these is unknown, the clock and the finding stay.
    const lists = probes.flatMap((probe) => (first.lack === 'unlisted' ? probe.id : (probe.parents ?? [])));
    const parents = distinct([API_PROBE, ...lists]).sort();
    const known: ProbeMemory = { kind: 'group', seen: false, parents };
    memory[id] = { ...known, unknown: stillUnknown(context, id, known, context.earlier.probes[id]?.unknown) };
    return { id, ...first.part, probes, ...wordsFor(first.lack, first.part, probes) };
  });
  const held = new Set<ProbeId>();
  for (const { id, reason } of inDoubt(context, coverage)) {
    const known = context.earlier.probes[id];
    if (!known || known.seen || memory[id]) continue;
    if (reason !== undefined) {
      accepted.set(id, reason);
      continue;
    }
    held.add(id);
    memory[id] = known;
  }
  return { neverSeen, memory, accepted, isUnknown: (id) => held.has(id) || coverage.isUnknown(id) };
}

/**
 * The parts with replicas that are not ready, were not asked, or fail in a way that is unknown by itself. If such a part
 * was never reached, its clock and its finding stay, unless `accept` gives a `reason`.
 */
function inDoubt({ earlier, observation }: CheckContext, coverage: Coverage): { id: ProbeId; reason?: string }[] {
  const notReady = observation.skipped.filter(({ skipped }) => skipped === 'not-ready');
  const lists = new Set(notReady.flatMap(({ parents = [] }) => parents));
  const withNotReady = AREAS.map((area) => ({ id: idOf('unreached', { area }) })).filter(({ id }) =>
    earlier.probes[id]?.parents?.some((list) => lists.has(list)),
  );
  const withUnknown = observation.probes.flatMap((probe) => {
    const part = isHandshake(probe) && coverage.isUnknown(probeId(probe.ref)) ? partOf(probe) : undefined;
    return part ? { id: idOf('unreached', part), reason: coverage.accepted.get(probeId(probe.ref)) } : [];
  });
  return [...withNotReady, ...withUnknown];
}

/** Whether this is the clock of a part that was never reached, and whose replicas have gone without one answering. */
export function wasNeverReached({ memory }: Coverage, part: Part, id: ProbeId): boolean {
  return id === idOf('unreached', part) && memory[id]?.seen !== true;
}

function idOf(lack: Lack, { area, component }: Part): ProbeId {
  return probeId({ kind: 'group', name: `${lack}:${area === WHOLE_CLUSTER_AREA ? (component ?? area) : area}` });
}

function isHandshake({ ref }: ProbeResult): boolean {
  return ref.kind === 'balancer' || (isReplicaRef(ref) && ref.kind !== 'hidden');
}

/** An endpoint that is a replica of a control-plane component counts for that component. */
function partOf({ ref, configured, area = WHOLE_CLUSTER_AREA }: ProbeResult): Part | undefined {
  if (ref.kind === 'distribution' || (area !== WHOLE_CLUSTER_AREA && !configured)) return { area };
  const isOfApiservers = ref.kind === 'apiserver-addresses' || (ref.kind === 'balancer' && !configured);
  const component = isOfApiservers ? APISERVER : (componentOf(ref) ?? '');
  return CONTROL_PLANE_COMPONENTS.includes(component) ? { area: WHOLE_CLUSTER_AREA, component } : undefined;
}

const LISTS: readonly ProbeResult['ref']['kind'][] = ['list', 'pods', 'apiserver-addresses', 'distribution'];

/** Nothing for what the cluster lacks or hides, or for an opt-in. */
function lackOf(probe: FailedProbe): Lack | undefined {
  const { ref, failure, optIn, grantedBy } = probe;
  if (failure.kind === 'absent' || optIn || grantedBy) return undefined;
  // The kubeconfig's server is the apiservers' balancer. It has a probe of its own only where it may not show them.
  if (isHandshake(probe)) return isReplicaRef(ref) && ref.component === APISERVER ? undefined : 'unreached';
  if (failure.kind !== 'forbidden') return undefined;
  if (LISTS.includes(ref.kind)) return 'unlisted';
  return ref.kind === 'object' && ref.type === 'Service' ? 'unlisted' : undefined;
}

function wordsFor(
  lack: Lack,
  { area, component }: Part,
  probes: NeverSeen['probes'],
): Pick<NeverSeen, 'subject' | 'cause'> {
  const subject = component ?? (area === WHOLE_CLUSTER_AREA ? 'the control plane' : `the area ${area}`);
  const replicas = probes.filter(({ ref }) => isReplicaRef(ref));
  const { cause } = (replicas[0] ?? probes[0]).failure;
  if (lack === 'unlisted') return { subject, cause: `its objects cannot be listed: ${cause}` };
  if (replicas.length < 2) return { subject, cause: `it has never answered: ${cause}` };
  return {
    subject,
    cause: `none of its ${counted(replicas.length, 'replica')} has ever answered; for the first, ${cause}`,
  };
}
