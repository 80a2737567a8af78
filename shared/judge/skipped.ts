import type { Memory, ProbeMemory } from '../model/memory.ts';
import { type OptOut, type ProbeId, type ProbeResult, probeId, type SkipReason } from '../model/probe.ts';
import { MINUTE } from '../model/time.ts';
import type { CheckContext } from './context.ts';
import type { Coverage } from './coverage.ts';
import { locationsIn, staleLocationsIn } from './track/rotations.ts';

/** How long a workload may have no pod at all before it counts as scaled to zero, and not as being recreated. */
const RECREATE_TIME = 15 * MINUTE;

export interface SkippedTracking {
  /**
   * Also calls a faulty replica unknown while it, or the pod that replaces it, is not ready or has not been seen.
   * That changes no status.
   */
  coverage: Coverage;
  /** What was taken out of the check, with the faulty pods that such pods replaced. */
  optOuts: ReadonlyMap<ProbeId, OptOut>;
}

interface SkippedPod {
  id: ProbeId;
  reason: SkipReason;
  memory: ProbeMemory;
}

/** Keeps what was not asked from passing for a repair. */
export function trackSkipped(context: CheckContext, coverage: Coverage): SkippedTracking {
  const { earlier, observation, now } = context;
  const faulty = faultyProbes(earlier);
  const needed = new Set([...faulty, ...probesAhead(earlier)]);
  const memory = { ...coverage.memory };
  const made = new Set<ProbeId>();
  const withReadyPods = new Set<string>();
  const withUnseenPods = new Set<string>();
  for (const { ref } of observation.probes) {
    const id = probeId(ref);
    made.add(id);
    if (ref.kind !== 'in-pod') continue;
    withReadyPods.add(ref.component);
    if (coverage.isUnknown(id) && !memory[id]?.seen) withUnseenPods.add(ref.component);
    if (memory[id]) memory[id] = { ...memory[id], component: ref.component };
  }

  const held = new Set<ProbeId>();
  const optOuts = new Map<ProbeId, OptOut>();
  const standFor = (id: ProbeId, reason: SkipReason, known: ProbeMemory): void => {
    if (reason !== 'not-ready') return void optOuts.set(id, reason);
    held.add(id);
    memory[id] = known;
  };

  /** By component, those that had no fault. */
  const skippedPods = new Map<string, SkippedPod[]>();
  for (const probe of observation.skipped) {
    const { ref, skipped: reason = 'not-ready' } = probe;
    const id = probeId(ref);
    if (made.has(id)) continue;
    made.add(id);
    const known = memoryOf(probe, earlier.probes[id]);
    if (needed.has(id) || reason !== 'not-ready') standFor(id, reason, known);
    if (faulty.has(id) || ref.kind !== 'in-pod') continue;
    const pod = { id, reason, memory: known };
    if (!skippedPods.get(ref.component)?.push(pod)) skippedPods.set(ref.component, [pod]);
  }

  const mayBeReplacement = ({ id }: SkippedPod): boolean => {
    const known = earlier.probes[id];
    if (!known) return true;
    const wasAskedAndNeverAnswered = !known.skipped && !known.seen;
    return wasAskedAndNeverAnswered;
  };
  const replacements = new Set<ProbeId>();
  const replacementsIn = new Map<string, SkippedPod[]>();
  for (const [component, pods] of skippedPods)
    replacementsIn.set(component, withReadyPods.has(component) ? pods.filter(mayBeReplacement) : pods);
  for (const id of needed) {
    const { component, parents = [], seen = false, absentSince = now } = earlier.probes[id] ?? {};
    const hasLeftItsList = !made.has(id) && !coverage.isUnknown(id) && parents.every((parent) => memory[parent]);
    if (component === undefined || !hasLeftItsList) continue;
    const known: ProbeMemory = { kind: 'in-pod', seen, parents, component };
    const pods = replacementsIn.get(component) ?? [];
    const replacement = pods.find(({ reason }) => reason === 'not-ready') ?? pods[0];
    if (withUnseenPods.has(component)) standFor(id, 'not-ready', known);
    else if (replacement) standFor(id, replacement.reason, known);
    else if (!withReadyPods.has(component) && now - absentSince < RECREATE_TIME)
      standFor(id, 'not-ready', { ...known, absentSince });
    if (held.has(id)) for (const pod of pods) replacements.add(pod.id);
  }

  // A pod that is remembered here was there beside the faulty one, and so is never taken for its replacement.
  for (const pod of [...skippedPods.values()].flat()) if (!replacements.has(pod.id)) memory[pod.id] = pod.memory;
  const isUnknown = (id: ProbeId): boolean => (held.has(id) && faulty.has(id)) || coverage.isUnknown(id);
  const awaited = new Set([...held].filter((id) => !isUnknown(id)));
  return { coverage: { ...coverage, memory, isUnknown, awaited }, optOuts };
}

function memoryOf({ ref, parents, skipped }: ProbeResult, before: ProbeMemory | undefined): ProbeMemory {
  const component = ref.kind === 'in-pod' ? ref.component : undefined;
  return { kind: ref.kind, seen: before?.seen ?? false, parents, component, skipped };
}

/** With no source, the replicas that have the current certificate are all that shows the others to be stale. */
function probesAhead({ certificates }: Memory): ProbeId[] {
  return Object.values(certificates)
    .filter((entry) => entry.source === undefined && staleLocationsIn(entry).length > 0)
    .flatMap((entry) =>
      locationsIn(entry).filter(({ held }) => held.some(({ sha256 }) => sha256 === entry.current?.sha256)),
    )
    .map(({ probe }) => probe);
}

/** What open findings rest on, and the replicas that were stale. `wait` has only the latter. */
function faultyProbes({ findings, certificates }: Memory): Set<ProbeId> {
  const ofFindings = Object.values(findings).flatMap(({ finding, dependsOn }) =>
    finding.rule === 'not-observable' ? [] : dependsOn,
  );
  const stale = Object.values(certificates)
    .flatMap(staleLocationsIn)
    .map(({ probe }) => probe);
  return new Set([...ofFindings, ...stale]);
}
