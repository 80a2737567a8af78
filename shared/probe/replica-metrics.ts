import { type ConnectedContext, type Probe, recordProbe } from '../discover/context.ts';
import { metricsRules } from '../discover/permissions.ts';
import type { Replica, Workload } from '../discover/workload.ts';
import { whyUnverified } from '../kube/server.ts';
import type { Area } from '../model/area.ts';
import type { Failure } from '../model/failure.ts';
import type { Metrics } from '../model/metrics.ts';
import type { ReplicaObservation, RouteName } from '../model/observation.ts';
import type { KnownReplica } from '../model/observer-memory.ts';
import { API_PROBE, probeId, type ReplicaRef, replicaKey } from '../model/probe.ts';
import type { Duration } from '../model/time.ts';
import { retrying } from '../net/deadline.ts';
import type { Route } from '../net/dial.ts';
import { failureOf, outcomeOf, ProbeError, probeError } from '../net/failure.ts';
import {
  type Handshake,
  type HandshakeOptions,
  handshakeForRequest,
  type Refusal,
  UNFINISHED,
  withCredential,
} from '../net/handshake.ts';
import { type Contact, hangUpAll, type ScrapeHandshake } from './handshakes.ts';
import { metricsIn, type Scrape, scrape } from './metrics.ts';
import { planMetrics, startedLately } from './metrics-plan.ts';
import type { ProbePlan } from './plan.ts';
import { byFirstRoute } from './routes.ts';

export interface MetricsRequest {
  replica: Replica;
  reached: Contact;
  /** Certificates that were read from this cluster. A peer that proves it has the key of one is the cluster's. */
  pinned: ReadonlySet<string>;
  limit: Duration;
  path?: Scrape['path'];
}

/** Marks a failure that came after a verified peer had completed its handshake. */
class ScrapeError extends ProbeError {}

export type MetricsFacts = Pick<
  ReplicaObservation,
  'metrics' | 'refusedToken' | 'refusedCertificate' | 'metricsBroken'
