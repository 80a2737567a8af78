import { type ConnectedContext, type Probe, recordProbe } from '../discover/context.ts';
import { metricsRules } from '../discover/permissions.ts';
import type { Replica, Workload } from '../discover/workload.ts';
import type { Area } from '../model/area.ts';
import type { Failure } from '../model/failure.ts';
import type { Metrics } from '../model/metrics.ts';
import type { ReplicaObservation } from '../model/observation.ts';
import type { KnownReplica } from '../model/observer-memory.ts';
import { API_PROBE, probeId, type ReplicaRef, replicaKey } from '../model/probe.ts';
import { failureOf, outcomeOf, type ProbeError, probeError } from '../net/failure.ts';
import { planMetrics, startedLately } from './metrics-plan.ts';
import type { ProbePlan } from './plan.ts';
import { type MetricsRequest, metricsIn, nameToScrapeAs, readMetrics, ScrapeError } from './scrape.ts';

type MetricsFacts = Pick<ReplicaObservation, 'metrics' | 'refusedToken' | 'refusedCertificate' | 'metricsBroken'>;

export interface ProbedMetrics {
  facts: MetricsFacts;
  /** How the next check can read them for less. */
  learned: Pick<KnownReplica, 'slis' | 'scrapedAs'>;
  /** Present if only `/metrics/slis` was read. */
  readInFull?: () => Promise<ProbedMetrics>;
}

/** Reads as much of a replica's metrics as this check needs. Only a fault of `/metrics` itself is a failure. */
export async function probeMetrics(
  context: ConnectedContext,
  plan: ProbePlan,
  area: Area,
  workload: Workload,
  request: MetricsRequest,
): Promise<ProbedMetrics> {
  const { ref } = request.replica;
  const known = context.remembered.replicas[replicaKey(ref)];
  const probe = probeOf(area, workload, request.replica);
  const inFull = async (
    askSlis: () => Promise<KnownReplica['slis']> | KnownReplica['slis'],
  ): Promise<ProbedMetrics> => {
    const facts = await probeFullMetrics(context, probe, workload, request);
    // After a failure nothing is kept, so `/metrics` is read in every check until it works.
    return { facts, learned: facts.metrics?.value ? { slis: await askSlis(), scrapedAs } : {} };
  };
  const scrapedAs = nameToScrapeAs(context, request);

  const toRead = planMetrics(context, plan, request.replica);
  if (toRead === 'full') return inFull(() => known?.slis);
  if (toRead === 'both') return inFull(async () => ((await readSlis(context, request)) ? 'served' : 'refused'));

  const value = await readSlis(context, request);
  if (!value) return inFull(() => 'refused');
  const readInFull = (): Promise<ProbedMetrics> => inFull(() => 'served');
  if (startedLately(context, plan, value.startedAt)) return readInFull();
  context.probes.push(probe);
  return {
    facts: { metrics: { probe: probeId(probe.ref), value } },
    learned: { slis: 'served', scrapedAs },
    readInFull,
  };
}

/** One short try, since `/metrics` can stand in for it. Nothing unless it gives the start time. */
async function readSlis(context: ConnectedContext, request: MetricsRequest): Promise<Metrics | undefined> {
  const { value } = await outcomeOf(readMetrics(context, request, context.deadline.connectTime, '/metrics/slis'));
  return value?.startedAt === undefined ? undefined : value;
}

function probeOf(area: Area, { metrics, component, namespace }: Workload, { ref: replica, node }: Replica): Probe {
  return {
    ref: { kind: 'metrics', replica },
    parents: [probeId(replica), API_PROBE],
    area,
    namespace,
    rules: metricsRules(component),
    ...(metrics === 'expected' && { group: probeId({ kind: 'group', name: `metrics/${component}` }), node }),
  };
}

/** Reads a replica's `/metrics` as a probe, and says what a failure means. */
async function probeFullMetrics(
  context: ConnectedContext,
  probe: Probe,
  workload: Workload,
  request: MetricsRequest,
): Promise<MetricsFacts> {
  const { ref: replica } = request.replica;
  const { requestTime, connectTime } = context.deadline;
  // An endpoint can be any TLS server, and may never answer a request.
  const mayHaveNone = workload.metrics === 'if-any' && !context.remembered.replicas[replicaKey(replica)]?.servedMetrics;
  try {
    const value = await readMetrics(context, request, mayHaveNone ? connectTime : requestTime);
    context.probes.push(probe);
    return { metrics: { probe: probeId(probe.ref), value } };
  } catch (thrown) {
    const { failure, ...facts } = interpret(context, probeError(thrown), mayHaveNone);
    context.probes.push({ ...probe, failure });
    return { metrics: { probe: probeId(probe.ref), failure }, ...facts };
  }
}

function interpret(
  { cluster }: ConnectedContext,
  error: ProbeError,
  mayHaveNone: boolean,
): { failure: Failure } & Omit<MetricsFacts, 'metrics'> {
  const claimsNoFault = (error.details.status ?? 0) < 500 && (error.kind === 'broken' || error.kind === 'absent');
  if (mayHaveNone && claimsNoFault) return { failure: { kind: 'absent', cause: error.message } };
  if (error.kind === 'unauthorized') {
    // The API accepts this credential, so a 401 here is no reason to replace it.
    const cause = 'it does not accept the credential that the API accepts (HTTP 401)';
    const refused = cluster.credential.client ? { refusedCertificate: true } : { refusedToken: true };
    return { failure: { kind: 'forbidden', cause }, ...refused };
  }
  if (error instanceof ScrapeError && error.kind !== 'forbidden')
    return { failure: { ...failureOf(error), kind: 'broken' }, metricsBroken: true };
  return { failure: failureOf(error) };
}

/** A provider that hides the replicas may still pass on the metrics of one. */
export async function probeHiddenReplica(
  context: ConnectedContext,
  component: string,
  path: string,
): Promise<ReplicaObservation> {
  const replica: ReplicaRef = { kind: 'hidden', component };
  const reading = context.cluster.api.read(path, (reply) => metricsIn(reply, component, context.profile.expiryMetric));
  const ref = { kind: 'metrics', replica } as const;
  const metrics = await recordProbe(context, { ref, rules: metricsRules(component) }, reading);
  const metricsBroken = metrics.failure?.kind === 'broken' && context.deadline.remaining() > 0;
  return { key: replicaKey(replica), name: component, probe: metrics.probe, metrics, metricsBroken };
}
