import { once } from 'node:events';
import { Agent, type IncomingHttpHeaders, type IncomingMessage, type RequestOptions, request } from 'node:http';
import { type ClientHttp2Session, connect, constants } from 'node:http2';
import type { Duplex, Readable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { TLSSocket } from 'node:tls';
import pLimit from 'p-limit';
import type { OnCancel } from './deadline.ts';
import { ProbeError } from './failure.ts';

export interface Request {
  method: 'GET' | 'POST' | 'DELETE';
  authority: string;
  path: string;
  headers: Record<string, string | string[]>;
  body?: string;
}

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  body: Readable;
}

/** Sends requests over a peer that was verified. Neither protocol follows a redirect. */
export interface HttpSession {
  send(request: Request, onCancel: OnCancel): Promise<Reply>;
  usable(): boolean;
  /** Lets the requests under way finish. */
  close(): void;
}

/** One connection for all of a check's requests, where each would otherwise cost a handshake. */
export function http2Session(socket: TLSSocket): HttpSession {
  const window = 4 * 1024 * 1024;
  const session: ClientHttp2Session = connect('https://cluster', {
    createConnection: () => socket,
    settings: { enablePush: false, initialWindowSize: window },
  });
  session.on('error', () => {}).once('connect', () => session.destroyed || session.setLocalWindowSize(window));
  return {
    usable: () => !session.closed && !session.destroyed,
    close: () => session.close(),
    send: ({ method, authority, path, headers, body }, onCancel) =>
      new Promise((resolve, reject) => {
        const stream = session.request(
          { ...headers, ':method': method, ':authority': authority, ':path': path },
          { endStream: body === undefined },
        );
        onCancel(() => stream.close(constants.NGHTTP2_CANCEL));
        stream.on('error', reject).once('close', () => reject(RESET));
        stream.once('response', (reply) => resolve({ status: reply[':status'] ?? 0, headers: reply, body: stream }));
        if (body !== undefined) stream.end(body);
      }),
  };
}

const RESET = new ProbeError('broken', 'the connection was reset', { retryAfter: 0 });

/** For proxies that lack HTTP/2: a few connections, kept alive. */
export function http1Session(first: TLSSocket, another: () => Promise<TLSSocket>): HttpSession {
  const spare = [first];
  const agent = new Agent({ keepAlive: true });
  // The agent's own limit does not count connections that are still being made.
  const limit = pLimit(6);
  let usable = true;
  const createConnection = (_: unknown, done: (error: Error | null, socket?: Duplex) => void): undefined => {
    const ready = spare.pop();
    (ready?.writable ? Promise.resolve(ready) : another()).then((socket) => done(null, socket), done);
  };
  Object.assign(agent, { createConnection });
  return {
    usable: () => usable,
    close() {
      usable = false;
    },
    send: (each, onCancel) =>
      new Promise((resolve, reject) => {
        let cancelled = false;
        onCancel(() => {
          cancelled = true;
        });
        limit(async () => {
          if (cancelled) throw RESET;
          const reply = await sendHttp1({ agent }, each, onCancel);
          resolve(reply);
          await new Promise((closed) => reply.body.once('close', closed));
          // By then the agent has the connection back.
          await nextTurn();
        }).catch(reject);
      }),
  };
}

export function sendOnce(socket: TLSSocket, each: Request, onCancel: OnCancel): Promise<Reply> {
  return sendHttp1({ createConnection: () => socket }, each, onCancel);
}

async function sendHttp1(
  over: RequestOptions,
  { method, authority, path, headers, body }: Request,
  onCancel: OnCancel,
): Promise<Reply> {
  const outgoing = request({ ...over, method, path, headers: { ...headers, host: authority } });
  onCancel(() => outgoing.destroy());
  outgoing.on('error', () => {}).end(body);
  const [reply] = (await once(outgoing, 'response')) as [IncomingMessage];
  return { status: reply.statusCode ?? 0, headers: reply.headers, body: reply };
}
