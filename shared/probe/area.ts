import { isConnected, type ProbeContext, recordProbe } from '../discover/context.ts';
import type { Discovered, Discoverer, Workload } from '../discover/workload.ts';
import { readNodes } from '../kube/resources/nodes.ts';
import type { Failure } from '../model/failure.ts';
import { LIMITS } from '../model/limits.ts';
import type { ClusterSignals, Observation } from '../model/observation.ts';
import { API_PROBE, probeId } from '../model/probe.ts';
import type { Remedies } from '../model/remedy.ts';
import { outcomeOf } from '../net/failure.ts';
import { areaPacer, plainPacer } from './pacing.ts';
import { handshakesIn, type SightingLog, turnsFor } from './turns.ts';
import { type AreaPlan, type ProbedWorkload, probeWorkload } from './workload.ts';

export interface ProbedArea {
  workloads: ProbedWorkload[];
  signals?: ClusterSignals;
  remedies?: Remedies;
  nodes: Observation['nodes'];
}

/** How an observation does less than all that its discoverers find. */
export interface Narrowing {
  log: SightingLog;
  /** Leaves out what is not wanted of a workload. */
  trim(workload: Workload): Workload;
  /** What a look of a moment ago found of a workload, if that need not be repeated. */
  reuse(discoverer: Discoverer, workload: Workload): ProbedWorkload | undefined;
}

/** For the control plane and the endpoints. Probes each workload as soon as it is known. */
export async function probeArea(
  context: ProbeContext,
  discoverer: Discoverer,
  narrowing: Narrowing,
): Promise<ProbedArea> {
  const discovered = await discoverer.discover(context);
  const plan = { pacer: plainPacer() };
  const probe = async (found: Workload | Promise<Workload>): Promise<ProbedWorkload> => {
    const workload = withinLimit(context, discoverer, narrowing.trim(await found));
    return narrowing.reuse(discoverer, workload) ?? probeWorkload(context, discoverer, workload, plan);
  };
  const [workloads, signals, nodes] = await Promise.all([
    Promise.all(discovered.workloads.map(probe)),
    discovered.signals,
    discoverer.area === 'control-plane' && !discoverer.onlyBundles ? probeNodes(context, discovered) : {},
  ]);
  return { workloads, signals, nodes, remedies: discovered.remedies };
}

/** Tenants' objects are untrusted input. If one trips a discoverer, its area is unknown and the check goes on. */
export async function probeOptionalArea(
  context: ProbeContext,
  discoverer: Discoverer,
  { log, trim }: Narrowing,
): Promise<ProbedArea> {
  const { name, area } = discoverer;
  const ref = { kind: 'list', type: 'Workload', name, label: `the area ${area}` } as const;
  const probe = probeId(ref);
  let unfinished: Failure | undefined;

  const probeAll = async (): Promise<ProbedArea> => {
    const discovered = await discoverer.discover(context);
    const found = (await Promise.all(discovered.workloads)).map((each) => withinLimit(context, discoverer, trim(each)));
    let left = 0;
    const plan: AreaPlan = {
      pacer: areaPacer(context),
      turns: turnsFor(context, log, discoverer, found),
      leaveUnasked() {
        left++;
        return { probe, failure: NOT_YET };
      },
    };
    const [workloads, signals] = await Promise.all([
      Promise.all(found.map((workload) => probeWorkload(context, discoverer, workload, plan))),
      discovered.signals,
    ]);
    const all = handshakesIn(found);
    const cause = `only ${Math.max(0, all - left)} of its ${all} served certificates were seen before the time ran out`;
    if (left > 0) unfinished = { ...NOT_YET, cause };
    for (const certificate of workloads.flatMap(({ certificates }) => certificates))
      certificate.planned = { ...certificate.planned, dependsOn: [...certificate.planned.dependsOn, probe] };
    return { workloads, signals, nodes: {}, remedies: discovered.remedies };
  };

  const { value, failure } = await outcomeOf(probeAll());
  context.probes.push({ ref, area, parents: [API_PROBE], failure: failure ?? unfinished });
  return value ?? { workloads: [], nodes: {} };
}

/** What each replica serves for each certificate is kept in memory, which all the clusters of a process share. */
function withinLimit({ probes }: ProbeContext, { area }: Discoverer, workload: Workload): Workload {
  const { component, namespace, replicas } = workload;
  const served = handshakesIn([workload]);
  if (served <= LIMITS.servedByWorkload || replicas.length < 2) return workload;
  const checked = Math.max(1, Math.floor((replicas.length * LIMITS.servedByWorkload) / served));
  const cause = `its ${replicas.length} replicas serve ${served} certificates in all, more than the limit of ${LIMITS.servedByWorkload}, so only ${checked} are checked`;
  const ref = {
    kind: 'gap',
    name: `served-limit/${area}/${component}`,
    label: `all replicas of ${component}`,
  } as const;
  probes.push({ ref, area, namespace, failure: { kind: 'broken', cause } });
  return { ...workload, replicas: replicas.slice(0, checked) };
}

const NOT_YET: Failure = { kind: 'broken', code: 'area-unfinished', cause: 'the time ran out before it was asked' };

/** The nodes of the replicas, and of those that have left their list, since such a node may be rebooting. */
async function probeNodes(context: ProbeContext, { workloads }: Discovered): Promise<Observation['nodes']> {
  const replicas = (await Promise.all(workloads)).flatMap((workload) => workload.replicas);
  const names = new Set([...replicas, ...Object.values(context.remembered.replicas)].flatMap(({ node }) => node ?? []));
  if (names.size === 0 || !isConnected(context)) return {};
  const reading = readNodes(context.cluster, [...names], context.profile.nodeUpdateAnnotation);
  return (await recordProbe(context, { ref: { kind: 'nodes' } }, reading)).value ?? {};
}
