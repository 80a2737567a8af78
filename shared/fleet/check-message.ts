import { once } from 'node:events';
import { sumBy } from 'es-toolkit/math/sumBy';
import * as z from 'zod';
import type { Checked } from '../check.ts';
import { parseSpec } from '../config/spec.ts';
import { messageOf } from '../model/errors.ts';
import type { Duration } from '../model/time.ts';
import type { ClusterSize } from '../model/work.ts';
import type { OnCorrupt } from '../store/corrupt-items.ts';
import type { CheckStore, SizeStore } from '../store/store.ts';
import type { QueuedCluster } from './batches.ts';
import { type MeasuredOptions, measuredCheck } from './measured-check.ts';
import { LEAST_SHARE, sizeAfter, WHOLE_SHARE } from './size.ts';

export interface Message {
  /** One cluster, or a list of clusters. */
  body: string;
  /** Counts from 1. */
  delivery: number;
}

export interface MessageOptions extends MeasuredOptions {
  store: CheckStore & SizeStore;
  /** The time until `signal`. */
  timeLeft(): Duration;
  /** Later than `signal`: the moment to stop waiting even for the store. */
  giveUp: AbortSignal;
}

export type ClusterOutcome =
  | ({ type: 'checked'; sizeFailure?: string } & Checked)
  /** It was taken out of its batch too late to be checked. The next round gives it an invocation of its own. */
  | { type: 'postponed'; cluster: string }
  | { type: 'failed'; cluster?: string; cause: string };

/** A cluster that must leave its batch, with all that is known of its size. */
type Outgrown = { type: 'outgrown'; cluster: QueuedCluster };

const sizeSchema = z.object({
  size: z.object({ share: z.number().positive(), isolated: z.literal(true).optional() }).optional(),
});

/** A store for one batch of checks, which reads the silences once for them all, and passes over a corrupt one. */
export function sharingSilences<T extends CheckStore>(store: T, onCorrupt: OnCorrupt): T {
  let silences: ReturnType<CheckStore['silences']> | undefined;
  return { ...store, silences: (endingAfter: number) => (silences ??= store.silences(endingAfter, onCorrupt)) };
}

/** Checks the clusters that a queue's message describes. Never fails. */
export async function checkMessage({ body, delivery }: Message, options: MessageOptions): Promise<ClusterOutcome[]> {
  const { clusters, refused } = parseMessage(body);
  const isBatch = clusters.length > 1;
  // One of them may have ended the last invocation. In one of the two orders, each of the others comes before that one.
  if (isBatch && delivery > 1) {
    return [...refused, ...(await checkEachAlone(delivery % 2 === 0 ? clusters : clusters.toReversed(), options))];
  }

  const reservedBy = ({ size }: QueuedCluster): number => size?.share ?? LEAST_SHARE;
  const reserved = sumBy(clusters, reservedBy);
  const allowedTo = (cluster: QueuedCluster): number =>
    isBatch ? (WHOLE_SHARE * reservedBy(cluster)) / reserved : Number.POSITIVE_INFINITY;
  // The checks run at once, and so share the time that is billed while they wait for the network.
  const outcomes = await Promise.all(clusters.map((cluster) => checkAndSize(cluster, allowedTo(cluster), options)));
  const outgrown = outcomes.flatMap((outcome) => (outcome.type === 'outgrown' ? outcome.cluster : []));
  const ended = outcomes.filter((outcome) => outcome.type !== 'outgrown');
  return [...refused, ...ended, ...(await checkEachAlone(outgrown, options))];
}

function parseMessage(body: string): { clusters: QueuedCluster[]; refused: ClusterOutcome[] } {
  let values: unknown[];
  try {
    values = [JSON.parse(body)].flat();
  } catch {
    return { clusters: [], refused: [{ type: 'failed', cause: 'the message is not JSON' }] };
  }
  const clusters: QueuedCluster[] = [];
  const refused: ClusterOutcome[] = [];
  for (const value of values) {
    try {
      clusters.push({ ...parseSpec(value), ...sizeSchema.safeParse(value).data });
    } catch (error) {
      refused.push({ type: 'failed', cause: messageOf(error) });
    }
  }
  return { clusters, refused };
}

/** Each is marked before its check. So if that check ends the invocation, the next round keeps it from the others. */
async function checkEachAlone(clusters: readonly QueuedCluster[], options: MessageOptions): Promise<ClusterOutcome[]> {
  const outcomes: ClusterOutcome[] = [];
  for (const cluster of clusters) {
    const size: ClusterSize = { share: LEAST_SHARE, ...cluster.size, isolated: true };
    const cause = await storeSize(cluster, size, options);
    if (cause !== undefined) outcomes.push({ type: 'failed', cluster: cluster.name, cause });
    else if (options.timeLeft() < cluster.timeout) outcomes.push({ type: 'postponed', cluster: cluster.name });
    else {
      const outcome = await checkAndSize({ ...cluster, size }, Number.POSITIVE_INFINITY, options);
      if (outcome.type !== 'outgrown') outcomes.push(outcome);
    }
  }
  return outcomes;
}

async function checkAndSize(
  { size: earlier, ...spec }: QueuedCluster,
  allowedShare: number,
  options: MessageOptions,
): Promise<ClusterOutcome | Outgrown> {
  try {
    const measured = await beforeGivingUp(() => measuredCheck(spec, allowedShare, options), options);
    const size = sizeAfter(earlier, measured.measurement);
    if (measured.type === 'outgrown') return { type: 'outgrown', cluster: { ...spec, size } };
    // An entry that is written anew has no size.
    const isStored = size.share === earlier?.share && !earlier.isolated && !measured.wroteEntry;
    const sizeFailure = isStored ? undefined : await storeSize(spec, size, options);
    return { type: 'checked', ...measured.checked, sizeFailure };
  } catch (error) {
    return { type: 'failed', cluster: spec.name, cause: messageOf(error) };
  }
}

/** Gives the cause if it fails. */
function storeSize({ key }: QueuedCluster, size: ClusterSize, options: MessageOptions): Promise<string | undefined> {
  return beforeGivingUp(() => options.store.putSize(key, size), options).then(() => undefined, messageOf);
}

async function beforeGivingUp<T>(work: () => Promise<T>, { giveUp }: MessageOptions): Promise<T> {
  giveUp.throwIfAborted();
  const late = once(giveUp, 'abort').then(() => Promise.reject(new Error('Time ran out before the check was stored.')));
  return Promise.race([work(), late]);
}
