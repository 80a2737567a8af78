import { type ConnectedContext, type Probe, recordProbe } from '../discover/context.ts';
import { metricsRules } from '../discover/permissions.ts';
import type { Replica, Workload } from '../discover/workload.ts';
import { whyUnverified } from '../kube/server.ts';
import type { Failure } from '../model/failure.ts';
import type { Metrics } from '../model/metrics.ts';
import type { ReplicaObservation } from '../model/observation.ts';
import { API_PROBE, probeId, type ReplicaRef, replicaKey } from '../model/probe.ts';
import type { Duration } from '../model/time.ts';
import { retrying } from '../net/deadline.ts';
import type { Route } from '../net/dial.ts';
import { failureOf, ProbeError, probeError } from '../net/failure.ts';
import { type Handshake, type HandshakeOptions, handshake, withCredential } from '../net/handshake.ts';
import { type Contact, hangUpAll } from './handshakes.ts';
import { metricsIn, scrape } from './metrics.ts';
import { byFirstRoute } from './routes.ts';

export interface MetricsRequest {
  replica: Replica;
  reached: Contact;
  /** Certificates that were read from this cluster. A peer that proves it has the key of one is the cluster's. */
  pinned: ReadonlySet<string>;
  limit: Duration;
}

/** Marks a failure that came after a verified peer had completed its handshake. */
class ScrapeError extends ProbeError {}

export type MetricsFacts = Pick<
  ReplicaObservation,
  'metrics' | 'refusedToken' | 'refusedCertificate' | 'metricsBroken'
>;

/** Reads a replica's metrics as a probe, and says what a failure means. */
export async function probeMetrics(
  context: ConnectedContext,
  workload: Workload,
  request: Omit<MetricsRequest, 'limit'>,
): Promise<MetricsFacts> {
  const { ref: replica, node } = request.replica;
  const { requestTime, connectTime } = context.deadline;
  const siblings = workload.metrics === 'expected' ? { group: `metrics/${workload.component}`, node } : {};
  const probe: Probe = {
    ref: { kind: 'metrics', replica },
    parents: [probeId(replica), API_PROBE],
    rules: metricsRules(workload.component),
    ...siblings,
  };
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

/** Sends the credential only to a peer that was verified, or that the cluster's own port-forward leads to. */
export async function readMetrics(context: ConnectedContext, request: MetricsRequest): Promise<Metrics> {
  const { replica, reached, pinned } = request;
  const verified = ({ answer }: Handshake): boolean => pinned.has(answer.chain[0].sha256) || !whyUnverified(answer);
  const answered = reached.results.flatMap(({ options, outcome }) =>
    outcome.value ? [{ options, peer: outcome.value }] : [],
  );
  const forwarded = reached.routeName === 'port-forward';
  const chosen = answered.find(({ peer }) => forwarded || verified(peer));
  hangUpAll(reached, chosen?.peer);
  if (chosen) return scrapeOver(context, request, reached.route, chosen, forwarded ? undefined : verified);

  const unverified = 'its certificate is not one that the cluster vouches for, so it was sent no credential';
  const [any] = answered;
  const routes = replica.routes.filter(({ name }) => name === 'port-forward');
  if (!any || routes.length === 0) throw new ProbeError('unverified', unverified, { code: 'peer-unverified' });
  const choice = { key: `${replicaKey(replica.ref)}/metrics`, routes, expected: false };
  const opened = await byFirstRoute(context, choice, async (route) => ({
    route,
    peer: await handshake(context.deadline, route, any.options),
  }));
  if (opened.value)
    return scrapeOver(context, request, opened.value.route, { ...any, peer: opened.value.peer }, undefined);
  throw new ProbeError('unverified', `${unverified}; ${opened.failure.cause}`, { code: 'peer-needs-port-forward' });
}

function scrapeOver(
  { deadline, cluster: { credential }, profile }: ConnectedContext,
  { replica, limit }: MetricsRequest,
  route: Route,
  { options, peer }: { options: HandshakeOptions; peer: Handshake },
  verified: ((peer: Handshake) => boolean) | undefined,
): Promise<Metrics> {
  const refusal = (second: Handshake): ProbeError | undefined =>
    !verified || verified(second)
      ? undefined
      : new ProbeError('unverified', 'its certificate changed between two handshakes to one that is not trusted', {
          retryAfter: 0,
        });
  const open = [peer];
  let earlier: ScrapeError | undefined;
  return retrying(deadline, 3, async (timeouts) => {
    const socket = await withCredential(deadline, route, options, open.pop(), credential, refusal);
    // The try after a timeout is short, so that time is left to confirm the finding that this may lead to.
    const allowed = timeouts > 0 ? deadline.connectTime : limit;
    try {
      return await scrape(deadline, socket, {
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
