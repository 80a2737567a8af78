import type { TLSSocket } from 'node:tls';
import pLimit, { type LimitFunction } from 'p-limit';
import type * as z from 'zod';
import type { Credential } from '../access/access.ts';
import { redacted } from '../access/redact.ts';
import { LIMITS } from '../model/limits.ts';
import { clip } from '../model/text.ts';
import { wholeBody } from '../net/body.ts';
import { type Deadline, retrying } from '../net/deadline.ts';
import { ProbeError, probeError } from '../net/failure.ts';
import { type HttpSession, http1Session, http2Session, type Reply, type Request } from '../net/http.ts';
import { type JsonReader, jsonReader, type Shorten } from '../net/json.ts';
import { expectSuccess, isHtml } from '../net/status.ts';
import { compiledIfFrequent } from './compiled.ts';
import type { ApiServer } from './server.ts';
import { type JsonReply, sharedLists, sharedObjects } from './shared-reads.ts';

/**
 * The cluster's API. client-node's generated clients have no deadline, do not retry and open a connection
 * for each request, so it supplies the credential and this makes the requests.
 *
 * One of these serves one observation, in which `get` and `list` read each path once.
 */
export interface Api {
  /** Only what the schema names is kept of the reply. */
  get<T>(path: string, schema: z.ZodType<T>): Promise<T>;
  /** Like `get`, but always makes a request. It is for an object that is expected to change during the observation. */
  poll<T>(path: string, schema: z.ZodType<T>): Promise<T>;
  /** Like `get`, for one page of a long list. It does not count towards the limit of all replies together. */
  page<T>(path: string, schema: z.ZodType<T>, part: ListPart, shorten?: Shorten): Promise<{ value: T; bytes: number }>;
  list<T>(path: string, item: z.ZodType<T>): Promise<T[]>;
  /** Like `get` and `list`, for objects of the kind `PartialObjectMetadata`. A server that lacks it sends them whole. */
  getMetadata<T>(path: string, schema: z.ZodType<T>): Promise<T>;
  listMetadata<T>(path: string, item: z.ZodType<T>): Promise<T[]>;
  /** Not tried again, since the first try may have worked. */
  create<T>(path: string, object: unknown, schema: z.ZodType<T>): Promise<T>;
  delete(path: string): Promise<void>;
  read<T>(path: string, consume: (reply: Reply) => Promise<T>): Promise<T>;
  /** A connection of its own, for a request that upgrades it. */
  connection(path: string): Promise<{ socket: TLSSocket; request: Request }>;
}

/** What the server is asked to send of each object. A `table` has the columns that `kubectl get -o wide` shows. */
export type ListPart = 'whole' | 'metadata' | 'table';

const ATTEMPTS = 3;
/** By name, in one namespace. So many of the largest Secrets take under half of the memory for all replies. */
const READS_AT_ONCE = 24;
const PAGE = 500;
const MOST_PAGES = 200;
const ACCEPT: Record<ListPart, string> = {
  whole: 'application/json',
  metadata: 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json',
  table: 'application/json;as=Table;g=meta.k8s.io;v=v1',
};
const METADATA_OF_ONE = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json';

