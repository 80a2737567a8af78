import { type Agent, request } from 'node:https';
import type { Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { connect } from 'node:tls';
import { type Certificate, type Identity, identify } from './pki.ts';
import { LOOPBACK } from './ports.ts';

// biome-ignore lint/suspicious/noExplicitAny: stories reach into Kubernetes objects of every kind
export type Json = any;
export type Method = 'GET' | 'POST' | 'PUT' | 'PATCH' | 'APPLY' | 'DELETE';

/**
 * Resolves to the parsed reply, and throws an ApiError unless that is a success. PATCH is a JSON merge patch, and
 * APPLY a server-side apply.
 */
export type Api = (method: Method, path: string, body?: unknown) => Promise<Json>;

export class ApiError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export type Target = { host?: string; port: number } | { socketPath: string };

const TIMEOUT_MS = 30_000;
const PATCH_TYPES: Partial<Record<Method, string>> = {
  PATCH: 'application/merge-patch+json',
  APPLY: 'application/apply-patch+yaml',
};

/**
 * The peer is not verified: it is the lab's own process, and stories give it bad certificates on purpose.
 * Without an agent, each request has a handshake of its own.
 */
export function connectApi(
  target: () => Target,
  client: Pick<Certificate, 'cert' | 'key'>,
  agent: Agent | false = false,
): Api {
  return async (method, path, body) => {
    const payload = body === undefined ? '' : JSON.stringify(body);
    const headers = {
      'content-type': PATCH_TYPES[method] ?? 'application/json',
      'content-length': Buffer.byteLength(payload),
      'user-agent': 'lab',
    };
    const tls = { cert: client.cert, key: client.key, rejectUnauthorized: false };
    const line =
      method === 'APPLY' ? { method: 'PATCH', path: `${path}?fieldManager=lab&force=true` } : { method, path };
    const options = { host: LOOPBACK, ...target(), ...tls, ...line, headers, agent, timeout: TIMEOUT_MS };
    const { status, type, content } = await new Promise<{ status: number; type: string; content: string }>(
      (resolve, reject) => {
        const outgoing = request(options, (reply) => {
          const head = { status: reply.statusCode ?? 0, type: reply.headers['content-type'] ?? '' };
          text(reply).then((content) => resolve({ ...head, content }), reject);
        });
        outgoing.on('timeout', () => outgoing.destroy(new Error(`${method} ${path} timed out`)));
        outgoing.on('error', reject).end(payload);
      },
    );
    if (status >= 300) throw new ApiError(status, `${method} ${path} answered ${status}: ${content.slice(0, 2000)}`);
    return type.includes('json') ? JSON.parse(content) : content;
  };
}

export function ignoring(status: number): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof ApiError && error.status === status) return undefined;
    throw error;
  };
}

/** Creates the object in a collection, or merges it into the one of that name. */
export async function upsert(api: Api, collection: string, object: Json): Promise<Json> {
  const patched = await api('PATCH', `${collection}/${object.metadata.name}`, object).catch(ignoring(404));
  return patched ?? api('POST', collection, object);
}

/** The leaf that is served for a name, from a handshake that is seen through to its end. */
export async function servedAt(target: Target, serverName: string): Promise<Identity> {
  return identify(await chainServedAt(target, serverName));
}

/** PEM of every certificate that is served for a name, in the order sent. */
export function chainServedAt(target: Target | { socket: Socket }, serverName: string): Promise<string> {
  return new Promise((resolve, reject) => {
    const peer = 'socketPath' in target ? { path: target.socketPath } : { host: LOOPBACK, ...target };
    const socket = connect({ ...peer, servername: serverName, rejectUnauthorized: false }, () => {
      let sent = '';
      for (let next = socket.getPeerX509Certificate(); next; next = next.issuerCertificate) sent += next.toString();
      resolve(sent);
      socket.resume().end();
    });
    socket.setTimeout(TIMEOUT_MS, () => socket.destroy(new Error(`the handshake for ${serverName} timed out`)));
    socket.on('error', reject);
  });
}
