import type { ClusterIdentity } from '../model/cluster.ts';
import type { Instant } from '../model/time.ts';
import type { OutboxStore } from '../store/delivery.ts';

/** Only the holder of the outbox's lease saves it. */
export interface KnownChannels {
  /** Every channel that a drain has had, by id. */
  names: Record<string, string>;
  /** The clusters that have not been read since a channel was added. */
  unread: ClusterIdentity[];
}

export async function readKnownChannels(store: OutboxStore): Promise<KnownChannels> {
  return (await store.memo<KnownChannels>('channels')) ?? { names: {}, unread: [] };
}

export function saveKnownChannels(store: OutboxStore, known: KnownChannels): Promise<void> {
  return store.putMemo('channels', known);
}

export interface Failure {
  cause: string;
  /** The first and the latest drain that failed. */
  since: Instant;
  at: Instant;
}

/** What went wrong in a channel's latest attempts. Only the holder of the channel's lease saves it. */
export interface ChannelFailures {
  /** Nothing could be sent. */
  channel?: Failure;
  upkeep?: Failure;
  /** By the key of a cluster whose own message failed. */
  clusters: [string, Failure][];
}

export async function readFailures(store: OutboxStore, id: string): Promise<ChannelFailures> {
  return (await store.memo<ChannelFailures>(`${id}/failures`)) ?? { clusters: [] };
}

export function saveFailures(store: OutboxStore, id: string, failures: ChannelFailures): Promise<void> {
  return store.putMemo(`${id}/failures`, failures);
}