export function apiOf(deadline: Deadline, server: ApiServer, credential: Credential): Api {
  const metered =
    (read: JsonReader): JsonReader =>
    async (reply, use) => {
      const parsed = await read(reply, use);
      deadline.noteWork('bytes', parsed.bytes);
      return parsed;
    };
  const json = metered(jsonReader());
  const held = async (reply: Reply): Promise<unknown> => (await json(reply, 'held')).value;
  const readsIn = new Map<string | undefined, { bytes: number; limit: LimitFunction }>();
  let opening: Promise<HttpSession> | undefined;
  const open = async (): Promise<HttpSession> => {
    const socket = await server.connect(credential, ['h2', 'http/1.1']);
    if (socket.alpnProtocol !== 'h2') return http1Session(socket, () => server.connect(credential));
    const opened = http2Session(socket);
    deadline.atEnd(opened.close);
    return opened;
  };
  const usableSession = async (): Promise<HttpSession> => {
    opening ??= open();
    const mine = opening;
    let usable = false;
    try {
      const opened = await mine;
      usable = opened.usable();
      if (usable) return opened;
    } finally {
      if (!usable && opening === mine) opening = undefined;
    }
    opening ??= open();
    return opening;
  };

  const requestFor = (method: Request['method'], path: string, body?: string): Request => ({
    method,
    authority: server.authority,
    path: server.pathPrefix + path,
    headers: {
      ...COMMON_HEADERS,
      ...(body !== undefined && { 'content-type': 'application/json' }),
      ...credential.headers,
    },
    body,
  });

  const accepting = (accept: string, path: string): Request => {
    const request = requestFor('GET', path);
    return { ...request, headers: { ...request.headers, accept } };
  };

  const call = <T>(request: Request, attempts: number, consume: (reply: Reply) => Promise<T>): Promise<T> => {
    const label = `${request.method} ${request.path}`;
    let refusals = 0;
    return retrying(deadline, attempts, async () => {
      const session = await usableSession();
      try {
        return await deadline.step(label, deadline.requestTime, 'broken', async (onCancel) => {
          const reply = await session.send(request, onCancel);
          // A proxy's page has the proxy's time.
          if (!isHtml(reply) && reply.status < 500) deadline.noteDate(reply.headers.date);
          await expectSuccess(reply, request.method === 'POST' ? (body) => refusalIn(body, credential) : undefined);
          return consume(reply);
        });
      } catch (thrown) {
        const error = probeError(thrown);
        const { timedOut, status = 0 } = error.details;
        const firstRefusal = error.kind === 'unauthorized' && ++refusals === 1;
        // Behind a balancer, a new connection may lead to a replica that is well, or that knows our CA.
        if (timedOut || status >= 500 || firstRefusal) session.close();
        throw firstRefusal ? error.with({ retryAfter: 0 }) : error;
      }
    });
  };

  const readObject = (path: string, accept = ACCEPT.whole): Promise<JsonReply> => {
    // Each namespace has limits of its own, so that its large Secrets cost no other namespace a read.
    const namespace = /\/namespaces\/([^/]+)\//.exec(path)?.[1];
    const reads = readsIn.get(namespace) ?? { bytes: 0, limit: pLimit(READS_AT_ONCE) };
    if (namespace) readsIn.set(namespace, reads);
    return reads.limit(async () => {
      if (reads.bytes > LIMITS.bytesInNamespace) {
        const cause = `what was read there is past the limit of ${LIMITS.bytesInNamespace / 2 ** 20} MiB for one namespace`;
        throw new ProbeError('broken', cause, { code: 'namespace-crowded' });
      }
      const read = await call(accepting(accept, path), ATTEMPTS, (reply) => json(reply, 'passing'));
      reads.bytes += read.bytes;
      return read;
    });
  };
  const sharedObject = sharedObjects(readObject);

  const readList = <T>(path: string, item: z.ZodType<T>, accept: string): Promise<T[]> => {
    const page = (token: string): Promise<unknown> => {
      const query = `${path.includes('?') ? '&' : '?'}limit=${PAGE}${token && `&continue=${encodeURIComponent(token)}`}`;
      return call(accepting(accept, path + query), ATTEMPTS, held);
    };
    return retrying(deadline, ATTEMPTS, () => allPages(page, item));
  };

  return {
    read: (path, consume) => call(accepting('*/*', path), ATTEMPTS, consume),
    get: async (path, schema) => parseReply(schema, (await sharedObject(path)).value),
    getMetadata: async (path, schema) => parseReply(schema, (await readObject(path, METADATA_OF_ONE)).value),
    poll: async (path, schema) => parseReply(schema, (await readObject(path)).value),
    async page(path, schema, part, shorten) {
      const request = accepting(ACCEPT[part], path);
      const { value, bytes } = await call(request, ATTEMPTS, (reply) => metered(jsonReader(shorten))(reply, 'passing'));
      return { value: parseReply(schema, value), bytes };
    },
    create: async (path, object, schema) =>
      parseReply(schema, await call(requestFor('POST', path, JSON.stringify(object)), 1, held)),
    delete: async (path) =>
      void (await call(requestFor('DELETE', path), ATTEMPTS, (reply) => wholeBody(reply, LIMITS.apiReplyBytes))),
    connection: async (path) => ({ socket: await server.connect(credential), request: requestFor('GET', path) }),
    list: sharedLists((path, item) => readList(path, item, ACCEPT.whole)),
    listMetadata: sharedLists((path, item) => readList(path, item, ACCEPT.metadata)),
  };
}

export const COMMON_HEADERS = { accept: 'application/json', 'accept-encoding': 'gzip', 'user-agent': 'rotawatch' };

async function allPages<T>(page: (token: string) => Promise<unknown>, item: z.ZodType<T>): Promise<T[]> {
  const items: T[] = [];
  let token = '';
  for (let pages = 0; pages < MOST_PAGES; pages++) {
    const reply = (await page(token).catch((thrown: unknown) => {
      const error = probeError(thrown);
      if (error.details.status === 410)
        throw new ProbeError('broken', 'the list expired while it was read (HTTP 410)', { retryAfter: 0 });
      throw error.with({ retryAfter: undefined });
    })) as { items?: unknown; metadata?: { continue?: unknown } } | null;
    if (reply?.items !== null && !Array.isArray(reply?.items))
      throw new ProbeError('broken', 'the reply is not a list');
    if (items.length + (reply.items?.length ?? 0) > LIMITS.listItems) break;
    for (const each of reply.items ?? []) items.push(parseReply(item, each));
    const next = reply.metadata?.continue;
    if (typeof next !== 'string' || next === '') return items;
    token = next;
  }
  throw new ProbeError(
    'broken',
    `the list is longer than the limit of ${LIMITS.listItems} items or ${MOST_PAGES} pages`,
  );
}

function parseReply<T>(schema: z.ZodType<T>, value: unknown): T {
  const parsed = compiledIfFrequent(schema).safeParse(value);
  if (parsed.success) return parsed.data;
  const field = parsed.error.issues[0]?.path.slice(0, 2).join('.');
  throw new ProbeError('broken', `the reply is not what Kubernetes sends${field ? `, at ${clip(field, 60)}` : ''}`);
}

/** Why admission turned an object of ours away. Only then is a reply worth quoting. */
function refusalIn(body: Buffer, { headers }: Credential): string {
  try {
    const { kind, message } = JSON.parse(body.toString());
    const token = String(headers.authorization ?? '').replace(/^\w+ /, '');
    if (kind !== 'Status' || typeof message !== 'string') return '';
    const secrets = [token, String(headers.authorization ?? '')].flatMap((each) => [
      each,
      Buffer.from(each).toString('base64'),
    ]);
    return `: ${clip(redacted(message, secrets), 300)}`;
  } catch {
    return '';
  }
}
