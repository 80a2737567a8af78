import type { Instant } from '../model/time.ts';
import type { OutboxStore, WaitingRow } from '../store/delivery.ts';
import { entriesOf } from './address.ts';
import type { Entry } from './channel.ts';
import { inParallel } from './in-parallel.ts';
import { distinct } from './lists.ts';
import { keyOfEntry, type OpenFindings } from './open-findings.ts';
import type { Receiver, Receivers } from './receivers.ts';
import { addAll, decodeProgress, owedPositions, progressFor } from './row-progress.ts';
import type { RowWriter } from './row-writer.ts';

/** A write costs as much as the row is large, so a large row gets few. A crash repeats what was sent since the last. */
const LARGE_ROW = 500;
const WRITES_FOR_LARGE_ROW = 20;

/** What one channel is owed, during one drain. */
export interface ChannelQueue {
  /** The notices of each row. A cluster's rows are in order. */
  rows: Entry[][];
  /** The keys of the clusters that have a notice which is not yet done. */
  behind(): Set<string>;
  markDone(entries: Entry[]): Promise<void>;
  /** Writes what `markDone` has held back. */
  saveRest(): Promise<void>;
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
  const unsaved = new Map<WaitingRow, number[]>();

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

  async function save(due: WaitingRow[]): Promise<void> {
    await inParallel(due, (row) => {
      const positions = unsaved.get(row) ?? [];
      unsaved.delete(row);
      return writer.update(row, (progress) => addAll(progressFor(progress, id).done, positions));
    });
  }

  async function markDone(entries: Entry[]): Promise<void> {
    const done = entries.flatMap((entry) => places.get(entry) ?? []);
    for (const entry of entries) places.delete(entry);
    for (const { row, position } of done) unsaved.set(row, [...(unsaved.get(row) ?? []), position]);
    const isDue = (row: WaitingRow): boolean =>
      row.notices.length <= LARGE_ROW || (unsaved.get(row)?.length ?? 0) >= row.notices.length / WRITES_FOR_LARGE_ROW;
    await save(distinct(done.map(({ row }) => row)).filter(isDue));
  }

  return {
    rows: rows.map(owedOf).filter((entries) => entries.length > 0),
    behind: () => new Set([...places.keys()].map(({ cluster }) => cluster.key)),
    markDone,
    saveRest: () => save([...unsaved.keys()]),
    async park(entry, cause) {
      const { cluster, notice } = entry;
      const { version = 0, at = notice.at } = places.get(entry)?.row ?? {};
      const names = { channel: channel.name, channelId: id };
      await store.park({ cluster, version, at, notices: [notice], ...names, cause, parkedAt: now });
      await markDone([entry]);
    },
  };
}
