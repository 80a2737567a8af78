import type { ConnectedContext } from '../discover/context.ts';
import type { Replica } from '../discover/workload.ts';
import { COMMON_HEADERS } from '../kube/api.ts';
import { finishedMetrics, metricsReader } from '../kube/metrics-text.ts';
import { whyUnverified } from '../kube/server.ts';
import { APISERVER } from '../model/cluster.ts';
import type { Metrics } from '../model/metrics.ts';
import type { RouteName } from '../model/observation.ts';
import { replicaKey } from '../model/probe.ts';
import { type Duration, SECOND } from '../model/time.ts';
import { retrying } from '../net/deadline.ts';
import type { Route } from '../net/dial.ts';
import { ProbeError, probeError } from '../net/failure.ts';
import {
  type Handshake,
  type HandshakeOptions,
  handshakeForRequest,
  type Refusal,
  UNFINISHED,
  withCredential,
} from '../net/handshake.ts';
import { type Reply, sendOnce } from '../net/http.ts';
import { streamBody } from '../net/inflate.ts';
import { expectSuccess } from '../net/status.ts';
import { type Contact, hangUpAll, type ScrapeHandshake } from './handshakes.ts';
import { byFirstRoute } from './routes.ts';

export interface MetricsRequest {
  replica: Replica;
  reached: Contact;
  /** Certificates that were read from this cluster. A peer that proves it has the key of one is the cluster's. */
  pinned: ReadonlySet<string>;
}

/** Marks a failure that came after a verified peer had completed its handshake. */
export class ScrapeError extends ProbeError {}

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

export function nameToScrapeAs({ cluster }: ConnectedContext, request: MetricsRequest): string | undefined {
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

function acceptedPeer({ reached, pinned }: MetricsRequest): Answered | undefined {
  const answered = answeredIn(reached);
  const refusal = refusalOn(reached.routeName, pinned);
  return answered.find(({ peer }) => peer.hasClient) ?? answered.find(({ peer }) => !refusal(peer));
}

/** A connection whose peer may be given the credential, and the way to make another. */
interface Accepted extends Answered {
  route: Route;
  refusal: Refusal;
}

async function acceptedConnection(context: ConnectedContext, request: MetricsRequest): Promise<Accepted> {
  const { replica, reached, pinned } = request;
  const chosen = acceptedPeer(request);
  hangUpAll(reached, chosen?.peer);
  if (chosen) return { ...chosen, route: reached.route, refusal: refusalOn(reached.routeName, pinned) };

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
  if (opened.value) return { ...opened.value, options: any.options, refusal };
  throw new ProbeError('unverified', `${unverified}; ${opened.failure.cause}`, { code: 'peer-needs-port-forward' });
}

/** Reads a replica's metrics, over a connection that `refusalOn` accepts. */
export async function readMetrics(
  context: ConnectedContext,
  request: MetricsRequest,
  limit: Duration,
  path: '/metrics' | '/metrics/slis' = '/metrics',
): Promise<Metrics> {
  const { deadline, cluster, profile } = context;
  const { name, ref } = request.replica;
  const { route, options, peer, refusal } = await acceptedConnection(context, request);
  const headers = { ...COMMON_HEADERS, accept: 'text/plain', ...cluster.credential.headers };
  const open = [peer];
  let earlier: ScrapeError | undefined;
  return retrying(deadline, path === '/metrics' ? 3 : 1, async (timeouts) => {
    const socket = await withCredential(deadline, route, options, open.pop(), cluster.credential, refusal);
    // The try after a timeout is short, so that time is left to confirm the finding that this may lead to.
    const allowed = timeouts > 0 ? deadline.connectTime : limit;
    try {
      return await deadline.step(`GET ${path} of ${name}`, allowed, 'broken', async (onCancel) => {
        const reply = await sendOnce(socket, { method: 'GET', authority: 'localhost', path, headers }, onCancel);
        await expectSuccess(reply);
        return metricsIn(reply, ref.component, profile.expiryMetric);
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

/** A header gives an apiserver's start time, and then all else that is needed is near the top of its megabytes. */
export async function metricsIn(reply: Reply, component: string, expiryMetric?: string): Promise<Metrics> {
  const header = Number(reply.headers['process-start-time-unix']);
  const startedAt = component === APISERVER && header > 0 && header < 1e12 ? header * SECOND : undefined;
  const onlyClientExpiry = startedAt !== undefined;
  const reader = await streamBody(
    reply,
    () => metricsReader({ onlyClientExpiry, expiryMetric }),
    onlyClientExpiry && !expiryMetric,
  );
  return { ...finishedMetrics(reader), ...(startedAt && { startedAt }) };
}
