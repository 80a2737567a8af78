import { setTimeout as pause } from 'node:timers/promises';
import { chunk } from 'es-toolkit/array/chunk';
import { uniq } from 'es-toolkit/array/uniq';
import type { ClusterIdentity } from '../model/cluster.ts';
import { messageOf } from '../model/errors.ts';
import { groupBy, grouped } from '../model/group.ts';
import { counted, listed } from '../model/text.ts';
import { formatDuration, SECOND } from '../model/time.ts';
import type { OutboxStore } from '../store/delivery.ts';
import type { DeliveryFailure, LogHeader } from '../store/receiver-log.ts';
import type { Channel, Delivery, Entry, Message, SendOutcome } from './channel.ts';
import { foldIntoWaves, halvesOf, splitMessage, splitToFit } from './fold.ts';
import { inParallel } from './in-parallel.ts';
import type { Logs } from './logs.ts';
import { type Queue, queueOf } from './queue.ts';
import type { Receiver } from './receivers.ts';
import { clipBytes, clusterKeysOf, isOneGroup } from './text/wording.ts';

const MOST_OVERLAPPING = 8;
const SLOW_ANSWER = 10 * SECOND;
/** After this many failed messages in a row, the fault is taken for the channel's. */
const MOST_FAILURES_IN_A_ROW = 25;

export interface SendResult {
  sent: number;
  messages: number;
  parked: number;
  errors: string[];
  warnings: string[];
  /** With the failures that remain. */
  header: LogHeader;
}

interface Sending {
  channel: Channel;
  queue: Queue;
  delivery: Delivery;
  onSent(entry: Entry): void;
  result: SendResult;
  /** By cluster key. A cluster's later notices wait behind the one that failed. */
  failed: Map<string, { cluster: ClusterIdentity; cause: string }>;
  failuresInARow: number;
  /** Set when the channel itself has failed. */
  fault?: string;
}

export interface SendContext {
  store: OutboxStore;
  /** The logs and the header, as they were read under the receiver's lease. */
  logs: Logs;
  stored: LogHeader;
  delivery: Delivery;
  /** No message is begun after it. */
  closing: AbortSignal;
  onSent(entry: Entry): void;
}

/** Sends a receiver all that waits, and does its upkeep. Needs its lease. Only the store's failure is thrown. */
export async function sendWaiting(
  receiver: Receiver,
  { store, logs, stored: header, delivery, closing, onSent }: SendContext,
): Promise<SendResult> {
  const { channel } = receiver;
  const { now, signal } = delivery;
  const queue = queueOf(receiver.header, logs, store, now);
  const result: SendResult = { sent: 0, messages: 0, parked: 0, errors: [], warnings: [], header };
  const sending: Sending = { channel, queue, delivery, onSent, result, failed: new Map(), failuresInARow: 0 };

  // Clusters whose message failed before go last, the least recently tried first, so that they hold up no others.
  const failedBefore = new Map(logs.ofReceiver(header.id).map(({ cluster, failure }) => [cluster.key, failure]));
  const triedAt = ([first]: Entry[]) => failedBefore.get(first?.cluster.key ?? '')?.at;
  const waves = [false, true].flatMap((isRetry) => {
    const inTurn = <T extends Entry[]>(all: T[]): T[] =>
      all
        .filter((one) => (triedAt(one) !== undefined) === isRetry)
        .sort((a, b) => (triedAt(a) ?? 0) - (triedAt(b) ?? 0));
    return [inTurn(queue.begun), ...foldIntoWaves(inTurn(queue.rows), channel)];
  });
  await sendBatches(
    sending,
    waves.flatMap((wave) => chunk(wave, channel.batchSize)),
    closing,
  );

  await queue.saveHeldBack();
  const behind = queue.behind();
  const mayRunUpkeep = !sending.fault && !signal.aborted && !closing.aborted;
  const upkeepFault = mayRunUpkeep
    ? await channel.upkeep?.run(delivery, behind).then(
        () => undefined,
        (error) => causeOf(error, signal),
      )
    : undefined;

  const byCause = groupBy(sending.failed.values(), ({ cause }) => cause);
  for (const [cause, clusters] of byCause) result.errors.push(`${cause}, for ${namesOf(clusters)}`);
  for (const cause of [sending.fault, upkeepFault]) if (cause) result.errors.push(cause);

  const failureOf = (cause: string | undefined, before?: DeliveryFailure): DeliveryFailure | undefined =>
    cause ? { cause: clipBytes(cause, 500), since: before?.since ?? now, at: now } : undefined;
  await inParallel(sending.failed.values(), ({ cluster, cause }) =>
    logs.update(cluster, header.id, (log) => ({ ...log, failure: failureOf(cause, log.failure) })),
  );
  const failures = {
    failure: failureOf(sending.fault, header.failure),
    upkeepFailure: mayRunUpkeep ? failureOf(upkeepFault, header.upkeepFailure) : header.upkeepFailure,
  };
  result.header = { ...receiver.header, ...failures };
  if (JSON.stringify(result.header) !== JSON.stringify(header)) await store.putLogHeader(result.header);
  return result;
}

