import { setTimeout as pause } from 'node:timers/promises';
import { DEFAULT_REPORT_SCHEDULE } from '../shared/config/schedule.ts';
import { configurationIdOf } from '../shared/fleet/owner.ts';
import { sendDueSummary } from '../shared/fleet/service-summary.ts';
import { messageOf } from '../shared/model/errors.ts';
import { type Instant, MINUTE } from '../shared/model/time.ts';
import { channelsFor } from '../shared/notify/channels/index.ts';
import type { SelectionFlags } from './flags.ts';
import { say } from './output.ts';
import { isSelected } from './selection.ts';
import type { ServiceState } from './service-state.ts';
import type { ChosenStore } from './stores.ts';

const LONGEST_PAUSE_AFTER_FAILURE = 30 * MINUTE;

export interface Summaries {
  /** Says that the stored results are fresh. No summary is sent before the first call. */
  afterRound(): void;
  /** Resolves once no summary is being sent. */
  stop(): Promise<void>;
}

/** Looks each minute, beside the rounds, for a summary that is due. */
export function startSummaries(state: ServiceState, target: ChosenStore, flags: SelectionFlags): Summaries {
  const stopped = new AbortController();
  const { signal } = stopped;
  let lastLook = Date.now();
  const retry = { at: 0, pause: 0 };
  let running: Promise<void> | undefined;

  async function sendDue(now: Instant): Promise<string[]> {
    const { store, name: stateFile } = target;
    const { chosen, keys } = state;
    const { notify, reportSchedule = DEFAULT_REPORT_SCHEDULE } = chosen.config;
    const channels = channelsFor(notify);
    if (!store.summaries || channels.length === 0) return [];
    const own = (await store.fleet()).filter((entry) => keys.has(entry.key) && isSelected(entry, flags));
    return sendDueSummary({
      store,
      records: store.summaries,
      stateFile,
      sender: JSON.stringify([configurationIdOf(chosen), flags.cluster, flags.label]),
      keys: new Set(own.map(({ key }) => key)),
      notify,
      channels,
      schedule: reportSchedule,
      scheduledSince: lastLook,
      retryAt: retry.at,
      now,
      signal,
      onSent: ({ channel, team }) =>
        say(`Sent the summary${team && ` for ${team}`} to ${channel}.`, { event: 'summary-sent', channel, team }),
    });
  }

  async function run(): Promise<void> {
    while (!signal.aborted) {
      const now = Date.now();
      const errors = await sendDue(now).catch((error) => [messageOf(error)]);
      if (signal.aborted) return;
      lastLook = now;
      for (const error of errors)
        say(`The summary was not sent, and will be tried again: ${error}`, { event: 'summary-failed' });
      if (errors.length > 0) {
        retry.pause = Math.min(2 * retry.pause || MINUTE, LONGEST_PAUSE_AFTER_FAILURE);
        retry.at = now - (now % MINUTE) + retry.pause;
      } else if (now >= retry.at) retry.pause = 0;
      // Every scheduled time is a whole minute.
      await pause(MINUTE - (Date.now() % MINUTE), undefined, { signal }).catch(() => undefined);
    }
  }

  return {
    afterRound() {
      running ??= run();
    },
    async stop() {
      stopped.abort();
      await running;
    },
  };
}
