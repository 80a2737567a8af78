import { setTimeout as pause } from 'node:timers/promises';
import { SendMessageBatchCommand, SQSClient } from '@aws-sdk/client-sqs';
import pLimit from 'p-limit';
import { messageOf } from '../model/errors.ts';
import { CLIENT_OPTIONS, callAws, memoize } from './call.ts';

const BATCH_ENTRIES = 10;
/** What SQS allows for one message, and for all the messages of a batch together. */
export const BATCH_BYTES = 1024 * 1024;
const BATCHES_AT_ONCE = 10;
const ATTEMPTS = 4;

// The configured endpoint wins over the host in a queue's URL, as it does for every other service.
const connect = memoize(() => new SQSClient({ ...CLIENT_OPTIONS, useQueueUrlAsEndpoint: false }));

export interface Unsent<T> {
  value: T;
  cause: string;
}

interface Message<T> {
  value: T;
  body: string;
}

/** Sends each value as JSON, and returns those that could not be sent. */
export async function enqueue<T>(queueUrl: string, values: readonly T[], signal?: AbortSignal): Promise<Unsent<T>[]> {
  const unsent: Unsent<T>[] = [];
  const batches: Message<T>[][] = [];
  let room = 0;
  for (const value of values) {
    const body = bodyOf(value);
    const size = Buffer.byteLength(body);
    if (size > BATCH_BYTES) {
      unsent.push({ value, cause: `Its message has ${size} bytes, and SQS allows ${BATCH_BYTES}.` });
      continue;
    }
    if (size > room || batches.at(-1)?.length === BATCH_ENTRIES) {
      batches.push([]);
      room = BATCH_BYTES;
    }
    batches.at(-1)?.push({ value, body });
    room -= size;
  }
  const failed = await pLimit(BATCHES_AT_ONCE).map(batches, (batch) => sendBatch(queueUrl, batch, signal));
  return [...unsent, ...failed.flat()];
}

/** JSON escapes every character that SQS refuses, but for these two. */
function bodyOf(value: unknown): string {
  return JSON.stringify(value).replace(/[\ufffe\uffff]/g, (character) => `\\u${character.charCodeAt(0).toString(16)}`);
}

/** A batch gets status 200 even when some of its entries fail, and the SDK does not retry those. */
async function sendBatch<T>(QueueUrl: string, batch: Message<T>[], signal?: AbortSignal): Promise<Unsent<T>[]> {
  const unsent: Unsent<T>[] = [];
  let left = batch;
  for (let attempt = 1; left.length > 0; attempt++) {
    if (attempt > 1) await pause(50 * 2 ** attempt * Math.random());
    const Entries = left.map(({ body }, index) => ({ Id: String(index), MessageBody: body }));
    try {
      const { Successful = [], Failed = [] } = await callAws('send to the queue', signal, () =>
        connect().send(new SendMessageBatchCommand({ QueueUrl, Entries }), { abortSignal: signal }),
      );
      left = left.filter(({ value }, index) => {
        if (Successful.some(({ Id }) => Id === String(index))) return false;
        const failure = Failed.find(({ Id }) => Id === String(index));
        if (!failure?.SenderFault && attempt < ATTEMPTS) return true;
        unsent.push({ value, cause: `SQS did not take it: ${failure?.Message ?? failure?.Code ?? 'no reason given'}` });
        return false;
      });
    } catch (error) {
      return [...unsent, ...left.map(({ value }) => ({ value, cause: messageOf(error) }))];
    }
  }
  return unsent;
}
