import { type CertificateEntry, declaredSource } from '../../model/entry.ts';
import type { CertificateMemory } from '../../model/memory.ts';
import type { CertificateObservation } from '../../model/observation.ts';
import type { Instant } from '../../model/time.ts';
import type { GraceClock } from '../../model/tracked.ts';
import { type CheckContext, toLocalTime } from '../context.ts';
import { policyFor, subjectOf } from '../overrides.ts';
import { windowOf } from './grace.ts';

type SniConfig = CertificateMemory['sniConfig'];

/** The latest moment at which the source, or the choice of it for its names, can have changed. */
function writtenAt(observation: CertificateObservation): Instant | undefined {
  const stamp = declaredSource(observation)?.writtenAt;
  return stamp && Math.max(stamp, observation.sniConfig?.writtenAt ?? 0);
}

/** The source's write time, if no earlier check can have seen that write. Otherwise now. */
export function supersededAt(context: CheckContext, observation: CertificateObservation): Instant {
  const stamp = writtenAt(observation);
  if (stamp === undefined) return context.now;
  const written = toLocalTime(context, stamp);
  return context.first || written > (context.previousCheckAt ?? 0) ? written : context.now;
}

export function trackSniConfig(context: CheckContext, { servers }: CertificateEntry, before: SniConfig): SniConfig {
  const group = servers.find(({ sniConfig }) => sniConfig);
  if (!group?.sniConfig || before?.hash === group.sniConfig.hash) return before;
  const { hash, writtenAt: stamp } = group.sniConfig;
  if (!context.first) return { hash, changedAt: context.now };
  const changedLast = stamp !== undefined && stamp === writtenAt(group);
  return { hash, changedAt: changedLast ? toLocalTime(context, stamp) : undefined };
}

const SLOWEST_FIRST = ['provider', 'rollout'] as const;

/** The arrival of the slowest of its server groups. */
export function arrivalOf({ servers }: CertificateEntry): GraceClock['arrival'] {
  return SLOWEST_FIRST.find((each) => servers.some(({ arrival }) => arrival === each)) ?? 'reload';
}

/** The clock for whatever this check finds to be superseded. */
export function startedClock(context: CheckContext, entry: CertificateEntry, sniConfig: SniConfig): GraceClock {
  const withSource = entry.servers.filter((group) => declaredSource(group)?.chain.value && writtenAt(group));
  const at = withSource.length > 0 ? Math.max(...withSource.map((group) => supersededAt(context, group))) : context.now;
  const changedAt = sniConfig?.changedAt;
  const followsSniChange =
    changedAt !== undefined && at - changedAt <= windowOf(policyFor(context.policy, subjectOf(entry)), 'rollout');
  return { at, arrival: followsSniChange ? 'rollout' : arrivalOf(entry) };
}
