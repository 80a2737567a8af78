import type { ProbeContext } from '../../discover/context.ts';
import type { Duration, Instant } from '../../model/time.ts';

export interface Clocks {
  /** When the check began, by our clock. */
  now: Instant;
  /** The cluster's clock minus ours. */
  offset: Duration;
}

export function clocksOf({ now, deadline }: ProbeContext): Clocks {
  return { now, offset: Math.round(deadline.clockOffset() ?? 0) };
}
