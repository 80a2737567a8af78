import type { Clocks } from '../../discover/context.ts';
import { byText, distinct } from '../../model/text.ts';
import { HOUR, SECOND } from '../../model/time.ts';
import type { CallMetrics } from './call-metrics.ts';
import type { CallCounts, KnownApiserver, KnownCalls, NewFailures } from './facts.ts';

/** Below this share of failures a webhook works, as one does that is now and then too slow. */
const FAILING_SHARE = 0.1;
/** An apiserver that has shown no failure for this long may have gone, so the answers that another one counts decide. */
const MAY_HAVE_GONE_AFTER = HOUR;
/** A start time is worked out from the boot time, which moves by whole seconds. */
const START_TIME_NOISE = 2 * SECOND;
const MOST_APISERVERS = 8;
const NO_CALLS: CallCounts = { failed: 0, answered: 0 };

export interface CallHistory {
  apiservers: KnownApiserver[];
  /** By counter, the calls since the reading before, where too many of them failed. */
  failures: Map<string, NewFailures>;
}

export function failingIn(apiservers: readonly KnownApiserver[], counter: string): KnownCalls[] {
  return apiservers.flatMap(({ calls }) => (calls[counter]?.failing ? calls[counter] : []));
}

/**
 * Compares an apiserver's counts with what the same process had counted before. Counts are stored only when a call
 * has failed or a webhook is failing, so that healthy calls change nothing.
 */
export function withReading(
  earlier: readonly KnownApiserver[],
  { startedAt, byCounter }: CallMetrics,
  watched: ReadonlySet<string>,
  { now, offset }: Clocks,
): CallHistory {
  const apiservers = structuredClone([...earlier]);
  const known = apiservers.find((each) => isSameStart(each.startedAt, startedAt));
  const others = apiservers.filter((each) => each !== known);
  const { calls } = known ?? added(apiservers, { startedAt, calls: {} });
  const failures: CallHistory['failures'] = new Map();
  const startedAfter = ({ failing }: KnownCalls): boolean => startedAt > (failing?.stamp ?? 0) - START_TIME_NOISE;

  for (const counter of distinct([...byCounter.keys(), ...Object.keys(calls)]).sort(byText)) {
    const counts = byCounter.get(counter) ?? NO_CALLS;
    const stored = calls[counter];
    const elsewhere = failingIn(others, counter);
    // At the first sight of a process its counts can be of any age, unless it is younger than the failures.
    const isComparable = known !== undefined || (elsewhere.length > 0 && elsewhere.every(startedAfter));
    const before = isComparable ? (stored ?? NO_CALLS) : counts;
    const { failed, answered } = growth(before, counts);

    let failing = stored?.failing;
    if (watched.has(counter) && failed > 0 && failed >= FAILING_SHARE * (failed + answered)) {
      failing = { stamp: now + offset, readings: (failing?.readings ?? 0) + 1, allFailed: answered === 0 };
      // One outage of a few seconds can fall into two readings, and then the second also has answers.
      failures.set(counter, { failed, answered, sustained: failing.readings >= (failing.allFailed ? 2 : 3) });
    } else if (answered > 0) {
      failing = undefined;
      const hasGone = ({ at }: KnownCalls): boolean => (stored?.at ?? 0) >= at && now - at > MAY_HAVE_GONE_AFTER;
      for (const other of elsewhere) if (startedAfter(other) || hasGone(other)) other.failing = undefined;
    } else if (failing && !failing.allFailed) {
      failing = { ...failing, readings: 0 };
    }

    const isInDoubt = stored?.failing !== undefined || elsewhere.length > 0;
    const mustCatchUp = answered > 0 || (!failing && elsewhere.some(({ at }) => (stored?.at ?? 0) < at));
    const mustStore = counts.failed !== (stored?.failed ?? 0) || (isInDoubt && mustCatchUp);
    if (mustStore) calls[counter] = { ...counts, at: now, failing };
    else if (stored) stored.failing = failing;
  }
  return { apiservers, failures };
}

/** Two apiservers can start in the same second, and then the fractions tell them apart. */
function isSameStart(one: number, other: number): boolean {
  return Math.abs(one - other) <= START_TIME_NOISE && (one - other) % SECOND === 0;
}

/** Counts that fall are of another process, and say nothing. */
function growth(before: CallCounts, after: CallCounts): CallCounts {
  const [failed, answered] = [after.failed - before.failed, after.answered - before.answered];
  return failed < 0 || answered < 0 ? NO_CALLS : { failed, answered };
}

/** Makes room by forgetting the earliest that has no failing webhook, since a restart is no repair. */
function added(apiservers: KnownApiserver[], apiserver: KnownApiserver): KnownApiserver {
  const isWell = ({ calls }: KnownApiserver): boolean => Object.values(calls).every(({ failing }) => !failing);
  if (apiservers.length >= MOST_APISERVERS) apiservers.splice(Math.max(0, apiservers.findIndex(isWell)), 1);
  apiservers.push(apiserver);
  return apiserver;
}
