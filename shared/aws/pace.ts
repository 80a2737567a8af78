import { randomInt } from 'node:crypto';
import { type Duration, SECOND } from '../model/time.ts';

export interface Rate {
  perSecond: number;
  /** How many calls may go at once after a quiet time. */
  burst: number;
}

/** Spaces out the calls that count against one of AWS's quotas. */
export interface Pace {
  /** Resolves when a call may go. A call that is aborted before then uses up nothing. */
  turn(signal: AbortSignal, goesFirst?: boolean): Promise<void>;
  /** Lets no call go for this long, and no burst after it. */
  hold(duration: Duration): void;
}

/**
 * A token bucket. The next call is drawn by lot, so that processes which keep nothing, and have no time for all their
 * calls, do not all leave out the same ones.
 */
export function startPace({ perSecond, burst }: Rate): Pace {
  const gap = SECOND / perSecond;
  const waiting = new Map<() => void, boolean>();
  let nextAt = Number.NEGATIVE_INFINITY;
  let timer: NodeJS.Timeout | undefined;

  function drawNext(): (() => void) | undefined {
    const all = [...waiting.keys()];
    return all.find((go) => waiting.get(go)) ?? all[randomInt(all.length)];
  }

  function release(): void {
    const now = performance.now();
    nextAt = Math.max(nextAt, now - (burst - 1) * gap);
    for (; waiting.size > 0 && nextAt <= now; nextAt += gap) drawNext()?.();
    clearTimeout(timer);
    timer = waiting.size > 0 ? setTimeout(release, nextAt - now) : undefined;
  }

  return {
    turn: (signal, goesFirst = false) =>
      new Promise((resolve, reject) => {
        signal.throwIfAborted();
        function go(): void {
          waiting.delete(go);
          signal.removeEventListener('abort', leave);
          resolve();
        }
        function leave(): void {
          waiting.delete(go);
          if (waiting.size === 0) release();
          reject(signal.reason);
        }
        waiting.set(go, goesFirst);
        signal.addEventListener('abort', leave, { once: true });
        timer ??= setTimeout(release, 0);
      }),
    hold(duration) {
      nextAt = Math.max(nextAt, performance.now() + duration);
    },
  };
}
