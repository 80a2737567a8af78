import { setMaxListeners } from 'node:events';
import QuickLRU from 'quick-lru';
import { type Duration, type Instant, MINUTE } from '../model/time.ts';
import { ProbeError, probeError } from '../net/failure.ts';

export interface ReadOptions {
  signal: AbortSignal;
  /** Nothing older is taken from the cache. A read that is under way is always joined. */
  maxAge?: Duration;
}

interface Read<T> {
  value: T;
  /** By this machine's clock. */
  readAt: Instant;
}

/** `previous` is what the cache last held for the key, however old. */
type Reader<T> = (signal: AbortSignal, previous: T | undefined) => Promise<T>;

export interface ReadCache<T> {
  get(key: unknown[], options: ReadOptions, read: Reader<T>): Promise<T>;
  /** What is kept and not yet too old. It reads nothing. */
  peek(key: unknown[]): T | undefined;
}

/** Long enough for a round of checks to pay for a failure once, and shorter than the time to the next round. */
export const FAILURE_KEPT_FOR: Duration = MINUTE;

const everyCache = new Set<{ clear(): void }>();

/** Makes this process as one that has just started. */
export function forgetAwsReads(): void {
  for (const cache of everyCache) cache.clear();
}

/** A bounded map that `forgetAwsReads` empties. */
export function boundedMap<T>(maxSize: number): QuickLRU<string, T> {
  const map = new QuickLRU<string, T>({ maxSize });
  everyCache.add(map);
  return map;
}

interface Pending<T> {
  result: Promise<T>;
  controller: AbortController;
  callers: number;
}

/** Callers of one key share a read. It goes on until the last of them gives up, and never after that. */
export function readCache<T>({ size, keptFor }: { size: number; keptFor: Duration }): ReadCache<T> {
  const kept = boundedMap<Read<T> | { error: ProbeError; readAt: Instant }>(size);
  const pending = new Map<string, Pending<T>>();

  function start(key: string, read: Reader<T>, previous: T | undefined): Pending<T> {
    const controller = new AbortController();
    setMaxListeners(0, controller.signal);
    const readAt = Date.now();
    const result = read(controller.signal, previous).then(
      (value) => {
        if (!controller.signal.aborted) kept.set(key, { value, readAt });
        return value;
      },
      (error) => {
        if (!controller.signal.aborted) kept.set(key, { error: probeError(error), readAt: Date.now() });
        throw probeError(error);
      },
    );
    return { result, controller, callers: 0 };
  }

  function peek(parts: unknown[]): T | undefined {
    const earlier = kept.get(JSON.stringify(parts));
    return earlier && 'value' in earlier && isWithin(earlier.readAt, keptFor) ? earlier.value : undefined;
  }

  async function get(parts: unknown[], { signal, maxAge = keptFor }: ReadOptions, read: Reader<T>): Promise<T> {
    const key = JSON.stringify(parts);
    const earlier = kept.get(key);
    if (earlier && isWithin(earlier.readAt, maxAge)) {
      if ('value' in earlier && isWithin(earlier.readAt, keptFor)) return earlier.value;
      if ('error' in earlier && isWithin(earlier.readAt, FAILURE_KEPT_FOR)) throw earlier.error;
    }
    if (signal.aborted) throw outOfTime(signal);

    const shared = pending.get(key) ?? start(key, read, earlier && 'value' in earlier ? earlier.value : undefined);
    pending.set(key, shared);
    shared.callers++;
    try {
      return await untilAborted(shared.result, signal);
    } finally {
      if (--shared.callers === 0) {
        pending.delete(key);
        shared.controller.abort();
      }
    }
  }

  return { get, peek };
}

/** False also after the clock was set back. */
export function isWithin(since: Instant, age: Duration): boolean {
  const elapsed = Date.now() - since;
  return elapsed >= 0 && elapsed < age;
}

function untilAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  // A cluster's hundreds of reads may have one signal.
  setMaxListeners(0, signal);
  return new Promise((resolve, reject) => {
    const giveUp = (): void => reject(outOfTime(signal));
    signal.addEventListener('abort', giveUp, { once: true });
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', giveUp));
  });
}

function outOfTime({ reason }: AbortSignal): ProbeError {
  if (reason instanceof ProbeError) return reason;
  return new ProbeError('broken', 'time ran out before AWS was read', { timedOut: true });
}
