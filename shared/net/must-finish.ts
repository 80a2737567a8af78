import { constants } from 'node:os';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Duration } from '../model/time.ts';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const running = new Set<Promise<unknown>>();
let heldSignal: NodeJS.Signals | undefined;

/**
 * Runs an exchange that does harm if it is cut off, such as one that uses up a token. It goes on after a check's
 * deadline and after a first Ctrl-C. Only its own `limit` aborts the signal that it is given.
 */
export function mustFinish<T>(limit: Duration, exchange: (signal: AbortSignal) => Promise<T>): Promise<T> {
  if (running.size === 0) for (const name of SIGNALS) process.on(name, holdSignal);
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(), limit);
  const result = exchange(controller.signal).finally(async () => {
    clearTimeout(timer);
    // A signal that has arrived is lost if its listener goes before the event loop has polled again.
    await nextTurn();
    await nextTurn();
    running.delete(result);
    if (running.size > 0) return;
    for (const name of SIGNALS) process.off(name, holdSignal);
    if (heldSignal) process.kill(process.pid, heldSignal);
    heldSignal = undefined;
  });
  running.add(result);
  return result;
}

/** To be awaited before `process.exit`. */
export async function exchangesFinished(): Promise<void> {
  while (running.size > 0) await Promise.allSettled(running);
}

/** A program with a listener of its own decides for itself when to exit. */
function holdSignal(name: NodeJS.Signals): void {
  if (process.listenerCount(name) > 1) return;
  if (heldSignal) process.exit(128 + constants.signals[name]);
  heldSignal = name;
}
