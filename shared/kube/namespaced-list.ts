import pLimit from 'p-limit';
import type * as z from 'zod';
import type { Failure } from '../model/failure.ts';
import { LIMITS } from '../model/limits.ts';
import { clip } from '../model/text.ts';
import { ProbeError, probeError } from '../net/failure.ts';
import type { Api } from './api.ts';
import { compiledIfFrequent } from './compiled.ts';
import { bytesCutFrom } from './managed-fields.ts';
import { type ListedObject, type Page, type PageOptions, pageReader } from './pages.ts';

/** The objects of one namespace. Those of the whole cluster have the namespace ''. */
export interface NamespaceItems<T> {
  namespace: string;
  items: T[];
  /** Some or all of its objects are left out. */
  failure?: Failure;
}

export interface ListOptions extends PageOptions {
  /** Namespaces that are known not to be wanted. The server sends nothing of them. */
  excluded?: readonly string[];
  wantsNamespace?(namespace: string): boolean;
  wantsObject?(metadata: ListedObject['metadata']): boolean;
}

interface Tally<T> extends NamespaceItems<T> {
  /** `dropped` once it is past a limit. */
  state: 'kept' | 'dropped' | 'unwanted';
  objects: number;
  bytesRead: number;
  bytesKept: number;
}

const ATTEMPTS = 3;
const PATHS_AT_ONCE = 6;
/** So that the query stays short enough for any proxy. Further ones are passed over as they come. */
const MOST_EXCLUDED = 32;

/**
 * Lists a kind over all namespaces, so that no namespace can spoil the list for the others. An object for which the
 * schema gives null is not kept. Several paths count as one list, in which each object comes once and in no fixed order.
 */
export async function listByNamespace<T>(
  api: Api,
  paths: string | readonly string[],
  schema: z.ZodType<T | null>,
  options: ListOptions = {},
): Promise<NamespaceItems<T>[]> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await readList(api, [paths].flat(), schema, options);
    } catch (error) {
      // etcd has compacted the revision that the earlier pages were read at.
      if (probeError(error).details.status !== 410) throw error;
      if (attempt === ATTEMPTS) throw new ProbeError('broken', 'the list expired while it was read (HTTP 410)');
    }
  }
}

/** For a list of one namespace, or of a kind that has none. It fails as a whole. */
export async function listAll<T>(
  api: Api,
  paths: string | readonly string[],
  schema: z.ZodType<T | null>,
): Promise<T[]> {
  const found = await listByNamespace(api, paths, schema);
  const failure = found.find((each) => each.failure)?.failure;
  if (failure) throw new ProbeError(failure.kind, failure.cause, { code: failure.code });
  return found.flatMap(({ items }) => items);
}

/** The list of one object. Reading it needs only the permission to list. */
export function selectingName(path: string, name: string): string {
  return `${path}?${new URLSearchParams({ fieldSelector: `metadata.name=${name}` })}`;
}

/** Those of these objects that exist, of a kind that has no namespace. */
export function listNamed<T>(
  api: Api,
  path: string,
  schema: z.ZodType<T | null>,
  names: readonly string[],
): Promise<T[]> {
  const paths = names.map((name) => selectingName(path, name));
  return listAll(api, paths, schema);
}

