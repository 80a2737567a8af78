import { sum } from 'es-toolkit/math/sum';
import { STATUSES } from '../../model/result.ts';
import type { Duration } from '../../model/time.ts';
import type { ClusterAudit, PeriodVerdict, Totals } from './audit.ts';

/** A period is compliant only if all of the cluster was seen for this share of the time in which it was awake. */
const LEAST_SHARE_SEEN = 0.99;

/** `length` is that of the period, up to the cluster's leaving the fleet. `unproven` rules out `compliant`. */
export function periodVerdict(
  totals: Totals,
  length: Duration,
  { missedDeadline, unproven }: { missedDeadline: boolean; unproven: boolean },
): PeriodVerdict {
  if (totals.violations > 0 || missedDeadline) return 'violation';
  const awake = length - (totals.gapTime.asleep ?? 0);
  const seen = length - sum(Object.values(totals.gapTime));
  const wasSeen = seen > 0 && seen >= LEAST_SHARE_SEEN * awake;
  return wasSeen && !unproven ? 'compliant' : 'unknown';
}

/** The worst. No cluster at all proves nothing. */
export function fleetVerdict(clusters: readonly Pick<ClusterAudit, 'verdict'>[]): PeriodVerdict {
  const worst = clusters.map(({ verdict }) => verdict).sort((a, b) => STATUSES.indexOf(a) - STATUSES.indexOf(b))[0];
  return worst ?? 'unknown';
}
