import { randomUUID } from 'node:crypto';
import { setTimeout as pause } from 'node:timers/promises';
import { type Duration, type Instant, SECOND } from '../model/time.ts';
import type { OutboxStore } from '../store/delivery.ts';

/** A lease outlasts the drain's timeout by this, for the writes that follow the last send. */
const LEASE_MARGIN = 10 * SECOND;

/** The leases of one drain, by name. */
export interface Leases {
  take(name: string): Promise<boolean>;
  release(name: string): Promise<void>;
  /** Waits before the next try. False when it is time to give up. */
  waitForAnother(): Promise<boolean>;
}

export function leasesFor(
  store: OutboxStore,
  options: { timeout: Duration; patience: Duration; clock: () => Instant; signal: AbortSignal },
): Leases {
  const { timeout, patience, clock, signal } = options;
  const holder = randomUUID();
  const started = performance.now();
  let waited = 0;
  return {
    take(name) {
      const length = Math.round(timeout - (performance.now() - started)) + LEASE_MARGIN;
      return store.takeLease(name, { holder, now: clock(), length });
    },
    // A lease that cannot be released expires.
    release: (name) => store.releaseLease(name, holder).catch(() => undefined),
    async waitForAnother() {
      if (signal.aborted || waited >= patience) return false;
      const length = Math.min(50 + waited / 4, SECOND);
      waited += length;
      await pause(length);
      return true;
    },
  };
}
