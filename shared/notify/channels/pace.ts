import { setTimeout as pause } from 'node:timers/promises';
import type { Duration } from '../../model/time.ts';

/** The interval for at most two requests a second, with a margin for timers that fire early. */
export const TWO_A_SECOND: Duration = 510;

/** By destination, when its latest request ended. */
const lastRequests = new Map<string, Promise<number>>();

/**
 * Makes a request once the one before it to this destination has been over for `interval`. Counting from the
 * answer keeps the interval at the receiver, however long a request is on its way.
 */
export function paced<T>(
  destination: string,
  interval: Duration,
  signal: AbortSignal,
  request: () => Promise<T>,
): Promise<T> {
  const answer = (lastRequests.get(destination) ?? Promise.resolve(-Infinity)).then(async (endedAt) => {
    const wait = endedAt + interval - performance.now();
    if (wait > 0) await pause(wait, undefined, { signal });
    return request();
  });
  const ended = (): number => performance.now();
  lastRequests.set(destination, answer.then(ended, ended));
  return answer;
}
