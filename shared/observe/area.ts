import { isConnected, type ProbeContext, recordProbe } from '../discover/context.ts';
import type { Discovered, Discoverer } from '../discover/workload.ts';
import { readNodes } from '../kube/resources/nodes.ts';
import { isOptional } from '../model/area.ts';
import type { ClusterSignals, Observation } from '../model/observation.ts';
import type { Remedies } from '../model/remedy.ts';
import { areaPacer, UNPACED } from './pacing.ts';
import { type ProbedWorkload, probeWorkload } from './workload.ts';

export interface ProbedArea {
  workloads: ProbedWorkload[];
  signals?: ClusterSignals;
  remedies?: Remedies;
  nodes: Observation['nodes'];
}

/** Tenants' objects are untrusted input. If one trips a discoverer, its area is unknown and the check goes on. */
export async function probeOptionalArea(context: ProbeContext, discoverer: Discoverer): Promise<ProbedArea> {
  const { name, area } = discoverer;
  const ref = { kind: 'list', type: 'Workload', name, label: `the area ${area}` } as const;
  const { value, probe } = await recordProbe(context, { ref, area }, probeArea(context, discoverer));
  for (const certificate of value?.workloads.flatMap(({ certificates }) => certificates) ?? [])
    certificate.planned = { ...certificate.planned, dependsOn: [...certificate.planned.dependsOn, probe] };
  return value ?? { workloads: [], nodes: {} };
}

/** Probes each of a discoverer's workloads as soon as it is known. */
export async function probeArea(context: ProbeContext, discoverer: Discoverer): Promise<ProbedArea> {
  const discovered = await discoverer.discover(context);
  const pacer = isOptional(discoverer.area) ? areaPacer(context.deadline.connectTime) : UNPACED;
  const [workloads, signals, nodes] = await Promise.all([
    Promise.all(
      discovered.workloads.map(async (workload) => probeWorkload(context, discoverer, await workload, pacer)),
    ),
    discovered.signals,
    discoverer.area === 'control-plane' ? probeNodes(context, discovered) : {},
  ]);
  return { workloads, signals, nodes, remedies: discovered.remedies };
}

/** The nodes of the replicas, and of those that have left their list, since such a node may be rebooting. */
async function probeNodes(context: ProbeContext, { workloads }: Discovered): Promise<Observation['nodes']> {
  const replicas = (await Promise.all(workloads)).flatMap((workload) => workload.replicas);
  const names = new Set([...replicas, ...Object.values(context.remembered.replicas)].flatMap(({ node }) => node ?? []));
  if (names.size === 0 || !isConnected(context)) return {};
  const reading = readNodes(context.cluster, [...names], context.profile.nodeUpdateAnnotation);
  return (await recordProbe(context, { ref: { kind: 'nodes' } }, reading)).value ?? {};
}
