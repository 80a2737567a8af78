import { type Duration, HOUR, type Instant } from './time.ts';

/** The longest that a certificate goes unasked on a replica. */
export const ASKED_WITHIN = HOUR;

/**
 * When a replica is asked for a certificate: in the first check of each period. Periods are counted from the clock,
 * since a stored time would make a quiet check write its state.
 */
export interface ProbeSchedule {
  period: Duration;
  /** Spreads the handshakes of an area over the period. */
  offset: Duration;
  /** The last time that it was asked before it was due. */
  since: Instant;
}

export function periodStart({ period, offset }: Omit<ProbeSchedule, 'since'>, at: Instant): Instant {
  return at - ((at + offset) % period);
}

/** The latest check that asked. Where the checks are not known that far back, the earliest that it can have been. */
export function lastAskedAt(
  schedule: ProbeSchedule,
  checkedAt: Instant,
  earlierChecks: readonly Instant[] = [],
): Instant {
  const start = periodStart(schedule, checkedAt);
  const checks = [checkedAt, ...earlierChecks];
  const inPeriod = checks.filter((at) => at >= start);
  const first = inPeriod.length < checks.length ? Math.min(...inPeriod) : start;
  return Math.min(checkedAt, Math.max(schedule.since, first));
}
