import type { ClusterIdentity } from '../model/cluster.ts';
import type { Notice } from '../model/finding.ts';
import type { Instant } from '../model/time.ts';
import type { OutboxStore, ParkedRow, WaitingRow } from '../store/delivery.ts';
import { type ChannelFailures, readFailures, readKnownChannels } from './channel-memos.ts';
import { type ChannelProgress, decodeProgress, owedPositions } from './row-progress.ts';

/** One notice that one channel has not taken. */
export interface Undelivered {
  state: 'waiting' | 'parked';
  cluster: ClusterIdentity;
  notice: Notice;
  /** Both are absent until a drain has addressed it. What format 1 parked has no id. */
  channel?: string;
  channelId?: string;
  cause: string;
  /** When it was raised or parked. */
  since: Instant;
}

/** Only reads, and needs no configuration. */
export async function listUndelivered(store: OutboxStore): Promise<Undelivered[]> {
  const [rows, parked, { names }] = await Promise.all([store.outbox(), store.parked(), readKnownChannels(store)]);
  const failures = new Map<string, ChannelFailures>();
  for (const id of Object.keys(names)) failures.set(id, await readFailures(store, id));
  return [...rows.flatMap((row) => waitingIn(row, names, failures)), ...parked.flatMap(parkedIn)];
}

function waitingIn(
  row: WaitingRow,
  names: Record<string, string>,
  failures: Map<string, ChannelFailures>,
): Undelivered[] {
  const { cluster, notices, at: since } = row;
  const progress = decodeProgress(row, new Map());
  if (progress.size === 0) {
    const cause = row.progress ? 'no channel is configured' : 'no delivery has run since it was raised';
    return notices.map((notice) => ({ state: 'waiting', cluster, notice, cause, since }));
  }
  return [...progress].flatMap(([channelId, one]) => {
    const owed = new Set(owedPositions(one));
    const cause = causeOf(one, cluster, failures.get(channelId));
    const place = { cluster, channel: names[channelId] ?? channelId, channelId };
    return notices.flatMap((notice, position) =>
      owed.has(position) ? { state: 'waiting', ...place, notice, cause, since } : [],
    );
  });
}

function causeOf({ absentSince }: ChannelProgress, { key }: ClusterIdentity, failures?: ChannelFailures): string {
  if (absentSince !== undefined) return 'the configuration that ran last does not have this channel';
  const own = failures?.clusters.find(([failed]) => failed === key)?.[1];
  return (failures?.channel ?? own)?.cause ?? 'it has not been tried yet';
}

function parkedIn({ cluster, notices, channel, channelId, cause, parkedAt }: ParkedRow): Undelivered[] {
  return notices.map((notice) => ({ state: 'parked', cluster, notice, channel, channelId, cause, since: parkedAt }));
}
