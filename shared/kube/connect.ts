import * as z from 'zod';
import type { Access, Credential, OpenAccess } from '../access/access.ts';
import type { ClusterSpec } from '../model/cluster.ts';
import type { Failure } from '../model/failure.ts';
import { formatDuration, formatInstant, type Instant } from '../model/time.ts';
import type { Deadline } from '../net/deadline.ts';
import { failureOf, ignoreAbsent, outcomeOf, ProbeError, probeError } from '../net/failure.ts';
import { type Api, apiOf } from './api.ts';
import { maybe, text } from './resources/fields.ts';
import { type ApiServer, serverOf } from './server.ts';

/** A cluster whose API answered and accepted the credential. */
export interface ClusterClient {
  api: Api;
  server: ApiServer;
  credential: Credential;
  /** As in `v1.34.3+k3s1`. Empty if the cluster does not say. */
  version: string;
  minor: number;
}

/** How far connecting got. It has either a `cluster` or a `failure`. */
export interface Connection {
  /** These two are absent if the kubeconfig could not be read. */
  access?: Access;
  server?: ApiServer;
  credentialLife?: Credential['life'];
  cluster?: ClusterClient;
  failure?: Failure;
}

export interface ConnectOptions {
  deadline: Deadline;
  openAccess: OpenAccess;
  now: Instant;
  /** The check before could send the server the client certificate. */
  serverTookClient?: boolean;
  /** Called before the first request, so that other requests can share its round trip. */
  onApi?: (api: Api) => void;
}

const versionSchema = z.object({ gitVersion: maybe(text) });
/** How a proxy says that the cluster behind it does not answer. */
const GATEWAY_ERRORS = [502, 503, 504];

/** Never fails. */
export async function connectToCluster(spec: ClusterSpec, options: ConnectOptions): Promise<Connection> {
  const { deadline, openAccess, now, onApi } = options;
  const connection: Connection = {};
  try {
    const access = await localStep(deadline, 'reading the kubeconfig', (signal) => openAccess(spec.source, signal));
    const server = serverOf(deadline, access, spec.extraCas, options.serverTookClient);
    Object.assign(connection, { access, server });
    const credential = await localStep(deadline, 'getting the credential', (signal) => access.credential(signal)).catch(
      async (error: unknown) => {
        // The server's certificate can be read without a credential.
        await outcomeOf(server.connect(undefined));
        throw error;
      },
    );
    connection.credentialLife = credential.life;

    const api = apiOf(deadline, server, credential);
    onApi?.(api);
    const mustBeKubernetes = spec.profile !== 'none';
    const anonymous = !credential.client && !credential.headers.authorization;
    const [reply] = await Promise.all([
      api.get('/version', versionSchema).catch(ignoreAbsent),
      // Anyone may read the version, so that does not show that a caller with no credential is let in.
      anonymous && mustBeKubernetes && api.get('/api', z.object({})).catch(withoutCredential),
    ]);
    const version = reply?.gitVersion ?? '';
    // Some other server's 404s would make everything not covered, and the cluster compliant.
    if (!version && mustBeKubernetes)
      await api.get('/api', z.object({ versions: z.array(z.string()) })).catch(notKubernetes);
    return { ...connection, cluster: { api, server, credential, version, minor: minorOf(version) } };
  } catch (error) {
    const failure = failureOf(error);
    const life = connection.credentialLife;
    if (GATEWAY_ERRORS.includes(probeError(error).details.status ?? 0)) failure.kind = 'no-route';
    if (failure.kind === 'unauthorized' && life && life.notAfter < now)
      failure.cause += `; the ${life.kind} expired at ${formatInstant(life.notAfter)}`;
    return { ...connection, failure };
  }
}

/** As 34 of `v1.34.3`, and 0 of any other text. */
export function minorOf(version: string): number {
  return Number(/^v?1\.(\d+)/.exec(version)?.[1] ?? 0);
}

/** Work on this side, whose failure says nothing about the route to the cluster. */
function localStep<T>(deadline: Deadline, label: string, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const limit = deadline.requestTime * 2;
  return deadline
    .step(label, limit, 'broken', (onCancel) => {
      const controller = new AbortController();
      onCancel(() => controller.abort());
      return work(controller.signal);
    })
    .catch((error: unknown) => {
      const { message, details } = probeError(error);
      throw new ProbeError(
        'broken',
        details.timedOut ? `${label} did not finish within ${formatDuration(limit)}` : message,
      );
    });
}

function notKubernetes(error: unknown): never {
  if (probeError(error).kind !== 'absent') throw error;
  throw new ProbeError('broken', 'it is not a Kubernetes API: it has neither /version nor /api (HTTP 404)', {
    code: 'not-kubernetes',
  });
}

function withoutCredential(error: unknown): never {
  if (probeError(error).kind !== 'forbidden') throw error;
  const cause =
    'the kubeconfig has no credential for this context, and anonymous callers are not authorised (HTTP 403 Forbidden)';
  throw new ProbeError('unauthorized', cause, { code: 'credential-missing' });
}
