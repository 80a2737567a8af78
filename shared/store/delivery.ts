import type { OutboxRow } from '../model/finding.ts';
import { type Duration, type Instant, MINUTE } from '../model/time.ts';
import type { CheckStore } from './store.ts';

/** For each channel that was tried, the positions of the row's notices that it has delivered or parked. */
export type Progress = Record<string, number[]>;

/** `progress` is absent until a drain has seen the row, and empty if that drain had no channel. */
export interface WaitingRow extends OutboxRow {
  progress?: Progress;
}

/** Notices that one channel refused for good. */
export interface ParkedRow extends OutboxRow {
  channel: string;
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

/** What delivery needs. Only the holder of the lease writes. */
export interface OutboxStore extends Pick<CheckStore, 'load'> {
  /** Every row that waits. Those of one cluster come in the order of their versions. */
  outbox(): Promise<WaitingRow[]>;
  /** Does nothing to a row that is gone. */
  markProgress(row: OutboxRow, progress: Progress): Promise<void>;
  /** Takes the row out of the outbox. */
  markDelivered(row: OutboxRow): Promise<void>;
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
}
