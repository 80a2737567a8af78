import { isConnected, type ProbeContext } from '../discover/context.ts';
import { type Discoverer, type PlannedCertificate, type Workload, workloadKey } from '../discover/workload.ts';
import { isInferredFrom } from '../model/entry.ts';
import type { IssuedLeaves } from '../model/issued-leaves.ts';
import type { Metrics } from '../model/metrics.ts';
import type { ComponentObservation, ReplicaObservation, ServedChains } from '../model/observation.ts';
import { type ProbeResult, probeId } from '../model/probe.ts';
import { sampleBalancer } from './balancer.ts';
import { contactReplicas, isExpected, type Reached } from './contacts.ts';
import { hangUpAll } from './handshakes.ts';
import { sampleIssuedLeaves } from './issued-leaves.ts';
import type { Pacer } from './pacing.ts';
import type { ProbePlan } from './plan.ts';
import { samplePublished } from './published.ts';
import { pinnedFingerprints, rememberReplica, rememberStoredFingerprints } from './remember.ts';
import { type ProbedMetrics, probeHiddenReplica, probeMetrics } from './replica-metrics.ts';
import { type AreaSchedule, isAsked } from './schedule.ts';
import { readMetrics } from './scrape.ts';
import { followServedSource, servedBy } from './served.ts';
import { OUT_OF_TIME } from './unasked.ts';

export interface ProbedCertificate {
  id: string;
  planned: PlannedCertificate;
  served: ServedChains[];
  issued?: IssuedLeaves;
}

export interface ProbedWorkload {
  workload: Workload;
  component: ComponentObservation;
  certificates: ProbedCertificate[];
  /** Those of its replicas' handshakes. They are recorded once all the workloads of its area have been probed. */
  replicaProbes: ProbeResult[];
  /** Reads a replica's metrics again, by its key. */
  rescrape: Map<string, () => Promise<Metrics>>;
  /** For each replica of which only `/metrics/slis` was read, puts its whole metrics in place of those. */
  readInFull: (() => Promise<void>)[];
}

/** How one observation asks the workloads of one discoverer. */
export interface AreaRun {
  plan: ProbePlan;
  discoverer: Discoverer;
  pacer: Pacer;
  /** Absent for a trusted discoverer, whose replicas are all asked. */
  schedule?: AreaSchedule;
}

/** The one pipeline that every workload goes through. */
export async function probeWorkload(context: ProbeContext, run: AreaRun, workload: Workload): Promise<ProbedWorkload> {
  const { name, area } = run.discoverer;
  const certificates = workload.certificates.map(
    (planned): ProbedCertificate => ({ id: `${name}/${planned.name}`, planned, served: [] }),
  );
  const asked = certificates.filter(({ planned }) => isAsked(planned));
  const probed: ProbedWorkload = {
    workload,
    certificates,
    component: { name: workload.component, area, replicas: [] },
    replicaProbes: [],
    rescrape: new Map(),
    readInFull: [],
  };
  const { hiddenMetricsPath } = workload;
  const hidden =
    hiddenMetricsPath && isConnected(context) && probeHiddenReplica(context, workload.component, hiddenMetricsPath);

  const seen = await Promise.all(
    contactReplicas(context, run, probed, asked).map(async (contacting) => {
      const each = await contacting;
      if (!each) return [];
      const [observation, ...served] = await Promise.all([
        observeReplica(context, run, probed, each),
        ...each.asked.map((certificate) => servedBy(context, workload, run, each, certificate)),
      ]);
      return [{ ...each, observation, served }];
    }),
  ).then((all) => all.flat());

  for (const each of seen)
    for (const [index, served] of each.served.entries()) if (served) each.asked[index]?.served.push(served);
  if (workload.behindKubeconfigServer && isConnected(context) && seen.every(({ reached }) => reached.failure))
    await sampleBalancer(context, asked, seen.length);
  if (seen.every(({ reached }) => reached.failure)) await samplePublished(context, workload, run, asked);
  await Promise.all(asked.map(followServedSource));
  const [signerRoute] = seen.flatMap(({ reached }) => reached.value?.routeName ?? []);
  for (const each of certificates.filter(({ planned }) => planned.issues))
    each.issued = await sampleIssuedLeaves(context, run, { workload, certificate: each, signerRoute });
  if (workload.metrics) rememberStoredFingerprints(context, certificates);
  const own = seen.flatMap(({ replica, observation }) => (replica.duplicate ? [] : (observation ?? [])));
  probed.component = {
    ...probed.component,
    ...(await workload.signals),
    replicas: hidden ? [...own, await hidden] : own,
  };
  return probed;
}

/** Keeps the probe of a replica's handshakes, and reads its metrics if it has any. */
async function observeReplica(
  context: ProbeContext,
  { plan, discoverer }: AreaRun,
  probed: ProbedWorkload,
  { replica, server: { key, probe }, reached, cutShort }: Reached,
): Promise<ReplicaObservation | undefined> {
  if (cutShort && reached.failure) return void probed.replicaProbes.push({ ...probe, failure: OUT_OF_TIME });
  const { workload } = probed;
  const { ref, name, node, container, electionOff } = replica;
  const transient = workload.membership === 'transient' || undefined;
  const required = reached.value?.results.filter(
    ({ certificate }) => !cutShort && !isInferredFrom(certificate, 'name') && !certificate.ownProbe,
  );
  const knownCause = reached.failure?.kind === 'broken' ? replica.ifHandshakeFails : undefined;
  const failure = knownCause ?? reached.failure ?? required?.find(({ outcome }) => outcome.failure)?.outcome.failure;
  // A tenant's port that was declared to be TLS and answers in plain text has no certificate to miss. A silent one may.
  const answersPlainly = failure?.code === 'not-tls' && failure.kind === 'broken';
  const isPlainPort = answersPlainly && discoverer.kind === 'untrusted' && !isExpected(context, workload);
  probed.replicaProbes.push({ ...probe, failure: isPlainPort ? { ...failure, kind: 'absent' } : failure });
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
    const { readInFull, ...read } = await probeMetrics(context, plan, discoverer.area, workload, request);
    keep(read);
    if (readInFull) probed.readInFull.push(() => readInFull().then(keep));
    probed.rescrape.set(key, () => readMetrics(context, request, context.deadline.requestTime));
  } else {
    hangUpAll(reached.value);
    keep({});
  }
  return observation;
}
