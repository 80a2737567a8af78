import { digestOf } from '../input/digest.ts';
import { periodStart } from '../model/probe-schedule.ts';
import { byText } from '../model/text.ts';
import { DAY, HOUR, type Instant } from '../model/time.ts';
import type { ProbeContext } from './context.ts';

/** What earlier checks have read of one large list, by which this check reads less of it. */
export interface ListMemory<T> {
  /** Absent if the whole list must be read. */
  earlier: T | undefined;
  /** The same, also in a full read. It is for what a list no longer shows. */
  last: T | undefined;
  /** For the next check. Without a value, that check reads the whole list. */
  keep(value: T | undefined): void;
}

/** `name` stands for the shape of the value, so a new shape needs a new name. */
export function listMemory<T>({ memory, remembered, spec, now }: ProbeContext, name: string): ListMemory<T> {
  return {
    earlier: memory.lists?.[name] as T | undefined,
    last: (memory.lists?.[name] ?? remembered.lists?.[name]) as T | undefined,
    keep(value) {
      if (value === undefined && !memory.lists) return;
      const entries = Object.entries({ ...memory.lists, [name]: value });
      // A store rewrites what has moved.
      memory.lists = Object.fromEntries(entries.sort(([a], [b]) => byText(a, b)));
      // Clusters that were added together have their full reads at different times.
      memory.fullReadsFrom ??= now - (Buffer.from(digestOf(spec.key), 'base64url').readUInt32BE() % (DAY / 2));
    },
  };
}

/** Less than a day, so that the full reads of a week go round the clock, and find what runs only at some hours. */
export const FULL_READ_PERIOD = 21 * HOUR;

/** Whether a check is the first of a new period. Those are counted from a fixed time, so that no check has to store its own. */
export function isFullReadDue({ memory, spec, now }: ProbeContext, previousCheckAt: Instant): boolean {
  // The first check of a period comes up to one interval after the period began.
  const period = Math.min(FULL_READ_PERIOD, DAY - spec.policy.interval);
  if (period <= spec.policy.interval) return true;
  const timing = { period, offset: -(memory.fullReadsFrom ?? 0) % period };
  return periodStart(timing, now) !== periodStart(timing, previousCheckAt);
}
