import { setMaxListeners } from 'node:events';
import { setTimeout as pause } from 'node:timers/promises';
import type { ClusterIdentity } from '../model/cluster.ts';
import { printable } from '../model/text.ts';
import { type Duration, type Instant, SECOND } from '../model/time.ts';
import { type DrainStore, rowId, type WaitingRow } from '../store/delivery.ts';
import { backlogOf } from './backlog.ts';
import type { Channel, Delivery, Entry } from './channel.ts';
import { channelQueue } from './channel-queue.ts';
import { type Leases, leasesFor } from './leases.ts';
import { distinct } from './lists.ts';
import { TWO_A_SECOND } from './pace.ts';
import { type Plan, type PlanContext, planDelivery, reviewClusters } from './plan.ts';
import { type Receiver, receiversOf } from './receivers.ts';
import { rowWriter } from './row-writer.ts';
import { type SendResult, sendQueue } from './send.ts';
import { findingsReader } from './stored-findings.ts';

export interface DrainOptions {
  /** Nothing is sent after this long, 45 s by default. Recording what was sent takes a moment more. */
  timeout?: Duration;
  signal?: AbortSignal;
  /** How long to wait for another drain, which may have read the outbox before the latest notice. 15 s by default. */
  patience?: Duration;
  /** Where configurations share a store, the clusters whose notices are for these channels. The default is all. */
  owns?: (cluster: ClusterIdentity) => boolean;
  clock?: () => Instant;
  /**
   * Look for open findings with a new audience even when no notice waits, which reads their clusters. This is the
   * default, unless all channels are SNS topics: such an idle drain costs one read.
   */
  review?: boolean;
  /** Called for each notice that a channel took. */
  onSent?: (channel: Channel, entry: Entry) => void;
}

export interface Drained {
  /** Deliveries: a notice counts once for each channel that took it. */
  sent: number;
  /** The messages that carried them. */
  messages: number;
  parked: number;
  /** Old notices that no channel was configured for. */
  discarded: number;
  /** Notices that one of these channels is still owed, and the age of the oldest, or 0. */
  waiting: number;
  oldestAge: Duration;
  /** Notices that wait for a channel which is not among these. */
  kept: number;
  /** How long a channel has been unable to renew what it holds open, or 0. */
  upkeepFailingFor: Duration;
  /** Another drain held the lease, so this one sent nothing. */
  busy: boolean;
  /** A line for each distinct failure, without secrets. */
  errors: string[];
  /** The same for what is not yet a failure. */
  warnings: string[];
}

