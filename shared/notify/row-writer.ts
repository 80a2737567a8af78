import { isDeepStrictEqual } from 'node:util';
import { type OutboxStore, ProgressConflict, type WaitingRow } from '../store/delivery.ts';
import type { Receivers } from './receivers.ts';
import { decodeProgress, encodeProgress, isOwed, type RowProgress } from './row-progress.ts';

export interface RowWriter {
  /**
   * Changes a row's progress, in the store and in `row`. The row is removed when no channel is owed anything,
   * unless `keep` is set. `change` runs again if another drain wrote first.
   */
  update(row: WaitingRow, change: (progress: RowProgress) => void, options?: { keep?: boolean }): Promise<void>;
  isRemoved(row: WaitingRow): boolean;
}

export function rowWriter(store: OutboxStore, receivers: Receivers): RowWriter {
  const removed = new WeakSet<WaitingRow>();
  /** Channels finish with one row side by side, so each write follows the one before. */
  const lastWrites = new WeakMap<WaitingRow, Promise<void>>();

  async function write(row: WaitingRow, change: (progress: RowProgress) => void, keep: boolean): Promise<void> {
    if (removed.has(row)) return;
    const progress = decodeProgress(row, receivers);
    change(progress);
    const condition = { expected: row.progress };
    const next = encodeProgress(progress);
    try {
      if (!keep && !isOwed(progress)) {
        await store.markDelivered(row, condition);
        removed.add(row);
      } else if (!isDeepStrictEqual(next, row.progress)) {
        await store.markProgress(row, next, condition);
        row.progress = next;
      }
    } catch (error) {
      if (!(error instanceof ProgressConflict)) throw error;
      row.progress = error.current;
      await write(row, change, keep);
    }
  }

  return {
    update(row, change, { keep = false } = {}) {
      const next = (): Promise<void> => write(row, change, keep);
      const written = lastWrites.get(row)?.then(next, next) ?? next();
      lastWrites.set(row, written);
      return written;
    },
    isRemoved: (row) => removed.has(row),
  };
}
