import type { ClusterIdentity, Labels } from '../model/cluster.ts';
import type { Notice } from '../model/finding.ts';
import type { NoticeFilter } from '../model/notify-config.ts';
import type { Severity } from '../model/rules.ts';
import type { Instant } from '../model/time.ts';
import type { OutboxStore } from '../store/store.ts';

export interface Entry {
  cluster: ClusterIdentity;
  notice: Notice;
}

/** One cluster's notices of one check, or one team's part of a storm. Its clusters have equal labels. */
export type Message = [Entry, ...Entry[]];

export type Outcome =
  | { type: 'sent' }
  /** It may get through later. The cluster's next notices wait behind it. */
  | { type: 'failed'; cause: string }
  /** The message itself is at fault, and will never be taken. */
  | { type: 'refused'; cause: string };

/** A text that is not about a finding, and that does not pass through the outbox. */
export interface Bulletin {
  kind: 'test' | 'summary';
  subject: string;
  body: string;
  /** It passes a filter that asks for any of these. */
  severities: Severity[];
  labels: Labels[];
}

export interface Delivery {
  store: OutboxStore;
  now: Instant;
  signal: AbortSignal;
}

export interface Channel {
  /** Names it in the store, and stays the same when other channels come and go. */
  id: string;
  /** For people. It holds no secret. */
  name: string;
  filter: NoticeFilter;
  /** The most messages that one call of `send` takes. */
  batchSize: number;
  /** A message that does not fit is split. One of a single notice is sent anyway, clipped. */
  fits(message: Message): boolean;
  /** An outcome for each message. It throws when the fault is the channel's, which keeps all that waits for it. */
  send(messages: Message[], delivery: Delivery): Promise<Outcome[]>;
  /** False if the channel has no use for bulletins of that kind. */
  announce(bulletin: Bulletin, signal: AbortSignal): Promise<boolean>;
  /** Work that a receiver needs although no notice waits. `run` follows the sending, under the lease. */
  upkeep?: {
    isDue(delivery: Delivery): Promise<boolean>;
    /** `behind` has the keys of the clusters whose notices still wait for this channel. */
    run(delivery: Delivery, behind: ReadonlySet<string>): Promise<void>;
  };
}

export const SENT: Outcome = { type: 'sent' };