/** A channel's failure is in the result. Only the store's makes it fail, with a `StoreError`. */
export async function drainOutbox(
  store: DrainStore,
  channels: Channel[],
  options: DrainOptions = {},
): Promise<Drained> {
  const { timeout = 45 * SECOND, patience = 15 * SECOND, owns = () => true, clock = Date.now, onSent } = options;
  const deadline = AbortSignal.timeout(Math.max(0, Math.floor(timeout)));
  const signal = options.signal ? AbortSignal.any([deadline, options.signal]) : deadline;
  setMaxListeners(0, signal);
  const leases = leasesFor(store, { timeout, patience, clock, signal });
  const receivers = receiversOf(channels);
  const context: PlanContext = { store, receivers, owns, now: clock(), signal, stepTime: timeout / 5 };

  const report = ({ rows, results }: Sent, more: Partial<Drained> = {}): Drained => {
    const now = clock();
    const { waiting, kept, oldestAge } = backlogOf(rows, receivers, now);
    const inOrder = [...receivers.values()].flatMap((receiver) => {
      const result = results.get(receiver);
      return result ? [{ ...result, name: receiver.channel.name }] : [];
    });
    const total = (field: 'sent' | 'messages' | 'parked') => inOrder.reduce((sum, result) => sum + result[field], 0);
    const lines = (field: 'errors' | 'warnings') =>
      distinct(inOrder.flatMap((result) => result[field].map((line) => printable(`${result.name}: ${line}`))));
    const ranOut = waiting > 0 && deadline.aborted;
    return {
      ...{ sent: total('sent'), messages: total('messages'), parked: total('parked'), discarded: 0 },
      ...{ waiting, oldestAge, kept, busy: false },
      upkeepFailingFor: Math.max(0, ...inOrder.map(({ failures }) => now - (failures.upkeep?.since ?? now))),
      errors: [...lines('errors'), ...(ranOut ? ['The time for sending ran out.'] : [])],
      warnings: lines('warnings'),
      ...more,
    };
  };

  const found = (await store.outbox()).filter(({ cluster }) => owns(cluster));
  const nothingSent: Sent = { rows: found, results: new Map() };
  const reviews = options.review ?? channels.some((channel) => !channel.subscriptions || channel.upkeep);
  if (found.length === 0 && !reviews) return report(nothingSent);

  const readFindings = findingsReader(store);
  const review = await reviewClusters(context, found, readFindings);
  const all = [...receivers.values()];
  const isDue = await Promise.all(
    all.map(({ channel }) => channel.upkeep?.isDue({ store, now: context.now, signal, readFindings })),
  );
  // The usual run finds nothing to do, and then writes nothing.
  if (found.length === 0 && !review.isDue && !isDue.includes(true)) return report(nothingSent);

  try {
    while (!(await leases.takeOutbox())) {
      if (channels.length === 0 || !(await leases.waitForAnother())) return report(nothingSent, { busy: true });
    }
    const plan = await planDelivery(context, review);
    await leases.endPlanning();
    const { byChannel } = backlogOf(plan.rows, receivers, context.now);
    const withWork = all.filter(({ id }, index) => byChannel.has(id) || isDue[index]);
    const sent = await sendAll(withWork, plan, leases, context, onSent);
    return report(sent, { discarded: plan.discarded, busy: withWork.length > 0 && sent.results.size === 0 });
  } finally {
    await leases.releaseAll();
  }
}

interface Sent {
  /** What is left in the outbox. */
  rows: WaitingRow[];
  results: Map<Receiver, SendResult>;
}

/** Each channel starts as soon as its lease is free. */
async function sendAll(
  withWork: Receiver[],
  plan: Plan,
  leases: Leases,
  { store, receivers, now, signal }: PlanContext,
  onSent: DrainOptions['onSent'],
): Promise<Sent> {
  const writer = rowWriter(store, receivers);
  const results = new Map<Receiver, SendResult>();
  const planned = new Map(plan.rows.map((row) => [rowId(row), row]));
  const runs: Promise<unknown>[] = [];
  const storeErrors: unknown[] = [];

  async function start(leased: Receiver[], hadToWait: boolean): Promise<void> {
    // The drain that held a lease before may have sent some of what was planned, and have sent it a moment ago.
    if (hadToWait) await pause(TWO_A_SECOND);
    const current = new Map((await store.outbox()).map((row) => [rowId(row), row]));
    for (const id of planned.keys()) if (!current.has(id)) planned.delete(id);
    const rows = [...current].flatMap(([id, { progress }]) => {
      const row = planned.get(id);
      return row ? [Object.assign(row, { progress })] : [];
    });
    const delivery: Delivery = { store, now, signal, readFindings: findingsReader(store) };
    for (const receiver of leased) {
      const { channel } = receiver;
      const queue = channelQueue(receiver, rows, { store, receivers, open: plan.open, writer, now });
      const run = sendQueue(channel, queue, delivery, (entry) => onSent?.(channel, entry))
        .then((result) => results.set(receiver, result))
        .catch((error) => storeErrors.push(error))
        .finally(() => leases.releaseChannel(channel));
      runs.push(run);
    }
  }

  try {
    let waiting = withWork;
    for (let hadToWait = false; waiting.length > 0; hadToWait = true) {
      if (hadToWait && !(await leases.waitForAnother())) break;
      const taken = await Promise.all(waiting.map(({ channel }) => leases.takeChannel(channel)));
      const leased = waiting.filter((_, index) => taken[index]);
      waiting = waiting.filter((_, index) => !taken[index]);
      if (leased.length > 0) await start(leased, hadToWait);
    }
  } finally {
    await Promise.all(runs);
  }
  if (storeErrors.length > 0) throw storeErrors[0];
  return { rows: [...[...planned.values()].filter((row) => !writer.isRemoved(row)), ...plan.unaddressed], results };
}