async function sendBatches(sending: Sending, batches: Message[][], closing: AbortSignal): Promise<void> {
  const { channel, delivery, failed } = sending;
  const stack = batches.toReversed();
  const underWay = new Map<Promise<void>, Set<string>>();
  const storeErrors: unknown[] = [];
  // A part of a message can be longer than the whole, which showed another cluster in full.
  const putBack = (messages: Message[], batchSize: number): void => {
    const fitting = messages.flatMap((message) => splitToFit(message, channel));
    stack.push(...chunk(fitting, batchSize).toReversed());
  };

  while (!sending.fault && !delivery.signal.aborted && !closing.aborted && storeErrors.length === 0) {
    const next = stack.at(-1);
    const keys = clusterKeysOf(next?.flat() ?? []);
    const sharesCluster = [...underWay.values()].some((others) => keys.some((key) => others.has(key)));
    if (!next || sharesCluster || underWay.size >= MOST_OVERLAPPING) {
      if (underWay.size === 0) break;
      await Promise.race(underWay.keys());
      continue;
    }
    stack.pop();
    if (keys.some((key) => failed.has(key))) {
      const others = next
        .map((message) => message.filter(({ cluster }) => !failed.has(cluster.key)))
        .filter((message): message is Message => message.length > 0);
      putBack(others, channel.batchSize);
      continue;
    }

    const attempt: Promise<void> = sendBatch(sending, next)
      .then((again) => putBack(again, 1))
      .catch((error) => void storeErrors.push(error))
      .finally(() => underWay.delete(attempt));
    underWay.set(attempt, new Set(keys));
    await (channel.overlapAfter
      ? Promise.race([attempt, pause(channel.overlapAfter, undefined, { ref: false })])
      : attempt);
  }
  await Promise.all(underWay.keys());
  if (storeErrors.length > 0) throw storeErrors[0];
}

/** Gives the parts of the messages that are to be tried again, to find the notice or the cluster at fault. */
async function sendBatch(sending: Sending, batch: Message[]): Promise<Message[]> {
  const { channel, queue, delivery, result } = sending;
  const started = performance.now();
  let outcomes: SendOutcome[];
  try {
    outcomes = await channel.send(batch, { ...delivery, progress: queue.progress });
  } catch (error) {
    sending.fault ??= causeOf(error, delivery.signal);
    return [];
  }
  const took = performance.now() - started;
  const sent = batch.filter((_, index) => outcomes[index]?.type === 'sent');
  if (sent.length > 0 && took > SLOW_ANSWER) result.warnings.push(`took ${formatDuration(took)} to answer`);
  await queue.markDone(sent.flat());
  result.messages += sent.length;
  result.sent += sent.flat().length;
  for (const entry of sent.flat()) sending.onSent(entry);

  const again: Message[] = [];
  for (const [index, message] of batch.entries()) {
    const outcome = outcomes[index] ?? { type: 'failed', cause: 'no answer for a message' };
    const [{ cluster }] = message;
    sending.failuresInARow = outcome.type === 'failed' ? sending.failuresInARow + 1 : 0;
    if (outcome.type === 'failed') {
      const clusters = grouped(message, (entry) => entry.cluster.key);
      if (clusters.length > 1) again.push(...halvesOf(clusters).map((half) => half.flat() as Message));
      else sending.failed.set(cluster.key, { cluster, cause: outcome.cause });
      if (sending.failuresInARow >= MOST_FAILURES_IN_A_ROW) sending.fault ??= outcome.cause;
    } else if (outcome.type === 'refused') {
      const isIndivisible = channel.summarisesGroups ? isOneGroup(message) : message.length === 1;
      if (isIndivisible) await park(sending, message, outcome.cause);
      else again.push(...splitMessage(message));
    }
  }
  return again;
}

async function park({ queue, result }: Sending, message: Message, cause: string): Promise<void> {
  await queue.park(message, cause);
  result.parked += message.length;
  const what = message.length > 1 ? counted(message.length, 'notice') : 'a notice';
  result.errors.push(`parked ${what} of ${message[0].cluster.name}: ${cause}`);
}

/** Rethrows a failure of the store. */
function causeOf(error: unknown, signal: AbortSignal): string {
  if ((error as Error | undefined)?.name === 'StoreError') throw error;
  return signal.aborted ? 'stopped before it answered' : messageOf(error);
}

function namesOf(clusters: { cluster: ClusterIdentity }[]): string {
  const names = uniq(clusters.map(({ cluster }) => cluster.name));
  return listed(names.length > 4 ? [...names.slice(0, 3), counted(names.length - 3, 'more cluster')] : names);
}
