import { setTimeout as pause } from 'node:timers/promises';
import { messageOf } from '../model/errors.ts';
import { groupBy } from '../model/group.ts';
import { counted, listed } from '../model/text.ts';
import { formatDuration, SECOND } from '../model/time.ts';
import type { Channel, Delivery, Entry, Message, Outcome } from './channel.ts';
import { type ChannelFailures, type Failure, readFailures, saveFailures } from './channel-memos.ts';
import type { ChannelQueue } from './channel-queue.ts';
import { foldIntoWaves, halvesOf } from './fold.ts';
import { chunked, distinct } from './lists.ts';
import { clipBytes, clusterKeysOf } from './wording.ts';

/** After this long without an answer, another cluster's message starts beside it. */
const OVERLAP_AFTER = SECOND;
const MOST_OVERLAPPING = 8;
const SLOW_ANSWER = 10 * SECOND;
/** After this many failed messages in a row, the fault is taken for the channel's. */
const MOST_FAILURES_IN_A_ROW = 25;
const MOST_REMEMBERED_CLUSTERS = 1000;

export interface SendResult {
  sent: number;
  messages: number;
  parked: number;
  errors: string[];
  warnings: string[];
  failures: ChannelFailures;
}

interface Sending {
  channel: Channel;
  queue: ChannelQueue;
  delivery: Delivery;
  onSent(entry: Entry): void;
  result: SendResult;
  /** By cluster key. A cluster's later notices wait behind the one that failed. */
  failed: Map<string, { name: string; cause: string }>;
  failuresInARow: number;
  /** Set when the channel itself has failed. */
  fault?: string;
}

/** Sends one channel all that it is owed, and does its upkeep. Needs its lease. Only the store's failure is thrown. */
export async function sendQueue(
  channel: Channel,
  queue: ChannelQueue,
  delivery: Delivery,
  onSent: (entry: Entry) => void,
): Promise<SendResult> {
  const { store, now, signal } = delivery;
  const earlier = await readFailures(store, channel.id);
  const result: SendResult = { sent: 0, messages: 0, parked: 0, errors: [], warnings: [], failures: earlier };
  const sending: Sending = { channel, queue, delivery, onSent, result, failed: new Map(), failuresInARow: 0 };

  // Clusters whose message failed before go last, the least recently tried first, so that they hold up no others.
  const failedBefore = new Map(earlier.clusters);
  const triedAt = ([first]: Entry[]) => failedBefore.get(first?.cluster.key ?? '')?.at;
  const fresh = queue.rows.filter((row) => triedAt(row) === undefined);
  const retried = queue.rows.filter((row) => triedAt(row) !== undefined);
  retried.sort((a, b) => (triedAt(a) ?? 0) - (triedAt(b) ?? 0));
  const waves = [fresh, retried].flatMap((rows) => foldIntoWaves(rows, channel));
  await sendBatches(
    sending,
    waves.flatMap((wave) => chunked(wave, channel.batchSize)),
  );

  await queue.saveRest();
  const behind = queue.behind();
  const mayRunUpkeep = !sending.fault && !signal.aborted;
  const upkeepFault = mayRunUpkeep
    ? await channel.upkeep?.run(delivery, behind).catch((error) => causeOf(error, signal))
    : undefined;

  const byCause = groupBy([...sending.failed.values()], ({ cause }) => cause);
  for (const [cause, clusters] of byCause) result.errors.push(`${cause}, for ${namesOf(clusters)}`);
  for (const cause of [sending.fault, upkeepFault]) if (cause) result.errors.push(cause);

  const failure = (cause: string, before?: Failure): Failure => {
    return { cause: clipBytes(cause, 500), since: before?.since ?? now, at: now };
  };
  for (const { cluster } of retried.flat()) if (!behind.has(cluster.key)) failedBefore.delete(cluster.key);
  for (const [key, { cause }] of sending.failed) failedBefore.set(key, failure(cause, failedBefore.get(key)));
  result.failures = {
    channel: sending.fault ? failure(sending.fault, earlier.channel) : undefined,
    upkeep: mayRunUpkeep ? (upkeepFault ? failure(upkeepFault, earlier.upkeep) : undefined) : earlier.upkeep,
    clusters: [...failedBefore].slice(-MOST_REMEMBERED_CLUSTERS),
  };
  if (JSON.stringify(result.failures) !== JSON.stringify(earlier))
    await saveFailures(store, channel.id, result.failures);
  return result;
}

async function sendBatches(sending: Sending, batches: Message[][]): Promise<void> {
  const { channel, delivery, failed } = sending;
  const stack = batches.toReversed();
  const underWay = new Map<Promise<void>, Set<string>>();
  const storeErrors: unknown[] = [];

  while (!sending.fault && !delivery.signal.aborted && storeErrors.length === 0) {
    const next = stack.at(-1);
    const keys = clusterKeysOf(next?.flat() ?? []);
    const sharesCluster = [...underWay.values()].some((others) => keys.some((key) => others.has(key)));
    if (!next || sharesCluster || underWay.size >= MOST_OVERLAPPING) {
      if (underWay.size === 0) break;
      await Promise.race(underWay.keys());
      continue;
    }
    stack.pop();
    const batch = next
      .map((message) => message.filter(({ cluster }) => !failed.has(cluster.key)))
      .filter((message): message is Message => message.length > 0);
    if (batch.length === 0) continue;

    const attempt: Promise<void> = sendBatch(sending, batch)
      .then((again) => void stack.push(...again.toReversed().map((message) => [message])))
      .catch((error) => void storeErrors.push(error))
      .finally(() => underWay.delete(attempt));
    underWay.set(attempt, new Set(keys));
    await (channel.allowsOverlap ? Promise.race([attempt, pause(OVERLAP_AFTER, undefined, { ref: false })]) : attempt);
  }
  await Promise.all(underWay.keys());
  if (storeErrors.length > 0) throw storeErrors[0];
}

/** Gives the parts of the messages that are to be tried again, to find the notice or the cluster at fault. */
async function sendBatch(sending: Sending, batch: Message[]): Promise<Message[]> {
  const { channel, queue, delivery, result } = sending;
  const started = performance.now();
  let outcomes: Outcome[];
  try {
    outcomes = await channel.send(batch, delivery);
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
      const clusters = [...groupBy(message, (entry) => entry.cluster.key).values()];
      if (clusters.length > 1) again.push(...halvesOf(clusters).map((half) => half.flat() as Message));
      else sending.failed.set(cluster.key, { name: cluster.name, cause: outcome.cause });
      if (sending.failuresInARow >= MOST_FAILURES_IN_A_ROW) sending.fault ??= outcome.cause;
    } else if (outcome.type === 'refused' && message.length > 1) {
      again.push(...(halvesOf(message) as Message[]));
    } else if (outcome.type === 'refused') {
      await queue.park(message[0], outcome.cause);
      result.parked++;
      result.errors.push(`parked a notice of ${cluster.name}: ${outcome.cause}`);
    }
  }
  return again;
}

/** Throws the store's own failure on. */
function causeOf(error: unknown, signal: AbortSignal): string {
  if ((error as Error | undefined)?.name === 'StoreError') throw error;
  return signal.aborted ? 'stopped before it answered' : messageOf(error);
}

function namesOf(clusters: { name: string }[]): string {
  const names = distinct(clusters.map(({ name }) => name));
  return listed(names.length > 4 ? [...names.slice(0, 3), counted(names.length - 3, 'more cluster')] : names);
}
