import type { OutboxRow } from '../model/finding.ts';
import type { Duration, Instant } from '../model/time.ts';
import type { OutboxStore } from '../store/delivery.ts';
import type { Channel } from './channel.ts';
import { passesAny } from './filter.ts';
import { type LogScope, type Logs, readLogs } from './logs.ts';
import { type Receivers, receiversOf } from './receivers.ts';

export interface Backlog {
  /** Notices that one of the channels is still owed, and the age of the oldest, or 0. */
  waiting: number;
  oldestAge: Duration;
  /** Notices that wait for a channel which is not among these. */
  kept: number;
}

export interface DeliveryHealth extends Omit<Backlog, 'kept'> {
  /** Notices that are parked now. */
  parked: number;
  /** The number of channels whose latest attempt failed and left something undone. */
  failures: number;
  channels: { id: string; name: string; failing: boolean }[];
}

/** `rows` are those that no drain has put in the logs. They are judged by the filters. */
export function backlogOf(logs: Logs, rows: OutboxRow[], receivers: Receivers, now: Instant): Backlog {
  const waitingOf = (isConfigured: boolean): OutboxRow[] =>
    logs.all().flatMap(({ receiver, waiting }) => (receivers.has(receiver) === isConfigured ? waiting : []));
  const filters = [...receivers.values()].flatMap((receiver) => receiver.filters);
  const wanted = rows.map((row) => ({
    ...row,
    notices: row.notices.filter(({ finding }) => passesAny(filters, row.cluster, finding)),
  }));
  const waiting = [...waitingOf(true), ...wanted.filter(({ notices }) => notices.length > 0)];
  const count = (all: OutboxRow[]): number =>
    new Set(all.flatMap(({ cluster, notices }) => notices.map(({ id }) => `${id} ${cluster.key}`))).size;
  const oldestAge = waiting.reduce((oldest, { at }) => Math.max(oldest, now - at), 0);
  return { waiting: count(waiting), oldestAge, kept: count(waitingOf(false)) };
}

/** Sends nothing, and takes no lease. */
export async function deliveryHealth(
  store: OutboxStore,
  channels: Channel[],
  { owns = () => true, owner, now = Date.now() }: LogScope & { now?: Instant } = {},
): Promise<DeliveryHealth> {
  const rows = (await store.outbox()).filter(({ cluster }) => owns(cluster));
  const [logs, parked] = await Promise.all([readLogs(store, { owns, owner }), store.parked()]);
  const receivers = receiversOf(channels, logs);
  const { waiting, oldestAge } = backlogOf(logs, rows, receivers, now);
  const each = [...receivers.values()].map(({ header: { id, name, failure, upkeepFailure } }) => {
    const sendingFailed = logs.ofReceiver(id).some((log) => log.waiting.length > 0 && (failure ?? log.failure));
    return { id, name, failing: sendingFailed || Boolean(upkeepFailure) };
  });
  return {
    waiting,
    oldestAge,
    parked: parked.filter(({ cluster }) => owns(cluster)).flatMap(({ notices }) => notices).length,
    failures: each.filter(({ failing }) => failing).length,
    channels: each,
  };
}
