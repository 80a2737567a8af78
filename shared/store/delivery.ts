import type { OutboxRow } from '../model/finding.ts';
import { type Duration, type Instant, MINUTE } from '../model/time.ts';
import { idOf, outboxId } from './keys.ts';
import type { CheckStore, Store } from './store.ts';

/** Which of a row's notices each channel is owed. A store keeps it without looking inside. */
export type StoredProgress = Record<string, number[]>;

/** `progress` is absent until a drain has seen the row, and empty if that drain had no channel. */
export interface WaitingRow extends OutboxRow {
  progress?: StoredProgress;
  /** Set on a row that delivery added. It tells the row from the others of its cluster and version. */
  addition?: string;
}

/** Sorts a cluster's rows by version, and an added row after the check's own. */
export function rowId(row: WaitingRow): string {
  return row.addition ? `${outboxId(row)}#${row.addition}` : outboxId(row);
}

/** Makes a write to a row fail with a `ProgressConflict` if its progress is no longer this. */
export interface ProgressCondition {
  expected: StoredProgress | undefined;
}

export class ProgressConflict extends Error {
  override readonly name = 'ProgressConflict';
  readonly current: StoredProgress | undefined;

  constructor(current: StoredProgress | undefined) {
    super('Another drain changed the row.');
    this.current = current;
  }
}

/** Notices that one channel refused for good. */
export interface ParkedRow extends OutboxRow {
  /** Its name. Format 1 kept no id. */
  channel: string;
  channelId?: string;
  cause: string;
  parkedAt: Instant;
}

/** A lease taken further in the future than this is void: the clock has stepped back since. */
export const CLOCK_TOLERANCE: Duration = MINUTE;

export interface Lease {
  /** Unique to one drain. */
  holder: string;
  now: Instant;
  length: Duration;
}

/**
 * What delivery needs. A store that lacks the optional methods still delivers every notice. Its drains then run
 * one at a time, and a new audience hears of a finding only with its next notice.
 */
export interface OutboxStore extends Pick<CheckStore, 'load'> {
  /** Every row that waits. Those of one cluster come in the order of their versions. */
  outbox(): Promise<WaitingRow[]>;
  /** Does nothing to a row that is gone. */
  markProgress(row: OutboxRow, progress: StoredProgress, condition?: ProgressCondition): Promise<void>;
  /** Takes the row out of the outbox. */
  markDelivered(row: OutboxRow, condition?: ProgressCondition): Promise<void>;
  /** Keeps a copy for as long as history. Parking the same notices again replaces it. */
  park(row: ParkedRow): Promise<void>;
  parked(): Promise<ParkedRow[]>;
  /** False while another holds it. */
  takeLease(lease: Lease): Promise<boolean>;
  /** Does nothing if another has taken it since. */
  releaseLease(holder: string): Promise<void>;
  /** Plain JSON that a channel keeps between drains. */
  memo<T>(channel: string): Promise<T | undefined>;
  putMemo(channel: string, memo: unknown): Promise<void>;
  /** Adds a row that has an `addition`, with its progress, or replaces it. */
  addWaiting?(row: WaitingRow): Promise<void>;
  removeParked?(row: ParkedRow): Promise<void>;
  /** A lease of its own for each name. A store that has these must heed a `ProgressCondition`. */
  takeChannelLease?(name: string, lease: Lease): Promise<boolean>;
  releaseChannelLease?(name: string, holder: string): Promise<void>;
}

/** A drain also reads these, where the store has them. */
export type DrainStore = OutboxStore & Partial<Pick<Store, 'silences' | 'fleet'>>;

/** For a store that keeps each lease under an id. */
export function leaseMethods(
  take: (id: string, lease: Lease) => Promise<boolean>,
  release: (id: string, holder: string) => Promise<void>,
): Pick<OutboxStore, 'takeLease' | 'releaseLease' | 'takeChannelLease' | 'releaseChannelLease'> {
  return {
    takeLease: (lease) => take('lease', lease),
    releaseLease: (holder) => release('lease', holder),
    takeChannelLease: (name, lease) => take(`lease#${idOf(name)}`, lease),
    releaseChannelLease: (name, holder) => release(`lease#${idOf(name)}`, holder),
  };
}
