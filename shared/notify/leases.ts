import { randomUUID } from 'node:crypto';
import { setTimeout as pause } from 'node:timers/promises';
import { type Duration, type Instant, SECOND } from '../model/time.ts';
import type { OutboxStore } from '../store/delivery.ts';
import type { Channel } from './channel.ts';

/** A lease outlasts the drain's timeout by this, for the writes that follow the last send. */
const LEASE_MARGIN = 10 * SECOND;

/**
 * The outbox's lease is held while notices are addressed, and a channel's while it sends, so a receiver that hangs
 * holds up no other drain. With a store that has no leases for channels, the outbox's is held throughout.
 */
export interface Leases {
  takeOutbox(): Promise<boolean>;
  endPlanning(): Promise<void>;
  takeChannel(channel: Channel): Promise<boolean>;
  releaseChannel(channel: Channel): Promise<void>;
  releaseAll(): Promise<void>;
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
  const lease = () => ({
    holder,
    now: clock(),
    length: Math.round(timeout - (performance.now() - started)) + LEASE_MARGIN,
  });
  const heldChannels = new Map<Channel, string>();
  let holdsOutbox = false;
  let waited = 0;

  // A lease that cannot be released expires.
  async function releaseOutbox(): Promise<void> {
    if (holdsOutbox) await store.releaseLease(holder).catch(() => undefined);
    holdsOutbox = false;
  }

  async function releaseChannel(channel: Channel): Promise<void> {
    const name = heldChannels.get(channel);
    heldChannels.delete(channel);
    if (name !== undefined) await store.releaseChannelLease?.(name, holder).catch(() => undefined);
  }

  return {
    releaseChannel,

    async takeOutbox() {
      holdsOutbox = await store.takeLease(lease());
      return holdsOutbox;
    },

    async endPlanning() {
      if (store.takeChannelLease) await releaseOutbox();
    },

    async takeChannel(channel) {
      if (!store.takeChannelLease) return true;
      const name = `${channel.id}/${channel.destination?.() ?? ''}`;
      if (await store.takeChannelLease(name, lease())) heldChannels.set(channel, name);
      return heldChannels.has(channel);
    },

    async releaseAll() {
      await Promise.all([releaseOutbox(), ...[...heldChannels.keys()].map(releaseChannel)]);
    },

    async waitForAnother() {
      if (signal.aborted || waited >= patience) return false;
      const length = Math.min(50 + waited / 4, SECOND);
      waited += length;
      await pause(length);
      return true;
    },
  };
}
