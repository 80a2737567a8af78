import { APISERVER } from '../model/cluster.ts';
import { type Instant, MINUTE } from '../model/time.ts';
import type { Facts } from './condition.ts';
import { toLocalTime } from './context.ts';

const SETTLING_TIME = 30 * MINUTE;

export interface Hibernation {
  asleep: boolean;
  /** Present while the cluster is settling after it woke. */
  settlesAt?: Instant;
}

export function hibernationOf(facts: Facts, wasAsleep: boolean): Hibernation {
  const { policy, coverage, earlier, now } = facts;
  const asleep = policy.hibernates && coverage.apiFailure?.kind === 'no-route';
  const wokeAt = asleep ? undefined : wakeTime(facts, wasAsleep);
  const settlesAt = wokeAt === undefined ? earlier.settlesAt : wokeAt + SETTLING_TIME;
  return { asleep, settlesAt: settlesAt !== undefined && now < settlesAt ? settlesAt : undefined };
}

/** When each apiserver whose start can be read started, by our clock. */
export function apiserverStarts(facts: Facts): Instant[] {
  return facts.replicas.flatMap(({ component, startedAt }) =>
    component.name === APISERVER && startedAt !== undefined ? toLocalTime(facts, startedAt) : [],
  );
}

/** Undefined unless the cluster woke since the check before. The cluster's own stamps date that, if it has any. */
function wakeTime(facts: Facts, wasAsleep: boolean): Instant | undefined {
  const { policy, nodes, now, previousCheckAt = now } = facts;
  const starts = apiserverStarts(facts);
  const sleptBetweenChecks = policy.hibernates && starts.length > 0 && starts.every((at) => at > previousCheckAt);
  if (!wasAsleep && !sleptBetweenChecks) return undefined;
  const stamps = [...starts, ...Object.values(nodes).map(({ at }) => at)].filter((at) => at > previousCheckAt);
  return stamps.length > 0 ? Math.max(...stamps) : now;
}
