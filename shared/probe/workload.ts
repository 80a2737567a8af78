import { isConnected, type ProbeContext } from '../discover/context.ts';
import { metricsRules } from '../discover/permissions.ts';
import type { Discoverer, PlannedCertificate, Workload } from '../discover/workload.ts';
import { isOptional } from '../model/area.ts';
import type { Metrics } from '../model/metrics.ts';
import type { ComponentObservation, ReplicaObservation, ServedChains } from '../model/observation.ts';
import { probeId, replicaKey } from '../model/probe.ts';
import { sampleBalancer } from './balancer.ts';
import { contactReplicas, type Reached } from './contacts.ts';
import { hangUpAll } from './handshakes.ts';
import type { Pacer } from './pacing.ts';
import { samplePublished } from './published.ts';
import { pinnedFingerprints, rememberReplica, rememberVouched, workloadKey } from './remember.ts';
import { type ProbedMetrics, probeHiddenReplica, probeMetrics, readMetrics } from './replica-metrics.ts';
import { servedBy } from './served.ts';
import type { Turns } from './turns.ts';

export interface ProbedCertificate {
  id: string;
  planned: PlannedCertificate;
  served: ServedChains[];
}

export interface ProbedWorkload {
  workload: Workload;
  component: ComponentObservation;
  certificates: ProbedCertificate[];
  /** Reads a replica's metrics again, by its key. */
  rescrape: Map<string, () => Promise<Metrics>>;
  /** For each replica of which only `/metrics/slis` was read, puts its whole metrics in place of those. */
  readInFull: (() => Promise<void>)[];
}

/** How the workloads of one discoverer are asked. Only the areas that `cover` adds take turns. */
export interface AreaPlan {
  pacer: Pacer;
  turns?: Turns;
  /** Counts a handshake for which no time was left, and gives what stands for its answer. */
  leaveUnasked?(): ServedChains['answers'];
}

/** The one pipeline that every workload goes through. */
export async function probeWorkload(
  context: ProbeContext,
  { name, area }: Discoverer,
  workload: Workload,
  plan: AreaPlan,
): Promise<ProbedWorkload> {
  const certificates = workload.certificates.map(
    (planned): ProbedCertificate => ({ id: `${name}/${planned.name}`, planned, served: [] }),
  );
  const asked = certificates.filter(({ planned }) => planned.serverNames.length > 0 && !planned.unasked);
  const probed: ProbedWorkload = {
    workload,
    certificates,
    component: { name: workload.component, area, replicas: [] },
    rescrape: new Map(),
    readInFull: [],
  };
  const { hiddenMetricsPath } = workload;
  const hidden =
    hiddenMetricsPath && isConnected(context) && probeHiddenReplica(context, workload.component, hiddenMetricsPath);

  const seen = await Promise.all(
    contactReplicas(context, probed, asked, plan).map(async (contacting) => {
      const each = await contacting;
      if (!each) return [];
      const [observation, ...served] = await Promise.all([
        each.cutShort && each.reached.failure ? undefined : observeReplica(context, probed, each),
        ...asked.map((certificate) => servedBy(context, workload, plan, each, certificate)),
      ]);
      return [{ ...each, observation, served }];
    }),
  ).then((all) => all.flat());

  for (const [index, certificate] of asked.entries())
    certificate.served = seen.flatMap(({ served }) => served[index] ?? []);
  if (workload.behindKubeconfigServer && isConnected(context) && seen.every(({ reached }) => reached.failure))
    await sampleBalancer(context, asked, seen.length);
  if (seen.every(({ reached, cutShort }) => reached.failure && !cutShort))
    await samplePublished(context, workload, { area, ...plan }, asked);
  if (workload.metrics) rememberVouched(context, certificates);
  const own = seen.flatMap(({ replica, observation }) => (replica.duplicate ? [] : (observation ?? [])));
  probed.component = {
    ...probed.component,
    ...(await workload.signals),
    replicas: hidden ? [...own, await hidden] : own,
  };
  return probed;
}

/** Records the probe of a replica's handshakes, and reads its metrics if it has any. */
async function observeReplica(
  context: ProbeContext,
  probed: ProbedWorkload,
  { replica, reached, cutShort }: Reached,
): Promise<ReplicaObservation> {
  const { workload } = probed;
  const { component, namespace, membership, configured } = workload;
  const { ref, name, node, container, electionOff, listedBy } = replica;
  const transient = membership === 'transient' || undefined;
  const required = reached.value?.results.filter(
    ({ certificate }) => !cutShort && !certificate.optional && !certificate.ownProbe,
  );
  const knownCause = reached.failure?.kind === 'broken' ? replica.ifHandshakeFails : undefined;
  const failure = knownCause ?? reached.failure ?? required?.find(({ outcome }) => outcome.failure)?.outcome.failure;
  // A tenant's port that was declared to be TLS and never was has no certificate to miss.
  const isPlainPort = failure?.code === 'not-tls' && isOptional(probed.component.area);
  context.probes.push({
    ref,
    failure: failure && isPlainPort ? { ...failure, kind: 'absent' } : failure,
    parents: listedBy && [listedBy],
    configured,
    group: configured ? undefined : `${probed.component.area}/${ref.component}`,
    fixed: membership === 'fixed' || undefined,
    // The nodes of other pods are not read, and their updates give no more time.
    node: transient ? undefined : node,
    area: probed.component.area,
    namespace,
    rules: configured
      ? undefined
      : ['certificate-expired', 'certificate-untrusted', ...(workload.metrics ? metricsRules(component) : [])],
  });
  const key = replicaKey(ref);
  const observation: ReplicaObservation = {
    key,
    name,
    node,
    probe: probeId(ref),
    transient,
    container,
    electionOff,
    route: reached.value?.routeName,
  };
  const keep = ({ facts, learned }: Partial<ProbedMetrics>): void => {
    Object.assign(observation, facts);
    const known = transient ? { ...observation, key: workloadKey(workload), node: undefined } : observation;
    rememberReplica(context, known, learned);
  };
  if (reached.value && workload.metrics && !replica.duplicate && isConnected(context)) {
    const request = { replica, reached: reached.value, pinned: pinnedFingerprints(context, probed.certificates) };
    const { readInFull, ...read } = await probeMetrics(context, workload, request);
    keep(read);
    if (readInFull) probed.readInFull.push(() => readInFull().then(keep));
    probed.rescrape.set(key, () => readMetrics(context, { ...request, limit: context.deadline.requestTime }));
  } else {
    hangUpAll(reached.value);
    keep({});
  }
  return observation;
}
