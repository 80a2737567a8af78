import { discoverersFor } from '../areas/index.ts';
import { isConnected, type ProbeContext } from '../discover/context.ts';
import { type OpenOptions, withProbeContext } from '../discover/open.ts';
import type { Discoverer } from '../discover/workload.ts';
import { isOptional } from '../model/area.ts';
import { type ClusterSpec, SCHEDULER } from '../model/cluster.ts';
import type { Observation } from '../model/observation.ts';
import type { ObserverMemory } from '../model/observer-memory.ts';
import type { RemedyBook } from '../model/remedy.ts';
import { type Narrowing, type ProbedArea, probeArea, probeOptionalArea } from './area.ts';
import { assemble, fixedFirst } from './assemble.ts';
import { runCanary } from './canary.ts';
import { probeKubeconfigServer } from './kubeconfig-server.ts';
import { sawRotation } from './metrics-plan.ts';
import { memoryAfter } from './remember.ts';
import { isInScope, type Scope, trimmedTo } from './scope.ts';
import {
  completeProbes,
  type Look,
  repeatsArea,
  type SecondLook,
  settledSightings,
  settledWorkload,
} from './second-look.ts';
import { keptSightings } from './sightings.ts';

export interface ObserveOptions extends OpenOptions {
  scope?: Scope;
  /** Repeats a part of an observation of a moment ago, and takes the rest from it. */
  again?: SecondLook;
}

export interface Observed {
  observation: Observation;
  remedies: RemedyBook;
  /** To be passed to the next observation of this cluster as `remembered`. */
  memory: ObserverMemory;
  look: Look;
  /** The namespaces in which an opt-in turned out to be granted. */
  optIns: ProbeContext['optIns'];
  /** About how the cluster is reached, such as skipped verification. */
  warnings: string[];
}

/** Does all of one check's cluster I/O, and judges nothing. Whatever fails is a value in what it returns. */
export function observe(spec: ClusterSpec, options: ObserveOptions): Promise<Observed> {
  return withProbeContext(spec, options, async (context) => {
    const look = await takeLook(context, options);
    const { observation, remedies } = assemble(context, look);
    return {
      observation,
      remedies,
      memory: { ...memoryAfter(context), sightings: keptSightings(look.sightings, observation.signers) },
      look,
      optIns: context.optIns,
      warnings: context.access?.warnings ?? [],
    };
  });
}

async function takeLook(context: ProbeContext, { scope, again }: ObserveOptions): Promise<Look> {
  const { spec } = context;
  if (again) Object.assign(context.memory, structuredClone(again.first.memory));
  const settled = again && settledSightings(again);
  const narrowing: Narrowing = {
    log: { sightings: new Map(settled), settled },
    trim: (workload) => (scope ? trimmedTo(scope, workload) : workload),
    reuse: (discoverer, workload) => again && settledWorkload(again, discoverer, workload),
  };
  const fromFirst = ({ name, area }: Discoverer): ProbedArea | undefined =>
    again && !repeatsArea(again, area) ? again.first.areas.get(name) : undefined;
  const probeEach = (discoverers: readonly Discoverer[], probe: typeof probeArea): Promise<[string, ProbedArea][]> =>
    Promise.all(
      discoverers.map(async (each) => [each.name, fromFirst(each) ?? (await probe(context, each, narrowing))]),
    );
  const discoverers = discoverersFor(spec).filter((each) => !scope || isInScope(scope, each));

  const own = discoverers.filter(({ area }) => !isOptional(area));
  const areas = await probeEach(own, probeArea);
  const workloads = areas.flatMap(([, area]) => area.workloads);
  const kept = again && !repeatsArea(again, 'control-plane') ? again.first.server : undefined;
  // The requests that an old client certificate makes are counted from the check that sees it replaced.
  if (!kept && sawRotation(context))
    await Promise.all(workloads.flatMap(({ readInFull }) => readInFull.map((read) => read())));
  const scheduler = fixedFirst(workloads).find(({ component }) => component.name === SCHEDULER);
  const [server, canary] = await Promise.all([
    kept ?? (own.length > 0 ? probeKubeconfigServer(context, workloads, scope === undefined) : {}),
    spec.canary && !again && isConnected(context)
      ? runCanary(context, spec.canary.namespace, scheduler)
      : again?.first.canary,
  ]);

  // Only now, so that no amount of tenants' objects takes time or memory from the control plane.
  const optional = discoverers.filter(({ area }) => isConnected(context) && isOptional(area));
  areas.push(...(await probeEach(optional, probeOptionalArea)));
  if (again) completeProbes(again, context);
  const { probes, memory } = context;
  return { areas: new Map(areas), server, canary, probes, memory, sightings: narrowing.log.sightings };
}