async function readList<T>(
  api: Api,
  paths: readonly string[],
  schema: z.ZodType<T | null>,
  { excluded = [], wantsNamespace = () => true, wantsObject = () => true, ...pages }: ListOptions,
): Promise<NamespaceItems<T>[]> {
  const tallies = new Map<string, Tally<T>>();
  const kept = { items: 0, bytes: 0 };
  // No more is kept than was read, so most lists never have to be measured.
  let bytesRead = 0;
  const unmeasured: [Tally<T>, T][] = [];

  const tallyOf = (namespace: string): Tally<T> => {
    const known = tallies.get(namespace);
    if (known) return known;
    if (tallies.size === LIMITS.listItems)
      throw new ProbeError('broken', `it has more namespaces than the limit of ${tallies.size}`);
    const state = namespace === '' || wantsNamespace(namespace) ? 'kept' : 'unwanted';
    const tally: Tally<T> = { namespace, items: [], state, objects: 0, bytesRead: 0, bytesKept: 0 };
    tallies.set(namespace, tally);
    return tally;
  };
  const drop = (tally: Tally<T>, cause: string): void => {
    if (tally.namespace === '') throw new ProbeError('broken', cause);
    kept.items -= tally.items.length;
    kept.bytes -= tally.bytesKept;
    const failure: Failure = { kind: 'broken', code: 'namespace-crowded', cause };
    Object.assign(tally, { state: 'dropped', items: [], bytesKept: 0, failure });
  };
  const dropLargest = (sizeOf: (tally: Tally<T>) => number, limit: string): void => {
    const largest = [...tallies.values()].reduce((most, each) => (sizeOf(each) > sizeOf(most) ? each : most));
    const share = largest.namespace && ', and this namespace has the largest part';
    drop(largest, `the list is past the limit of ${limit}${share}`);
  };
  const take = (tally: Tally<T>, item: ListedObject): void => {
    const { data } = compiledIfFrequent(schema).safeParse(item);
    if (data === undefined)
      tally.failure = { kind: 'broken', cause: `${clip(item.metadata.name, 100)} is not what Kubernetes sends` };
    if (data === undefined || data === null) return;
    tally.items.push(data);
    unmeasured.push([tally, data]);
    kept.items++;
    if (kept.items > LIMITS.listItems) dropLargest(({ items }) => items.length, `${LIMITS.listItems} items`);
    if (bytesRead > LIMITS.listBytes) measureKept();
  };
  const measureKept = (): void => {
    for (const [tally, data] of unmeasured.splice(0)) {
      const bytes = tally.state === 'kept' ? JSON.stringify(data).length : 0;
      tally.bytesKept += bytes;
      kept.bytes += bytes;
    }
    while (kept.bytes > LIMITS.listBytes) dropLargest(({ bytesKept }) => bytesKept, inMib(LIMITS.listBytes));
  };

  const count = (item: ListedObject, page: Page): void => {
    const tally = tallyOf(item.metadata.namespace);
    if (tally.state !== 'kept') return;
    const bytes = bytesOf(item, page);
    const isWanted = wantsObject(item.metadata);
    tally.objects++;
    tally.bytesRead += Math.min(bytes, LIMITS.apiReplyBytes);
    const pastLimit = limitPassed(tally, item, isWanted ? bytes : 0);
    if (pastLimit) drop(tally, pastLimit);
    else if (isWanted) take(tally, item);
  };

  // What one path sends again still counts, so that a list which goes round in circles meets a limit.
  const firstPaths = new Map<string, string>();
  const isFromOtherPath = ({ metadata }: ListedObject, path: string): boolean => {
    const key = `${metadata.namespace}/${metadata.name}`;
    if (!firstPaths.has(key)) firstPaths.set(key, path);
    return firstPaths.get(key) !== path;
  };

  await pLimit(PATHS_AT_ONCE).map(paths, async (path) => {
    const readPage = pageReader(api, path, pages);
    let token = '';
    let passingOver: string[] = [];
    do {
      const page = await readPage(token, [...excluded.slice(0, MOST_EXCLUDED), ...passingOver]);
      bytesRead += page.bytes;
      for (const item of page.items) if (paths.length === 1 || !isFromOtherPath(item, path)) count(item, page);
      // A list comes namespace by namespace, so only the last one of a page can have more.
      const last = tallies.get(page.items.at(-1)?.metadata.namespace ?? '');
      if (last?.namespace) passingOver = last.state === 'kept' ? [] : [last.namespace];
      token = page.next;
    } while (token);
  });
  return [...tallies.values()]
    .filter(({ items, failure }) => items.length > 0 || failure)
    .map(({ namespace, items, failure }) => ({ namespace, items, failure }));
}

function limitPassed(
  { namespace, objects, bytesRead }: Tally<unknown>,
  { metadata }: ListedObject,
  bytes: number,
): string | undefined {
  const largest = namespace ? LIMITS.objectBytes : LIMITS.apiReplyBytes;
  if (bytes > largest) return `${clip(metadata.name, 100)} is larger than the limit of ${inMib(largest)}`;
  if (!namespace) return undefined;
  if (objects > LIMITS.objectsInNamespace)
    return `there are more than the limit of ${LIMITS.objectsInNamespace} in one namespace`;
  if (bytesRead > LIMITS.bytesInNamespace)
    return `they are larger than the limit of ${inMib(LIMITS.bytesInNamespace)} for one namespace`;
  return undefined;
}

/** As the apiserver sends it. Measuring takes time, so in a page that cannot hold an oversized object it is a share. */
function bytesOf(item: ListedObject, { bytes, items }: Page): number {
  if (bytes <= LIMITS.objectBytes || items.length === 1 || !item.metadata.namespace) return bytes / items.length;
  const text = JSON.stringify(item);
  // Go writes each of these as six characters.
  const escaped = text.length - text.replace(/[<>&]+/g, '').length;
  return Buffer.byteLength(text) + 5 * escaped + bytesCutFrom(item.metadata);
}

function inMib(bytes: number): string {
  return `${bytes / 2 ** 20} MiB`;
}