>;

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
  request: Omit<MetricsRequest, 'limit'>,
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
async function readSlis(
  context: ConnectedContext,
  request: Omit<MetricsRequest, 'limit'>,
): Promise<Metrics | undefined> {
  const { value } = await outcomeOf(
    readMetrics(context, { ...request, path: '/metrics/slis', limit: context.deadline.connectTime }),
  );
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
  request: Omit<MetricsRequest, 'limit'>,
): Promise<MetricsFacts> {
  const { ref: replica } = request.replica;
  const { requestTime, connectTime } = context.deadline;
  // An endpoint can be any TLS server, and may never answer a request.
  const mayHaveNone = workload.metrics === 'if-any' && !context.remembered.replicas[replicaKey(replica)]?.servedMetrics;
  try {
    const value = await readMetrics(context, { ...request, limit: mayHaveNone ? connectTime : requestTime });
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
  const metrics = await recordProbe(
    context,
    { ref: { kind: 'metrics', replica }, rules: metricsRules(component) },
    reading,
  );
  const metricsBroken = metrics.failure?.kind === 'broken' && context.deadline.remaining() > 0;
  return { key: replicaKey(replica), name: component, probe: metrics.probe, metrics, metricsBroken };
}

/** A peer gets the credential only if it was verified, or if the cluster's own port-forward leads to it. */
function refusalOn(route: RouteName, pinned: ReadonlySet<string>): Refusal {
  return ({ answer }) =>
    route === 'port-forward' || pinned.has(answer.chain[0].sha256) || !whyUnverified(answer)
      ? undefined
      : new ProbeError('unverified', 'its certificate changed between two handshakes to one that is not trusted', {
          retryAfter: 0,
        });
}

/**
 * A client certificate travels inside a handshake. Where the check before could send it under some name, the
 * first handshake for that name carries it, which saves a second one.
 */
export function scrapeHandshake(
  { remembered, cluster }: ConnectedContext,
  { ref }: Replica,
  pinned: ReadonlySet<string>,
): ScrapeHandshake | undefined {
  const { client } = cluster.credential;
  const name = remembered.replicas[replicaKey(ref)]?.scrapedAs;
  return client && name !== undefined ? { name, client, refusalOn: (route) => refusalOn(route, pinned) } : undefined;
}

function nameToScrapeAs({ cluster }: ConnectedContext, request: Omit<MetricsRequest, 'limit'>): string | undefined {
  const chosen = cluster.credential.client && acceptedPeer(request);
  // Such a server shows how it treats callers with no certificate only to a handshake that has none.
  return chosen && chosen.peer.answer.verifyError !== UNFINISHED ? chosen.options.name : undefined;
}

interface Answered {
  options: HandshakeOptions;
  peer: Handshake;
}

function answeredIn({ results }: Contact): Answered[] {
  return results.flatMap(({ options, outcome }) => (outcome.value ? [{ options, peer: outcome.value }] : []));
}

function acceptedPeer({ reached, pinned }: Pick<MetricsRequest, 'reached' | 'pinned'>): Answered | undefined {
  const answered = answeredIn(reached);
  const refusal = refusalOn(reached.routeName, pinned);
  return answered.find(({ peer }) => peer.hasClient) ?? answered.find(({ peer }) => !refusal(peer));
}

/** Reads a replica's metrics, over a connection that `refusalOn` accepts. */
export async function readMetrics(context: ConnectedContext, request: MetricsRequest): Promise<Metrics> {
  const { replica, reached, pinned } = request;
  const chosen = acceptedPeer(request);
  hangUpAll(reached, chosen?.peer);
  if (chosen) return scrapeOver(context, request, reached.route, chosen, refusalOn(reached.routeName, pinned));

  const unverified = 'its certificate is not one that the cluster vouches for, so it was sent no credential';
  const [any] = answeredIn(reached);
  const routes = replica.routes.filter(({ name }) => name === 'port-forward');
  if (!any || routes.length === 0) throw new ProbeError('unverified', unverified, { code: 'peer-unverified' });
  const choice = { key: `${replicaKey(replica.ref)}/metrics`, routes, expected: false };
  const refusal = refusalOn('port-forward', pinned);
  const opened = await byFirstRoute(context, choice, async (route) => ({
    route,
    peer: await handshakeForRequest(context.deadline, route, any.options, context.cluster.credential.client, refusal),
  }));
  if (opened.value)
    return scrapeOver(context, request, opened.value.route, { ...any, peer: opened.value.peer }, refusal);
  throw new ProbeError('unverified', `${unverified}; ${opened.failure.cause}`, { code: 'peer-needs-port-forward' });
}

function scrapeOver(
  { deadline, cluster: { credential }, profile }: ConnectedContext,
  { replica, limit, path = '/metrics' }: MetricsRequest,
  route: Route,
  { options, peer }: Answered,
  refusal: Refusal,
): Promise<Metrics> {
  const open = [peer];
  let earlier: ScrapeError | undefined;
  return retrying(deadline, path === '/metrics' ? 3 : 1, async (timeouts) => {
    const socket = await withCredential(deadline, route, options, open.pop(), credential, refusal);
    // The try after a timeout is short, so that time is left to confirm the finding that this may lead to.
    const allowed = timeouts > 0 ? deadline.connectTime : limit;
    try {
      return await scrape(deadline, socket, {
        path,
        component: replica.ref.component,
        label: replica.name,
        authority: 'localhost',
        credential,
        limit: allowed,
        expiryMetric: profile.expiryMetric,
      });
    } catch (thrown) {
      const { kind, message, details } = probeError(thrown);
      if (deadline.signal.aborted) throw earlier ?? thrown;
      // A shorter limit is for a server that may have no metrics at all, so its timeout is not retried.
      const final = details.timedOut && limit < deadline.requestTime;
      earlier = new ScrapeError(kind, message, { ...details, retryAfter: final ? undefined : details.retryAfter });
      throw earlier;
    }
  });
}
