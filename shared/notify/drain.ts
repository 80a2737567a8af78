import { setMaxListeners } from 'node:events';
import { setTimeout as pause } from 'node:timers/promises';
import { uniq } from 'es-toolkit/array/uniq';
import { sumBy } from 'es-toolkit/math/sumBy';
import type { ClusterIdentity } from '../model/cluster.ts';
import { messageOf, StoreError } from '../model/errors.ts';
import type { OutboxRow } from '../model/finding.ts';
import { counted, printable } from '../model/text.ts';
import { type Duration, type Instant, SECOND } from '../model/time.ts';
import { type DrainStore, OUTBOX_LEASE } from '../store/delivery.ts';
import { skippingCorruptItems } from '../store/store.ts';
import type { Channel, Delivery, Entry } from './channel.ts';
import { ONE_A_SECOND } from './channels/pace.ts';
import { type Backlog, backlogOf } from './health.ts';
import { heldAlerts } from './held-alerts.ts';
import { type Leases, leasesFor } from './leases.ts';
import { type LogScope, readLogs } from './logs.ts';
import { type Receiver, receiversOf } from './receivers.ts';
import { type SendResult, sendWaiting } from './send.ts';
import { findingsReader, type ReadFindings } from './stored-findings.ts';
import {
  findOutdatedClusters,
  nothingUpdated,
  outdatedReceivers,
  type UpdateContext,
  updateLogs,
} from './update-logs.ts';

const MOST_NAMED_FAILURES = 5;
/** Time for the paced posts of one message. A request that is cut off may have been taken, and would be repeated. */
const LAST_MESSAGE_TIME = 6 * SECOND;

export interface DrainOptions extends LogScope {
  /** Nothing is sent after this long, 45 s by default. Recording what was sent takes a moment more. */
  timeout?: Duration;
  signal?: AbortSignal;
  /** How long to wait for another drain, which may have read the outbox before the latest notice. 15 s by default. */
  patience?: Duration;
  clock?: () => Instant;
  /** Called for each notice that a channel took. */
  onSent?: (channel: Channel, entry: Entry) => void;
}

export interface Drained extends Backlog {
  /** Deliveries: a notice counts once for each channel that took it. */
  sent: number;
  /** The messages that carried them. */
  messages: number;
  parked: number;
  /** Old notices that no channel was configured for. */
  discarded: number;
  /** How long a channel has been unable to renew what it holds open, or 0. */
  upkeepFailingFor: Duration;
  /** Another drain held a lease, so this one left work undone. */
  busy: boolean;
  /** A line for each distinct failure, without secrets. */
  errors: string[];
  /** The same for what is not yet a failure. */
  warnings: string[];
}

interface Drain extends UpdateContext, Pick<DrainOptions, 'onSent'> {
  owns(cluster: ClusterIdentity): boolean;
  leases: Leases;
  /** Fires shortly before the deadline. No message is begun after it. */
  closing: AbortSignal;
}

/**
 * Brings the receivers' logs up to date under the outbox's lease, and then sends what waits in them, each receiver
 * under a lease of its own. A drain that finds nothing to do writes nothing. A channel's failure is in the result. The
 * store's, or a corrupt item, is thrown as a `StoreError`, after the other clusters have been handled.
 */
export async function drainOutbox(
  given: DrainStore,
  channels: Channel[],
  options: DrainOptions = {},
): Promise<Drained> {
  const { timeout = 45 * SECOND, patience = 15 * SECOND, owns = () => true, clock = Date.now, onSent } = options;
  const deadline = AbortSignal.timeout(Math.max(0, Math.floor(timeout)));
  const signal = options.signal ? AbortSignal.any([deadline, options.signal]) : deadline;
  setMaxListeners(0, signal);
  const closing = AbortSignal.timeout(Math.max(0, Math.floor(timeout - Math.min(LAST_MESSAGE_TIME, timeout / 2))));
  const storeErrors: unknown[] = [];
  const onError = (error: unknown): void => void storeErrors.push(error);
  const store = skippingCorruptItems(given, onError);
  const readReceivers = async () => {
    const logs = await readLogs(store, { owns, owner: options.owner }, onError);
    return { logs, receivers: receiversOf(channels, logs) };
  };

  let rows = (await store.outbox()).filter(({ cluster }) => owns(cluster));
  const drain: Drain = {
    ...{
      store,
      owns,
      signal,
      closing,
      onSent,
      onError,
      now: clock(),
      stepTime: timeout / 3,
      ...(await readReceivers()),
    },
    leases: leasesFor(store, { timeout, patience, clock, signal }),
  };
  const readFindings = findingsReader(store);
  const clusters = await clustersToUpdate(drain, rows, readFindings);

  let updated = nothingUpdated();
  const needsUpdate = clusters.length > 0 || outdatedReceivers(drain).length > 0;
  const hasLease = needsUpdate && (await takeOutboxLease(drain));
  if (hasLease) {
    try {
      updated = await updateLogs(Object.assign(drain, await readReceivers()), clusters, rows);
      rows = rows.filter(({ cluster }) => !updated.keys.has(cluster.key));
    } finally {
      await drain.leases.release(OUTBOX_LEASE);
    }
  }

  const isLockedOut = needsUpdate && !hasLease;
  const withWork = isLockedOut ? [] : await receiversWithWork(drain, readFindings);
  const results = await sendAll(drain, withWork);

  const now = clock();
  const backlog = backlogOf(drain.logs, rows, drain.receivers, now);
  const total = (field: 'sent' | 'messages' | 'parked') => sumBy(results, (result) => result[field]);
  const lines = (field: 'errors' | 'warnings') =>
    uniq(results.flatMap((result) => result[field].map((line) => printable(`${result.header.name}: ${line}`))));
  const ranOut = backlog.waiting > 0 && closing.aborted;
  const errors = [
    ...updated.errors.map(printable),
    ...lines('errors'),
    ...(ranOut ? ['The time for sending ran out.'] : []),
  ];
  if (storeErrors.length > 0) throw failureOf(storeErrors, errors);
  return {
    ...{ sent: total('sent'), messages: total('messages'), parked: total('parked') + updated.parked, ...backlog },
    discarded: updated.discarded,
    busy: isLockedOut || results.length < withWork.length,
    upkeepFailingFor: Math.max(0, ...results.map(({ header }) => now - (header.upkeepFailure?.since ?? now))),
    errors,
    warnings: lines('warnings'),
  };
}

