import type { Duration, Instant } from '../model/time.ts';
import type { WaitingRow } from '../store/delivery.ts';
import { entriesOf } from './address.ts';
import type { Receivers } from './receivers.ts';
import { decodeProgress, owedPositions } from './row-progress.ts';

export interface Backlog {
  /** Notices that one of the receivers is owed, and the age of the oldest, or 0. */
  waiting: number;
  oldestAge: Duration;
  /** Notices that some other channel is owed. */
  kept: number;
  /** How many each channel is owed, by id, if any. */
  byChannel: Map<string, number>;
}

export function backlogOf(rows: WaitingRow[], receivers: Receivers, now: Instant): Backlog {
  const backlog: Backlog = { waiting: 0, oldestAge: 0, kept: 0, byChannel: new Map() };
  for (const row of rows) {
    const waiting = new Set<number>();
    const kept = new Set<number>();
    for (const [id, positions] of owedByChannel(row, receivers)) {
      if (positions.length > 0) backlog.byChannel.set(id, (backlog.byChannel.get(id) ?? 0) + positions.length);
      for (const position of positions) (receivers.has(id) ? waiting : kept).add(position);
    }
    backlog.waiting += waiting.size;
    backlog.kept += kept.size;
    if (waiting.size > 0) backlog.oldestAge = Math.max(backlog.oldestAge, now - row.at);
  }
  return backlog;
}

/** A row that no drain has addressed is judged by the filters. */
function owedByChannel(row: WaitingRow, receivers: Receivers): [string, number[]][] {
  if (row.progress) return [...decodeProgress(row, receivers)].map(([id, one]) => [id, owedPositions(one)]);
  const entries = entriesOf(row);
  return [...receivers].map(([id, { wants }]) => [id, entries.flatMap((entry, index) => (wants(entry) ? index : []))]);
}
