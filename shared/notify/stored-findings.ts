import pLimit from 'p-limit';
import type { ClusterIdentity } from '../model/cluster.ts';
import { messageOf, StoreError } from '../model/errors.ts';
import type { Head } from '../model/head.ts';
import { printable } from '../model/text.ts';
import type { Instant } from '../model/time.ts';
import type { DrainStore } from '../store/delivery.ts';
import type { CurrentFinding } from './decide.ts';

/** What delivery needs of a cluster's last check. */
export interface StoredFindings {
  cluster: ClusterIdentity;
  head: Head;
  /** The pending ones too. */
  findings: CurrentFinding[];
  /** By a finding's id, when a check last raised a notice of it. */
  notifiedAt: ReadonlyMap<string, Instant>;
}

export type ReadFindings = (key: string) => Promise<StoredFindings | undefined>;

/** A state that has no summary is read whole, which takes tens of megabytes for a large cluster. */
const READS_AT_ONCE = 6;

/** Reads each cluster at most once. */
export function findingsReader(store: Pick<DrainStore, 'loadSummary'>): ReadFindings {
  const limit = pLimit(READS_AT_ONCE);
  const results = new Map<string, ReturnType<ReadFindings>>();
  const read: ReadFindings = async (key) => {
    const stored = await store.loadSummary(key).catch((cause) => {
      throw new StoreError(`The state of ${printable(key)} cannot be read: ${messageOf(cause)}`, { cause });
    });
    if (!stored) return undefined;
    const findings = stored.view.findings.map((found) => ({
      ...found,
      since: Date.parse(found.since),
      deadline: Date.parse(found.deadline),
    }));
    return { cluster: stored.identity, head: stored.head, findings, notifiedAt: new Map(stored.notifiedAt) };
  };
  return (key) => {
    const result = results.get(key) ?? limit(read, key);
    results.set(key, result);
    return result;
  };
}