/** A corrupt item fails every drain until it is removed, so the error must not hide the channels' failures. */
function failureOf(storeErrors: unknown[], channelErrors: string[]): StoreError {
  const someOf = (lines: string[]): string[] =>
    lines.length > MOST_NAMED_FAILURES
      ? [...lines.slice(0, MOST_NAMED_FAILURES), `And ${counted(lines.length - MOST_NAMED_FAILURES, 'more failure')}.`]
      : lines;
  const lines = [...someOf(uniq(storeErrors.map(messageOf))), ...someOf(channelErrors)];
  return new StoreError(lines.join(' '), { cause: storeErrors[0] });
}

async function clustersToUpdate(
  drain: Drain,
  rows: OutboxRow[],
  readFindings: ReadFindings,
): Promise<ClusterIdentity[]> {
  const { store, logs, receivers, owns } = drain;
  const withRows = new Map(rows.map(({ cluster }) => [cluster.key, cluster]));
  if (receivers.size === 0) return [...withRows.values()];

  // A finding that fired before any log was kept is found only by reading its cluster.
  const isKnown = (id: string) =>
    logs.headers.some((header) => header.id === id && header.owner === logs.owner && !header.isUnfiltered);
  const fleet = [...receivers.keys()].every(isKnown) ? [] : await store.fleet();
  const watched = [
    ...fleet.filter((entry) => !entry.retiredAt && owns(entry)),
    ...logs.all().map(({ cluster }) => cluster),
  ];
  const quiet = new Map(watched.filter(({ key }) => !withRows.has(key)).map((cluster) => [cluster.key, cluster]));
  return [...withRows.values(), ...(await findOutdatedClusters(drain, [...quiet.values()], readFindings))];
}

async function takeOutboxLease({ leases, receivers }: Drain): Promise<boolean> {
  while (!(await leases.take(OUTBOX_LEASE))) {
    if (receivers.size === 0 || !(await leases.waitForAnother())) return false;
  }
  return true;
}

function deliveryOf({ store, logs, now, signal, onError }: Drain, { header }: Receiver, read: ReadFindings): Delivery {
  return { now, signal, held: heldAlerts(header.id, logs, read, onError), silences: () => store.silences(now) };
}

async function receiversWithWork(drain: Drain, readFindings: ReadFindings): Promise<Receiver[]> {
  const all = [...drain.receivers.values()];
  const hasWork = all.map(
    async (receiver) =>
      drain.logs.ofReceiver(receiver.header.id).some(({ waiting }) => waiting.length > 0) ||
      receiver.channel.upkeep?.isDue(deliveryOf(drain, receiver, readFindings)).catch(drain.onError),
  );
  const answers = await Promise.all(hasWork);
  return all.filter((_, index) => answers[index]);
}

/** Each receiver starts as soon as its lease is free. Gives the results of those that did, in order. */
async function sendAll(drain: Drain, receivers: Receiver[]): Promise<SendResult[]> {
  const { store, logs, leases, closing, onSent } = drain;
  const results = receivers.map(async (receiver): Promise<SendResult[]> => {
    const { channel, header } = receiver;
    const lease = `${header.id}/${channel.destination?.() ?? ''}`;
    let hadToWait = false;
    for (; !(await leases.take(lease)); hadToWait = true) if (!(await leases.waitForAnother())) return [];
    try {
      // The drain that held the lease before may have sent some of what waited, and have sent it a moment ago.
      if (hadToWait) await pause(ONE_A_SECOND);
      const stored = (await logs.reload(header.id)) ?? header;
      const delivery = deliveryOf(drain, receiver, findingsReader(store));
      return [
        await sendWaiting(receiver, {
          store,
          logs,
          stored,
          delivery,
          closing,
          onSent: (entry) => onSent?.(channel, entry),
        }),
      ];
    } finally {
      await leases.release(lease);
    }
  });
  return (await Promise.all(results.map((result) => result.catch(drain.onError)))).flatMap((result) => result ?? []);
}
