import { setTimeout as pause } from 'node:timers/promises';
import type { TransactionCanceledException } from '@aws-sdk/client-dynamodb';
import { messageOf, StoreError } from '../../model/errors.ts';
import { printable } from '../../model/text.ts';

export const ATTEMPTS = 6;

/** The SDK does not retry the first five. It does the last two, but a burst of parts can outlast its attempts. */
const TRANSIENT = new Set([
  'TransactionConflict',
  'TransactionConflictException',
  'TransactionInProgressException',
  'ThrottlingError',
  'ProvisionedThroughputExceeded',
  'ProvisionedThroughputExceededException',
  'ThrottlingException',
]);

/** The error's name and, for a transaction, the reason that each of its actions gave. */
function codesOf(error: unknown): string[] {
  const { name, CancellationReasons: reasons = [] } = error as TransactionCanceledException;
  return [name, ...reasons.map(({ Code }) => Code ?? '')];
}

function isConditionFailure(error: unknown): boolean {
  return codesOf(error).some((code) => code === 'ConditionalCheckFailedException' || code === 'ConditionalCheckFailed');
}

/** Whether a write's condition held. Any other failure is thrown. */
export function conditionHeld(write: Promise<unknown>): Promise<boolean> {
  return write.then(
    () => true,
    (error) => (isConditionFailure(error) ? false : Promise.reject(error)),
  );
}

/** The index is absent or still being filled, or the role has no access to it. */
export function isIndexUnavailable(error: unknown): boolean {
  return ['ValidationException', 'ResourceNotFoundException', 'AccessDeniedException'].includes((error as Error).name);
}

export async function retryTransient<T>(request: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await request();
    } catch (error) {
      const isTransient = !isConditionFailure(error) && codesOf(error).some((code) => TRANSIENT.has(code));
      if (!isTransient || attempt === ATTEMPTS) throw error;
      await backOff(attempt);
    }
  }
}

export function backOff(attempt: number): Promise<void> {
  return pause((1 + Math.random()) * 10 * 2 ** attempt);
}

/** Turns the SDK's error into a message for the user. */
export function tableFailure(place: string, verb: string, error: unknown): StoreError {
  const { name } = error as Error;
  if (name === 'StoreError') return error as StoreError;
  const cause = printable(messageOf(error)).replace(/\.$/, '');
  const say = (text: string) => new StoreError(`${place} ${text}`, { cause: error });
  if (name === 'ResourceNotFoundException') return say('does not exist. Check its name, the region and the account.');
  if (/key schema|key element|missing the key/i.test(cause)) {
    return say('is not a rotawatch table: its keys must be the strings pk and sk.');
  }
  if (cause.includes('Region is missing')) return say('needs a region. Give one, or name the table by its ARN.');
  return say(`could not be ${verb}: ${name && name !== 'Error' ? `${name}: ` : ''}${cause}.`);
}
