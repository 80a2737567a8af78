import type { ProbeContext } from '../discover/context.ts';
import type { Discoverer, Workload } from '../discover/workload.ts';
import { type Area, isOptional } from '../model/area.ts';
import type { Focus, Grounds } from '../model/focus.ts';
import type { Observation } from '../model/observation.ts';
import type { ObserverMemory } from '../model/observer-memory.ts';
import { type ProbeResult, probeId } from '../model/probe.ts';
import type { ProbedArea } from './area.ts';
import type { ProbedServer } from './kubeconfig-server.ts';
import type { Sighting } from './sightings.ts';
import { isInFocus } from './turns.ts';
import type { ProbedWorkload } from './workload.ts';

/** The parts of an observation, from which a second look takes what it does not repeat. */
export interface Look {
  /** By the name of their discoverer. */
  areas: ReadonlyMap<string, ProbedArea>;
  server: ProbedServer;
  canary: Observation['canary'];
  probes: readonly ProbeResult[];
  memory: ObserverMemory;
  sightings: ReadonlyMap<string, Sighting>;
}

export interface SecondLook {
  first: Look;
  /** Of the findings that are about to fire. */
  grounds: Grounds;
  doubted: ReadonlySet<Sighting>;
}

/** The answers of earlier checks that the judge, having seen the rest, now wants to have fresh. */
export function doubtedIn({ sightings }: Look, focus: Focus | undefined): Set<Sighting> {
  return new Set([...sightings.values()].filter((each) => each.recalled && focus && isInFocus(focus, each)));
}

/** An endpoint can add replicas to a component of the control plane, so those two are repeated together. */
export function repeatsArea({ grounds, doubted }: SecondLook, area: Area): boolean {
  const areas = [...grounds.areas, ...[...doubted].map((each) => each.area)];
  return isOptional(area) ? areas.includes(area) : !areas.every(isOptional);
}

export function settledSightings({ first, grounds, doubted }: SecondLook): Map<string, Sighting> {
  return new Map([...first.sightings].filter(([, each]) => !doubted.has(each) && !isInFocus(grounds, each)));
}

export function settledWorkload(
  { first, grounds: { components, probes } }: SecondLook,
  { name }: Discoverer,
  { component, replicas, certificates }: Workload,
): ProbedWorkload | undefined {
  const refs = replicas.flatMap(({ ref }) => [ref, { kind: 'metrics', replica: ref } as const]);
  if (components.has(component) || refs.some((ref) => probes.has(probeId(ref)))) return undefined;
  const before = first.areas
    .get(name)
    ?.workloads.find(
      ({ workload }) => workload.component === component && workload.certificates[0]?.name === certificates[0]?.name,
    );
  return before && { ...before, readInFull: [] };
}

/** Adds the first look's probes that the second did not make. */
export function completeProbes({ first }: SecondLook, { probes }: ProbeContext): void {
  const made = new Set(probes.map(({ ref }) => probeId(ref)));
  for (const probe of first.probes) if (!made.has(probeId(probe.ref))) probes.push(probe);
}
