import { setTimeout as pause } from 'node:timers/promises';
import type { ChosenFleet } from '../shared/fleet/round.ts';
import { InputError, messageOf } from '../shared/model/errors.ts';
import { type Duration, MINUTE } from '../shared/model/time.ts';
import { type CheckFlags, printResults, runRound } from './check-round.ts';
import { deliver } from './deliver.ts';
import { startListening } from './listen.ts';
import { type Output, say } from './output.ts';
import { reloadConfiguration } from './reload.ts';
import { logRound, logSent } from './service-log.ts';
import { servicePages, storedResults } from './service-pages.ts';
import { expectProgress, newServiceState, type ServiceState } from './service-state.ts';
import { startSummaries } from './service-summary.ts';
import type { ReloadSignal } from './signals.ts';
import type { ChosenStore } from './stores.ts';

/** A notice that could not be sent does not wait for the next round, which may be hours away. */
const DELIVER_EVERY = MINUTE;
/** A new pod often starts before its role works, or before the stack has written its settings. */
const RETRY_FIRST_ROUND_AFTER = MINUTE;
/** What a discovery or a reload may take before the service counts as stuck. */
const LONGEST_STEP = MINUTE;

export interface EveryOptions {
  interval: Duration;
  flags: CheckFlags;
  target: ChosenStore;
  output: Output;
  signal: AbortSignal;
  reloads: ReloadSignal;
}

/**
 * Returns at once, so that no receiver holds up a round. Deliveries may overlap: the lease of a receiver that hangs
 * keeps a later one from it, and the other receivers go on.
 */
function startDelivery(state: ServiceState, { flags, target, signal }: EveryOptions): void {
  if (!flags.notify || target.deployed) return;
  const { chosen, deliveries } = state;
  const delivery = deliver(target, state.keys, chosen, signal, {
    config: state.hasNamesakes ? chosen.file : undefined,
    sent(event) {
      state.sent.set(event.channel, (state.sent.get(event.channel) ?? 0) + 1);
      logSent(event);
    },
  }).then((health) => {
    deliveries.delete(delivery);
    // After a reload, these may no longer be the service's channels.
    if (state.chosen !== chosen) return;
    state.delivery = health ?? state.delivery;
    state.deliveryFailed = !health || health.failures > 0;
  });
  deliveries.add(delivery);
}

/** Resolves to whether anyone still reads the results. */
async function oneRound(state: ServiceState, options: EveryOptions): Promise<boolean> {
  const { flags, target, output, signal } = options;
  const started = performance.now();
  expectProgress(state, state.chosen.config.discover.length > 0 ? LONGEST_STEP : 0);
  const round = await runRound(state.chosen, target, flags, signal, (within) => expectProgress(state, within));
  if (signal.aborted) return false;
  const took = performance.now() - started;
  state.keys = round.keys;
  state.hasNamesakes = round.hasNamesakes;
  // A service has its log and its pages, so it prints results only on request.
  const prints = !flags.listen || flags.output !== undefined || flags.format !== 'table' || flags.verbose;
  try {
    if (round.storeFailure === undefined) {
      state.results = round.results;
      state.lastRound = { endedAt: Date.now(), took };
      logRound(round.results, took);
    }
    const isRead = !prints || (await printResults(round.results, output, flags)) === 'written';
    if (round.storeFailure !== undefined) throw new Error(round.storeFailure);
    return isRead;
  } finally {
    startDelivery(state, options);
  }
}

/** Returns when the next round is due, which after a reload is at once. */
async function betweenRounds(state: ServiceState, options: EveryOptions, dueAt: number): Promise<void> {
  const { flags, target, signal, reloads } = options;
  while (!signal.aborted) {
    if (reloads.signal.aborted) {
      reloads.reset();
      expectProgress(state, LONGEST_STEP);
      const reloaded = await reloadConfiguration(state.chosen, flags, target, signal);
      state.reloadFailed = !reloaded;
      state.chosen = reloaded ?? state.chosen;
      if (reloaded) return;
    }
    expectProgress(state, 0);
    const left = dueAt - performance.now();
    const isLastWait = left <= DELIVER_EVERY;
    const wasInterrupted = await pause(Math.max(0, Math.min(left, DELIVER_EVERY)), false, {
      signal: AbortSignal.any([signal, reloads.signal]),
    }).catch(() => true);
    if (wasInterrupted) continue;
    if (isLastWait) return;
    startDelivery(state, options);
  }
}

/**
 * Starts a round each interval until the signal, or until nobody reads the results. Rounds never overlap, and those
 * that a slow one missed are not made up. Only wrong input in the first round ends it with an error.
 */
export async function checkEvery(chosen: ChosenFleet, options: EveryOptions): Promise<void> {
  const { interval, flags, target, signal } = options;
  const state = newServiceState(chosen, interval);
  if (flags.listen && !target.deployed) Object.assign(state, await storedResults(chosen, target, flags));
  const listener = flags.listen && (await startListening(flags.listen, servicePages(state, target)));
  if (listener) say(`Listening on ${listener.url}`, { event: 'listening', url: listener.url });
  const summaries = flags.notify && !target.deployed ? startSummaries(state, target, flags) : undefined;
  try {
    for (let first = true; !signal.aborted; first = false) {
      let dueAt = performance.now() + interval;
      try {
        if (!(await oneRound(state, options))) return;
        state.rounds.completed++;
        state.failure = undefined;
        summaries?.afterRound();
      } catch (error) {
        if (first && error instanceof InputError) throw error;
        if (signal.aborted) return;
        state.rounds.failed++;
        state.failure = messageOf(error);
        const triesSooner = state.rounds.completed === 0 && interval > RETRY_FIRST_ROUND_AFTER;
        if (triesSooner) dueAt = performance.now() + RETRY_FIRST_ROUND_AFTER;
        const when = triesSooner ? 'in a minute' : 'as planned';
        say(`This round failed, and the next will run ${when}: ${state.failure}`, { event: 'round-failed' });
      }
      await betweenRounds(state, options, dueAt);
    }
  } finally {
    await Promise.all([listener?.close(), summaries?.stop(), ...state.deliveries]);
  }
}
