import type { Instant } from '../model/time.ts';
import { groupBy } from '../report/group.ts';
import type { OutboxStore, WaitingRow } from '../store/delivery.ts';
import { entriesOf } from './address.ts';
import type { Entry } from './channel.ts';
import { inParallel } from './in-parallel.ts';
import { keyOfEntry, type OpenFindings } from './open-findings.ts';
import type { Receiver, Receivers } from './receivers.ts';
import { addAll, decodeProgress, owedPositions, progressFor } from './row-progress.ts';
import type { RowWriter } from './row-writer.ts';

/** What one channel is owed, during one drain. */
export interface ChannelQueue {
  /** The notices of each row. A cluster's rows are in order. */
  rows: Entry[][];
  /** The keys of the clusters that have a notice which is not yet done. */
  behind(): Set<string>;
  markDone(entries: Entry[]): Promise<void>;
  park(entry: Entry, cause: string): Promise<void>;
}

export interface QueueContext {
  store: OutboxStore;
  receivers: Receivers;
  open: OpenFindings;
  writer: RowWriter;
  now: Instant;
}

export function channelQueue({ id, channel }: Receiver, rows: WaitingRow[], context: QueueContext): ChannelQueue {
  const { store, receivers, open, writer, now } = context;
  const places = new Map<Entry, { row: WaitingRow; position: number }>();

  function owedOf(row: WaitingRow): Entry[] {
    const progress = progressFor(decodeProgress(row, receivers), id);
    const owed = new Set(owedPositions(progress));
    return entriesOf(row).flatMap((entry, position) => {
      if (!owed.has(position)) return [];
      if (progress.first.has(position)) entry.notice = { ...entry.notice, kind: 'firing' };
      const firedAs = entry.notice.kind === 'resolved' && open.get(keyOfEntry(entry))?.told[id]?.firedAs;
      if (firedAs) entry.firedAs = firedAs;
      places.set(entry, { row, position });
      return entry;
    });
  }

  async function markDone(entries: Entry[]): Promise<void> {
    const byRow = groupBy(
      entries.flatMap((entry) => places.get(entry) ?? []),
      ({ row }) => row,
    );
    await inParallel(byRow, ([row, done]) => {
      const positions = done.map(({ position }) => position);
      return writer.update(row, (progress) => addAll(progressFor(progress, id).done, positions));
    });
    for (const entry of entries) places.delete(entry);
  }

  return {
    rows: rows.map(owedOf).filter((entries) => entries.length > 0),
    behind: () => new Set([...places.keys()].map(({ cluster }) => cluster.key)),
    markDone,
    async park(entry, cause) {
      const { cluster, notice } = entry;
      const { version = 0, at = notice.at } = places.get(entry)?.row ?? {};
      const names = { channel: channel.name, channelId: id };
      await store.park({ cluster, version, at, notices: [notice], ...names, cause, parkedAt: now });
      await markDone([entry]);
    },
  };
}
