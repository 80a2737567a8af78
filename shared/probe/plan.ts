import type { Discoverer, PlannedCertificate, Workload } from '../discover/workload.ts';
import type { Chain } from '../model/certificate.ts';
import { declaredSource } from '../model/entry.ts';
import type { FindingDependencies } from '../model/finding-dependencies.ts';
import { groupBy } from '../model/group.ts';
import type { Observation } from '../model/observation.ts';
import type { ObserverMemory } from '../model/observer-memory.ts';
import { type ProbeId, type ProbeResult, probeId } from '../model/probe.ts';
import type { Instant } from '../model/time.ts';
import type { ProbedArea } from './area.ts';
import { type CachedHandshake, isAmong } from './handshake-cache.ts';
import type { ProbedServer } from './kubeconfig-server.ts';
import type { ProbedWorkload } from './workload.ts';

/** What one observation asks. */
export type ProbePlan = { kind: 'full' } | ScheduledPlan | ConfirmationPlan | WaitPlan | GatePlan;

/** A poll of `ca`. It asks all that a full check does, and over several polls for every short-lived leaf. */
export interface GatePlan {
  kind: 'gate';
  /** By holder, what its polls have seen so far. Each poll adds to it. */
  leaves: Map<ProbeId, { askedAt: Instant; chain: Chain | undefined }>;
}

/** A check that follows another. It reuses the cached handshakes that are not due, and reads few metrics. */
export interface ScheduledPlan {
  kind: 'scheduled';
  previousCheckAt: Instant;
  /** These are made even if they are not due. */
  refresh: ReadonlySet<ProbeId>;
  /** A replaced client certificate may still be in use, which only the apiservers' whole metrics show. */
  needsClientExpiry: boolean;
}

/** The second look of a check. It repeats a part of the first, and takes the rest from it. */
export interface ConfirmationPlan extends FindingDependencies {
  kind: 'confirm';
  first: ObservationParts;
  reusable: ReadonlyMap<string, CachedHandshake>;
}

/** A poll of `wait`, which reads no metrics and no trust bundles. */
export interface WaitPlan {
  kind: 'wait';
  /** Names of certificates or of their Secrets. The others are discovered, and no replica is asked for them. */
  certificates: readonly string[] | 'all';
  discoverers: ReadonlySet<string> | 'all';
}

/** An observation before it is assembled for the judge. */
export interface ObservationParts {
  /** By the name of their discoverer. */
  areas: ReadonlyMap<string, ProbedArea>;
  server: ProbedServer;
  canary: Observation['canary'];
  probes: readonly ProbeResult[];
  memory: ObserverMemory;
  handshakes: ReadonlyMap<string, CachedHandshake>;
}

/**
 * Repeats what the findings that are about to fire depend on, and the cached handshakes that the first verdict wants
 * refreshed. Gives nothing if there is neither.
 */
export function confirmationPlan(
  first: ObservationParts,
  { areas, components, probes }: FindingDependencies,
  refresh: ReadonlySet<ProbeId>,
): ConfirmationPlan | undefined {
  const reusable = new Map<string, CachedHandshake>();
  const repeated = new Set(areas);
  for (const [key, handshake] of first.handshakes) {
    const needsRefresh = isAmong(probes, handshake) || (handshake.fromEarlierCheck && isAmong(refresh, handshake));
    if (needsRefresh) repeated.add(handshake.area);
    else reusable.set(key, handshake);
  }
  return repeated.size > 0 ? { kind: 'confirm', first, areas: repeated, components, probes, reusable } : undefined;
}

/** Gives the test of whether a finding depends on a handshake that an earlier check made. */
export function earlierAnswersTest({ handshakes }: ObservationParts): (finding: FindingDependencies) => boolean {
  const earlier = [...handshakes.values()].filter(({ fromEarlierCheck }) => fromEarlierCheck);
  const byProbe = groupBy(earlier, ({ probes }) => probes.at(-1));
  return ({ probes }) => [...probes].some((probe) => byProbe.get(probe)?.some((each) => isAmong(probes, each)));
}

export function discoverersToRun(plan: ProbePlan, all: readonly Discoverer[]): readonly Discoverer[] {
  if (plan.kind === 'confirm') {
    const concerned = all.filter(({ area }) => plan.areas.has(area));
    // Two trusted discoverers can find replicas of one component, so they are repeated together.
    const repeatsTrusted = concerned.some(({ kind }) => kind !== 'untrusted');
    return all.filter((each) => (each.kind === 'untrusted' ? concerned.includes(each) : repeatsTrusted));
  }
  if (plan.kind !== 'wait') return all;
  const { discoverers } = plan;
  return all.filter(({ name, onlyBundles }) => !onlyBundles && (discoverers === 'all' || discoverers.has(name)));
}

export function hasName(planned: PlannedCertificate, wanted: string): boolean {
  const source = declaredSource(planned);
  return [planned.name, source?.location, source?.name].includes(wanted);
}

/** The part of a workload that the plan asks for. */
export function plannedPartOf(plan: ProbePlan, workload: Workload): Workload {
  if (plan.kind !== 'wait') return workload;
  const { certificates: names } = plan;
  const certificates = workload.certificates.map((each) =>
    names === 'all' || names.some((name) => hasName(each, name)) ? each : { ...each, unasked: true },
  );
  const isWanted = certificates.some(({ unasked }) => !unasked);
  const servers = isWanted ? {} : { replicas: [], published: undefined, behindKubeconfigServer: false };
  return { ...workload, ...servers, certificates, metrics: undefined, hiddenMetricsPath: undefined };
}

/** What the first look found of a workload, if no finding that is being confirmed depends on it. */
export function reusableWorkload(
  plan: ProbePlan,
  { name }: Discoverer,
  { component, replicas, certificates }: Workload,
): ProbedWorkload | undefined {
  if (plan.kind !== 'confirm' || plan.components.has(component)) return undefined;
  const refs = replicas.flatMap(({ ref }) => [ref, { kind: 'metrics', replica: ref } as const]);
  if (refs.some((ref) => plan.probes.has(probeId(ref)))) return undefined;
  const before = plan.first.areas
    .get(name)
    ?.workloads.find(
      ({ workload }) => workload.component === component && workload.certificates[0]?.name === certificates[0]?.name,
    );
  return before && { ...before, readInFull: [], replicaProbes: [] };
}
