import { randomUUID } from 'node:crypto';
import type { OutboxRow } from '../../model/finding.ts';
import type { FleetEntry } from '../../model/head.ts';
import type { HistoryRow } from '../../model/history.ts';
import type { ClusterState } from '../../model/state.ts';
import type { StoredLogs } from '../delivery.ts';
import { ROW_FORMAT } from '../store.ts';
import { fromFormat1 } from './format-1.ts';
import { makeReceiverLogs, type OldDelivery } from './format-2/delivery.ts';
import { ENTRY_STEPS, HISTORY_STEPS, STATE_STEPS } from './format-2.ts';

/** From format 3 on, a stored state, history row or fleet entry names its format. Format 2 named it in the state's memory. */
interface Stored {
  format?: number;
  memory?: { format?: number };
}

/** The value as it is stored. */
export function withFormat(value: HistoryRow | FleetEntry): object {
  return { format: ROW_FORMAT, ...value };
}

/** Takes freshly parsed JSON of format 1, 2 or 3, and may change it. */
export function migrateState(stored: Stored, format?: number): ClusterState {
  if (format === 3) return stored as ClusterState;
  const state = stored.memory?.format === 2 ? stored : fromFormat1(stored);
  delete stored.memory?.format;
  for (const step of STATE_STEPS) step(state as never);
  return state as ClusterState;
}

/** Takes freshly parsed JSON of any format, and may change it. */
export function migrateHistoryRow({ format, ...row }: Stored): HistoryRow {
  if (format !== ROW_FORMAT) for (const step of HISTORY_STEPS) step(row as never);
  return row as HistoryRow;
}

/** Takes freshly parsed JSON of any format, and may change it. */
export function migrateFleetEntry({ format, ...entry }: Stored): FleetEntry {
  if (format !== ROW_FORMAT) for (const step of ENTRY_STEPS) step(entry as never);
  return entry as FleetEntry;
}

export interface MigratedDelivery extends StoredLogs {
  /** Those that stay in the outbox. */
  rows: OutboxRow[];
}

/** Takes freshly parsed JSON of format 1 or 2, and may change it. */
export function migrateDelivery(old: OldDelivery): MigratedDelivery {
  const { rows, headers, logs } = makeReceiverLogs(old);
  return { rows, headers, logs: logs.map((log) => ({ ...log, revision: randomUUID() })) } as MigratedDelivery;
}
