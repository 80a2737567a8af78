import type { ConnectedContext, ProbeContext } from '../discover/context.ts';
import type { Replica } from '../discover/workload.ts';
import { APISERVER } from '../model/cluster.ts';
import { probeId, replicaKey } from '../model/probe.ts';
import { type Duration, HOUR, type Instant, MINUTE } from '../model/time.ts';
import type { ProbePlan } from './plan.ts';

/** The longest that an apiserver goes without a read of its whole `/metrics`. */
const FULL_READ_WITHIN = 30 * MINUTE;
const RETRY_REFUSED_SLIS_AFTER = 6 * HOUR;
/** A process that started this long before a check may not have answered it yet. */
const START_UP_TIME = MINUTE;

/**
 * An apiserver's `/metrics` is megabytes. `/metrics/slis` is a small part of that, and gives the start time.
 *
 * - `slis`: read only that.
 * - `full`: read `/metrics`.
 * - `both`: read `/metrics`, and find out whether later checks can use `/metrics/slis`.
 */
export type MetricsPlan = 'slis' | 'full' | 'both';

export function planMetrics(context: ConnectedContext, plan: ProbePlan, { ref, container }: Replica): MetricsPlan {
  const { now, profile, remembered, spec } = context;
  // The first check of each period reads in full, and that comes up to one interval after the period began.
  const period = FULL_READ_WITHIN - spec.policy.interval;
  if (ref.component !== APISERVER || profile.expiryMetric || period <= spec.policy.interval) return 'full';

  const { slis } = remembered.replicas[replicaKey(ref)] ?? {};
  if (!slis) return 'both';
  if (plan.kind !== 'scheduled') return 'full';
  // Periods are counted from the clock, since a stored time would make a quiet check write its state.
  const beganSinceLastCheck = (length: Duration): boolean =>
    Math.floor(now / length) !== Math.floor(plan.previousCheckAt / length);
  const restarted = startedLately(context, plan, container?.startedAt);
  if (slis === 'refused') return restarted || beganSinceLastCheck(RETRY_REFUSED_SLIS_AFTER) ? 'both' : 'full';
  const needsRefresh = plan.needsClientExpiry || plan.refresh.has(probeId({ kind: 'metrics', replica: ref }));
  return needsRefresh || restarted || beganSinceLastCheck(period) ? 'full' : 'slis';
}

/** Whether a process is new since the check before. `startedAt` is by the cluster's clock. */
export function startedLately({ deadline }: ProbeContext, plan: ProbePlan, startedAt: Instant | undefined): boolean {
  if (plan.kind !== 'scheduled' || startedAt === undefined) return false;
  return startedAt - (deadline.clockOffset() ?? 0) > plan.previousCheckAt - START_UP_TIME;
}

/** Whether a Secret of the control plane holds another certificate than in the check before. Ask once all are read. */
export function sawRotation({ memory, remembered }: ProbeContext): boolean {
  return Object.entries(memory.vouched).some(([id, [current]]) => current !== remembered.vouched[id]?.[0]);
}
