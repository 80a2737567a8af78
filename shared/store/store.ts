import type { ClusterSpec } from '../model/cluster.ts';
import { StoreError } from '../model/errors.ts';
import type { OutboxRow } from '../model/finding.ts';
import type { FleetEntry, Head } from '../model/head.ts';
import type { HistoryRow } from '../model/history.ts';
import type { Silence } from '../model/silence.ts';
import type { ClusterState } from '../model/state.ts';
import type { Instant } from '../model/time.ts';
import type { ClusterSize } from '../model/work.ts';
import type { OnCorrupt } from './corrupt-items.ts';
import type { OutboxStore } from './delivery.ts';
import type { SummarySnapshot } from './state-summary.ts';

export * from './delivery.ts';

export const FORMAT_VERSION = 4;
/** Format 4 changed only the state. Every other row still names this format, so that a pod of that release can read it. */
export const ROW_FORMAT = 3;

export class NewerFormatError extends StoreError {}

/** `place` starts a sentence, such as "The table fleet". */
export function refuseNewer(place: string, format: number): void {
  if (format <= FORMAT_VERSION) return;
  throw new NewerFormatError(
    `${place} has format ${format}, from a newer rotawatch; this one knows format ${FORMAT_VERSION}. ` +
      'Nothing was changed. Upgrade rotawatch.',
  );
}

/** A cluster as one commit left it. */
export interface ClusterSnapshot {
  head: Head;
  state: ClusterState;
  /** An earlier release stored the state, so the next commit should write it and its entry, changed or not. */
  migrated?: true;
}

/** Written whole or not at all, and only if the stored head's version is one less than `head.version`. */
export interface Commit {
  key: string;
  head: Head;
  /** Each of these is absent when it did not change: a quiet check writes only the head. */
  state?: ClusterState;
  entry?: FleetEntry;
  history?: HistoryRow;
  outbox?: OutboxRow;
}

export interface LoadOptions {
  /** The state's `memory` and `observer` may be left out. */
  resultOnly?: boolean;
}

/** What a check needs. Every method fails with a `StoreError`. */
export interface CheckStore {
  /** A head and the state that belongs to it. */
  load(key: string, options?: LoadOptions): Promise<ClusterSnapshot | undefined>;
  commit(commit: Commit): Promise<'committed' | 'conflict'>;
  /** The silences that end after this moment. */
  silences(endingAfter: Instant, onCorrupt?: OnCorrupt): Promise<Silence[]>;
  /** Read once, for a state that has no outlook. */
  history?: Store['history'];
}

/** How far a service has got with its summaries. */
export interface SummaryRecord {
  /** The expression by which `dueAt` was worked out, or `off`. */
  schedule: string;
  /** Nothing that was due before this is sent any more. */
  dueAt: Instant;
  /** Present until every receiver has the summary of `dueAt`: the deliveries that were made. */
  sentSoFar?: string[];
}

/** By the name of the sender, who holds a lease of that name meanwhile. */
export interface SummaryRecords {
  get(sender: string): Promise<SummaryRecord | undefined>;
  put(sender: string, record: SummaryRecord): Promise<void>;
}

export interface Store extends CheckStore, OutboxStore {
  /** Reads the state only if no summary of it is stored. */
  loadSummary(key: string): Promise<SummarySnapshot | undefined>;
  /** Only in the embedded database. A stack's summary is started by its scheduler. */
  summaries?: SummaryRecords;
  /** Every cluster that was ever checked, the retired ones too. */
  fleet(onCorrupt?: OnCorrupt): Promise<FleetEntry[]>;
  /** Rows with `from <= at <= to`, oldest first. */
  history(key: string, from: Instant, to: Instant): AsyncIterable<HistoryRow>;
  /** Adds a silence, or replaces the one with its id. */
  putSilence(silence: Silence): Promise<void>;
  close(): Promise<void>;
}

/** What a stack's `check` function needs besides. `Store.fleet` gives each size with its cluster's entry. */
export interface SizeStore {
  /** Does nothing for a cluster that has no entry. A commit of the entry drops the size. */
  putSize(key: string, size: ClusterSize): Promise<void>;
}

export type SilenceStore = Pick<Store, 'silences' | 'putSilence'>;

/** What a stack's table has for the clusters that their own pods check. A pod may read only its own. */
export interface PodStore {
  /** Without the state, which can be large. */
  head(key: string): Promise<Head | undefined>;
  /** A `ClusterSpec` as the stack wrote it, not validated. */
  podSettings(key: string): Promise<unknown>;
  putPodSettings(spec: ClusterSpec): Promise<void>;
  removePodSettings(key: string): Promise<void>;
  /** Copies of the silences that cover the cluster. */
  podSilences(key: string): SilenceStore;
}

/** The store, with lists that leave out corrupt items and report them. A caller's own `onCorrupt` comes first. */
export function skippingCorruptItems<T extends OutboxStore & Pick<Store, 'fleet' | 'silences'>>(
  store: T,
  report: OnCorrupt,
): T {
  return {
    ...store,
    fleet: (onCorrupt = report) => store.fleet(onCorrupt),
    silences: (endingAfter: Instant, onCorrupt = report) => store.silences(endingAfter, onCorrupt),
    outbox: (key?: string, onCorrupt = report) => store.outbox(key, onCorrupt),
    receiverLogs: (receiver?: string, onCorrupt = report) => store.receiverLogs(receiver, onCorrupt),
    parked: (onCorrupt = report) => store.parked(onCorrupt),
  };
}
