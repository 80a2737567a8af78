import { createHash } from 'node:crypto';
import type { ClusterState } from '../../model/state.ts';
import { parseSummary, type SummarySnapshot, summaryOf, summarySnapshotOf } from '../state-summary.ts';
import { bodyText, type Item, packText } from './item.ts';
import { clusterPartition, isInOwnPartition, readSnapshot, summaryDigestIn } from './state.ts';
import type { Table } from './table.ts';

// It sorts between `entry` and `head`. So one query reads it with the head, and a check's query leaves it out.
const SUMMARY_KEY = 'findings';
/** DynamoDB allows 400 KB an item. */
const LARGEST_BYTES = 350_000;

/** There is no item if the summary is the one that is stored, or is too large. */
export function summaryWrite(key: string, state: ClusterState, storedDigest?: string): { digest: string; item?: Item } {
  const text = JSON.stringify(summaryOf(state));
  const digest = createHash('sha256').update(text).digest('base64url').slice(0, 16);
  if (digest === storedDigest) return { digest };
  const item: Item = { ...packText(clusterPartition(key), SUMMARY_KEY, text), digest: { S: digest } };
  return (item.body?.B?.length ?? 0) > LARGEST_BYTES ? { digest } : { digest, item };
}

/** Reads the state instead, unless the stored summary is the one that the head names. */
export async function readSummary(table: Table, key: string): Promise<SummarySnapshot | undefined> {
  const found = await table.all(clusterPartition(key), SUMMARY_KEY, 'head');
  const [item, head] = [SUMMARY_KEY, 'head'].map((sort) => found.find(({ sk }) => sk?.S === sort));
  if (head && item?.digest && item.digest.S === summaryDigestIn(head)) {
    const summary = parseSummary(() => bodyText(item));
    if (summary && isInOwnPartition(item, summary.identity)) return { ...summary, head: table.unpack(head) };
  }
  return summarySnapshotOf((await readSnapshot(table, key))?.snapshot);
}
