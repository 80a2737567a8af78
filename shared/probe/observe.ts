import { applyAutoCover } from '../discover/auto-cover.ts';
import { isConnected, type ProbeContext, recordProbe } from '../discover/context.ts';
import { isFullReadDue } from '../discover/list-memory.ts';
import { type OpenOptions, withProbeContext } from '../discover/open.ts';
import type { Discoverer } from '../discover/workload.ts';
import { type ClusterSpec, SCHEDULER } from '../model/cluster.ts';
import type { Observation } from '../model/observation.ts';
import type { ObserverMemory } from '../model/observer-memory.ts';
import { isReplicaRef, probeId } from '../model/probe.ts';
import type { RemedyBook } from '../model/remedy.ts';
import { type ProbedArea, probeTrustedArea, probeUntrustedArea } from './area.ts';
import { assemble, fixedFirst } from './assemble.ts';
import { CANARY_PROBE, runCanary } from './canary.ts';
import { withEarlierWorkloads } from './earlier-workloads.ts';
import { handshakeCacheOf } from './handshake-cache.ts';
import { probeKubeconfigServer } from './kubeconfig-server.ts';
import { sawRotation } from './metrics-plan.ts';
import { withKnownNegotiated } from './negotiated.ts';
import { discoverersToRun, type ObservationParts, type ProbePlan } from './plan.ts';
import { memoryAfter } from './remember.ts';
import { vantageOf } from './vantage.ts';

export interface ObserveOptions extends OpenOptions {
  /** Those of the areas that may be on. */
  discoverers: readonly Discoverer[];
  /** The default asks everything. */
  plan?: ProbePlan;
  onFullRead?(): void;
}

export interface Observed {
  observation: Observation;
  remedies: RemedyBook;
  /** To be passed to the next observation of this cluster as `remembered`. */
  memory: ObserverMemory;
  parts: ObservationParts;
  /** The namespaces in which an opt-in turned out to be granted. */
  optIns: ProbeContext['optIns'];
  /** About how the cluster is reached, such as skipped verification. */
  warnings: string[];
}

/** Does all of one check's cluster I/O, and judges nothing. Whatever fails is a value in what it returns. */
export function observe(spec: ClusterSpec, options: ObserveOptions): Promise<Observed> {
  const { plan = { kind: 'full' }, onFullRead } = options;
  const prepare = (context: ProbeContext): void => applyPlan(context, plan, onFullRead);
  return withProbeContext(spec, { ...options, prepare }, async (context) => {
    const parts = await probeParts(context, plan);
    const { observation, remedies } = assemble(context, parts);
    const { remembered, now } = context;
    const { certificates, memory: negotiated } = withKnownNegotiated(
      observation.certificates,
      remembered.negotiated,
      now,
    );
    const handshakes = handshakeCacheOf(parts.handshakes, observation.signers, remembered.handshakes);
    return {
      observation: { ...observation, certificates, vantage: vantageOf(spec) },
      remedies,
      memory: { ...memoryAfter(context), handshakes, negotiated },
      parts,
      optIns: context.optIns,
      warnings: context.access?.warnings ?? [],
    };
  });
}

function applyPlan(context: ProbeContext, plan: ProbePlan, onFullRead?: () => void): void {
  context.occasion = plan.kind;
  context.refresh = plan.kind === 'scheduled' ? plan.refresh : undefined;
  if (plan.kind === 'scheduled' && !isFullReadDue(context, plan.previousCheckAt)) return;
  // Dropped before any read, so that the next check makes up for a full read that fails.
  context.memory.lists = undefined;
  if (plan.kind !== 'confirm') onFullRead?.();
}

async function probeParts(context: ProbeContext, plan: ProbePlan): Promise<ObservationParts> {
  const { spec, probes, memory } = context;
  const first = plan.kind === 'confirm' ? plan.first : undefined;
  if (first) Object.assign(memory, structuredClone(first.memory));
  // The questions pass through admission, so a webhook that hangs can hold them up. The control plane does not wait.
  const covering = applyAutoCover(context, first?.memory.listableAreas);
  const { discoverers } = context;
  const areas = new Map(first?.areas);
  const probeEach = async (some: readonly Discoverer[], probe: typeof probeTrustedArea): Promise<ProbedArea[]> => {
    const probed = await Promise.all(some.map(async (each) => [each.name, await probe(context, plan, each)] as const));
    for (const [name, area] of probed) areas.set(name, area);
    return probed.map(([, area]) => area);
  };

  const trusted = discoverersToRun(plan, discoverers).filter(({ kind }) => kind !== 'untrusted');
  const workloads = (await probeEach(trusted, probeTrustedArea)).flatMap((area) => area.workloads);
  // The requests that an old client certificate makes are counted from the check that sees it replaced.
  if (sawRotation(context)) await Promise.all(workloads.flatMap(({ readInFull }) => readInFull.map((read) => read())));
  const scheduler = fixedFirst(workloads).find(({ component }) => component.name === SCHEDULER);
  const serverOwner = discoverers.find(({ kind }) => kind === 'components');
  const [server, canary] = await Promise.all([
    serverOwner && trusted.length > 0
      ? probeKubeconfigServer(context, serverOwner, workloads, plan.kind !== 'wait')
      : (first?.server ?? {}),
    spec.canary && !first && isConnected(context)
      ? recordProbe(context, CANARY_PROBE, runCanary(context, spec.canary.namespace, scheduler))
      : first?.canary,
  ]);

  // Only now, so that no amount of tenants' objects takes time or memory from the control plane.
  await covering;
  const untrusted = discoverersToRun(plan, context.discoverers).filter(({ kind }) => kind === 'untrusted');
  if (isConnected(context)) await probeEach(withEarlierWorkloads(context, untrusted, areas), probeUntrustedArea);

  if (first) {
    const made = new Set(probes.map(({ ref }) => probeId(ref)));
    const repeated = new Set([...trusted, ...untrusted].map(({ area }) => area));
    for (const probe of first.probes) {
      const { ref, area } = probe;
      // Two areas can ask one pod, each on its own port.
      const isOfOtherArea = isReplicaRef(ref) && area !== undefined && !repeated.has(area);
      if (isOfOtherArea || !made.has(probeId(ref))) probes.push(probe);
    }
  }
  const handshakes = new Map([...areas.values()].flatMap((area) => [...area.handshakes]));
  return { areas, server, canary, probes, memory, handshakes };
}
