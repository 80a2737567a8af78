import { isConnected, type ProbeContext, recordProbe } from '../discover/context.ts';
import type { Discovered, Discoverer, Workload } from '../discover/workload.ts';
import { readNodes } from '../kube/resources/nodes.ts';
import type { Failure } from '../model/failure.ts';
import type { ClusterSignals, Observation } from '../model/observation.ts';
import { API_PROBE, probeId } from '../model/probe.ts';
import type { Remedies } from '../model/remedy.ts';
import { outcomeOf } from '../net/failure.ts';
import type { CachedHandshake } from './handshake-cache.ts';
import { areaPacer, plainPacer } from './pacing.ts';
import { type ProbePlan, plannedPartOf, reusableWorkload } from './plan.ts';
import { areaSchedule, handshakesIn } from './schedule.ts';
import { withinLimit } from './served-limit.ts';
import { recordReplicaProbes } from './shared-replicas.ts';
import { countUnasked } from './unasked.ts';
import { type ProbedWorkload, probeWorkload } from './workload.ts';

export interface ProbedArea {
  workloads: ProbedWorkload[];
  signals?: ClusterSignals;
  /** The part of `signals` that comes from counters. */
  counted?: ClusterSignals;
  remedies?: Remedies;
  nodes: Observation['nodes'];
  handshakes: ReadonlyMap<string, CachedHandshake>;
}

/** Asks every replica, and probes each workload as soon as it is known. */
export async function probeTrustedArea(
  context: ProbeContext,
  plan: ProbePlan,
  discoverer: Discoverer,
): Promise<ProbedArea> {
  const discovered = await discoverer.discover(context);
  const run = { plan, discoverer, pacer: plainPacer() };
  const probe = async (found: Workload | Promise<Workload>): Promise<ProbedWorkload> => {
    const workload = withinLimit(context, discoverer, plannedPartOf(plan, await found));
    return reusableWorkload(plan, discoverer, workload) ?? probeWorkload(context, run, workload);
  };
  const [workloads, signals, nodes] = await Promise.all([
    Promise.all(discovered.workloads.map(probe)),
    discovered.signals,
    discoverer.kind === 'components' ? probeNodes(context, discovered) : {},
  ]);
  recordReplicaProbes(context, workloads);
  return { workloads, signals, nodes, remedies: discovered.remedies, handshakes: new Map() };
}

/** Asks the replicas that are due. If a tenant's object trips the discoverer, its area is unknown and the check goes on. */
export async function probeUntrustedArea(
  context: ProbeContext,
  plan: ProbePlan,
  discoverer: Discoverer,
): Promise<ProbedArea> {
  const { name, area } = discoverer;
  const ref = { kind: 'list', type: 'Workload', name, label: `the area ${area}` } as const;
  let unfinished: Failure | undefined;

  const probeAll = async (): Promise<ProbedArea> => {
    const discovered = await discoverer.discover(context);
    const found = (await Promise.all(discovered.workloads)).map((each) =>
      withinLimit(context, discoverer, plannedPartOf(plan, each)),
    );
    const schedule = areaSchedule(context, plan, discoverer, found);
    const run = { plan, discoverer, pacer: areaPacer(context), schedule };
    const probing = Promise.all(found.map((workload) => probeWorkload(context, run, workload)));
    const [workloads, read, counted] = await Promise.all([
      probing,
      discovered.signals,
      countersFor(plan, discoverer, discovered, probing),
    ]);
    const signals = { ...read, ...counted };
    recordReplicaProbes(context, workloads);
    const certificates = workloads.flatMap((each) => each.certificates);
    const [all, unasked] = [handshakesIn(found), countUnasked(certificates)];
    const cause = `only ${Math.max(0, all - unasked)} of its ${all} served certificates were seen before the time ran out`;
    if (unasked > 0) unfinished = { kind: 'broken', code: 'area-unfinished', cause };
    for (const certificate of certificates)
      certificate.planned = { ...certificate.planned, dependsOn: [...certificate.planned.dependsOn, probeId(ref)] };
    return { workloads, signals, counted, nodes: {}, remedies: discovered.remedies, handshakes: schedule.handshakes };
  };

  const { value, failure } = await outcomeOf(probeAll());
  context.probes.push({ ref, area, parents: [API_PROBE], failure: failure ?? unfinished });
  return value ?? { workloads: [], nodes: {}, handshakes: new Map() };
}

/** A second look keeps the first one's, since it may reach another process, whose counters refute nothing. */
async function countersFor(
  plan: ProbePlan,
  { name }: Discoverer,
  { readCounters }: Discovered,
  probing: Promise<ProbedWorkload[]>,
): Promise<ClusterSignals | undefined> {
  if (plan.kind === 'confirm') return plan.first.areas.get(name)?.counted;
  if (plan.kind === 'wait') return undefined;
  const isSeen = ({ certificates }: ProbedWorkload): boolean =>
    certificates.every(({ served }) => served.length > 0 && served.every(({ answers }) => answers.value));
  return readCounters?.(probing.then((all) => new Set(all.filter(isSeen).map(({ workload }) => workload.component))));
}

/** The nodes of the replicas, and of those that have left their list, since such a node may be rebooting. */
async function probeNodes(context: ProbeContext, { workloads }: Discovered): Promise<Observation['nodes']> {
  const replicas = (await Promise.all(workloads)).flatMap((workload) => workload.replicas);
  const names = new Set([...replicas, ...Object.values(context.remembered.replicas)].flatMap(({ node }) => node ?? []));
  if (names.size === 0 || !isConnected(context)) return {};
  const reading = readNodes(context.cluster, [...names], context.profile.nodeUpdateAnnotation);
  return (await recordProbe(context, { ref: { kind: 'nodes' } }, reading)).value ?? {};
}
