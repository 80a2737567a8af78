import type { OutboxRow } from '../model/finding.ts';
import { type Duration, type Instant, MINUTE } from '../model/time.ts';
import type { OnCorrupt } from './corrupt-items.ts';
import type { AddressedRow, LogHeader, ReceiverLog } from './receiver-log.ts';
import type { Store } from './store.ts';

/** Notices that one channel refused for good. */
export interface ParkedRow extends AddressedRow {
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

export interface StoredLogs {
  headers: LogHeader[];
  logs: ReceiverLog[];
}

export interface OutboxStore {
  /** The rows of one cluster, or of all, each cluster's by version. The list of all may lag by a moment. */
  outbox(key?: string, onCorrupt?: OnCorrupt): Promise<OutboxRow[]>;
  removeFromOutbox(row: OutboxRow): Promise<void>;
  /** All headers, and the logs of one receiver or of all. */
  receiverLogs(receiver?: string, onCorrupt?: OnCorrupt): Promise<StoredLogs>;
  receiverLog(key: string, receiver: string): Promise<ReceiverLog | undefined>;
  /**
   * Writes `next`, or deletes the log if there is none. False, and nothing is changed, unless the stored log has the
   * revision `expected`, or is absent as that is.
   */
  replaceLog(key: string, receiver: string, change: { expected?: string; next?: ReceiverLog }): Promise<boolean>;
  putLogHeader(header: LogHeader): Promise<void>;
  /** Keeps a copy for as long as history. Parking the same notices again replaces it. */
  park(row: ParkedRow): Promise<void>;
  parked(onCorrupt?: OnCorrupt): Promise<ParkedRow[]>;
  removeParked(row: ParkedRow): Promise<void>;
  /** False while another holds the lease of this name. */
  takeLease(name: string, lease: Lease): Promise<boolean>;
  /** Does nothing if another has taken it since. */
  releaseLease(name: string, holder: string): Promise<void>;
}

export type DrainStore = OutboxStore & Pick<Store, 'loadSummary' | 'silences' | 'fleet'>;

/** Held while outbox rows become logs. */
export const OUTBOX_LEASE = 'outbox';
