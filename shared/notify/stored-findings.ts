import pLimit from 'p-limit';
import type { ClusterIdentity } from '../model/cluster.ts';
import type { Finding } from '../model/finding.ts';
import type { Head } from '../model/head.ts';
import type { FindingResult } from '../model/result.ts';
import type { OutboxStore } from '../store/delivery.ts';
import { STORE_REQUESTS, shuffled } from './in-parallel.ts';
import { chunked, grouped } from './lists.ts';

/** What delivery needs of a cluster's last check. */
export interface StoredFindings {
  cluster: ClusterIdentity;
  head: Head;
  /** By id. */
  firing: Map<string, Finding & Pick<FindingResult, 'repairedAt'>>;
}

export type ReadFindings = (key: string) => Promise<StoredFindings | undefined>;

/** A large cluster's state takes tens of megabytes while it is read. */
const READS_AT_ONCE = 6;

/** Reads each cluster at most once. */
export function findingsReader(store: OutboxStore): ReadFindings {
  const limit = pLimit(READS_AT_ONCE);
  const results = new Map<string, ReturnType<ReadFindings>>();
  const read: ReadFindings = async (key) => {
    const stored = await store.load(key);
    if (!stored) return undefined;
    const firing = stored.state.view.findings
      .filter(({ state }) => state === 'firing')
      .map((found) => ({ ...found, since: Date.parse(found.since), deadline: Date.parse(found.deadline) }));
    return { cluster: stored.state.identity, head: stored.head, firing: new Map(firing.map((one) => [one.id, one])) };
  };
  return (key) => {
    const result = results.get(key) ?? limit(read, key);
    results.set(key, result);
    return result;
  };
}

export function findingKey(clusterKey: string, findingId: string): string {
  return `${findingId} ${clusterKey}`;
}

/** Pairs each item with its cluster's last check. Stops early when the drain's time is over. */
export async function* withStoredFindings<T extends { cluster: string }>(
  items: T[],
  {
    store,
    signal,
    readFindings = findingsReader(store),
  }: { store: OutboxStore; signal: AbortSignal; readFindings?: ReadFindings },
): AsyncGenerator<[T, StoredFindings | undefined]> {
  // Neighbours stay together, as they share a page of a memo. The order varies, so that no cluster is always last.
  for (const clusters of shuffled(
    chunked(
      grouped(items, ({ cluster }) => cluster),
      STORE_REQUESTS,
    ),
  )) {
    if (signal.aborted) return;
    const stored = await Promise.all(clusters.map(([{ cluster }]) => readFindings(cluster)));
    for (const [index, own] of clusters.entries()) for (const item of own) yield [item, stored[index]];
  }
}
