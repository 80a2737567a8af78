import { LEAST_SHARE, WHOLE_SHARE } from '../shared/fleet/size.ts';
import { possibleAreas } from '../shared/model/cluster.ts';
import type { Account, ConfiguredCluster, Discovery, Network } from '../shared/model/config.ts';
import { type Duration, HOUR, MINUTE, SECOND } from '../shared/model/time.ts';

/** What one `check` function watches. */
export interface NetworkFleet {
  network?: Network;
  clusters: ConfiguredCluster[];
  discoveries: Discovery[];
}

/** The settings of one `check` function and its queue, which must fit each other. */
export interface CheckCapacity {
  megabytes: number;
  concurrency: number;
  functionTimeout: Duration;
  visibilityTimeout: Duration;
  retention: Duration;
}

export const DELIVERIES = 5;

/**
 * The second buys a whole CPU, which a first check of thousands of certificates needs. Lambda bills the same for CPU
 * time at both sizes. Only waiting costs more, and the clusters of a batch share that.
 */
const MEGABYTES = { controlPlanes: 512, areas: 1769 };
/** For a cold start, and for storing what was seen. */
const MARGIN = 30 * SECOND;
const LONGEST_TIMEOUT = 15 * MINUTE;
/** The least maximum concurrency that Lambda accepts. */
const LEAST_CONCURRENCY = 2;
/** A new account may run ten functions at once. These are left for `dispatch`, `notify`, and `report` or a relay. */
const DEFAULT_TOTAL_CONCURRENCY = 10 - 3;
/** A longer schedule does not spread a round further, since `checks-late` goes off at 15 minutes. */
const LONGEST_ROUND = 10 * MINUTE;

/** Gives each of an account's networks its capacity. */
export function withCapacity(account: Account, fleets: NetworkFleet[]): (NetworkFleet & { capacity: CheckCapacity })[] {
  const shares = shareConcurrency(fleets.map((fleet) => neededConcurrency(fleet, account.interval)));
  return fleets.map((fleet, index) => {
    const concurrency = account.checkConcurrency ?? shares[index] ?? LEAST_CONCURRENCY;
    const functionTimeout = Math.min(Math.ceil(longestCheck(fleet) / SECOND) * SECOND + MARGIN, LONGEST_TIMEOUT);
    const megabytes = withAreas(fleet) > 0 ? MEGABYTES.areas : MEGABYTES.controlPlanes;
    // As AWS advises, so that a throttled batch is retried before its messages use up a delivery.
    const visibilityTimeout = 6 * functionTimeout;
    // A message that expired before its last delivery would never reach the dead-letter queue.
    const retention = Math.max(2 * HOUR, (DELIVERIES + 1) * visibilityTimeout);
    return { ...fleet, capacity: { megabytes, concurrency, functionTimeout, visibilityTimeout, retention } };
  });
}

/** Enough instances to finish a round before the next, even if every batch holds a cluster that times out. */
function neededConcurrency(fleet: NetworkFleet, interval: Duration): number {
  return Math.ceil((mostBatches(fleet) * longestCheck(fleet)) / Math.min(interval, LONGEST_ROUND));
}

/**
 * Each gets the least that Lambda accepts. What is left of the total goes in turn to those that need more.
 * A function with nothing to check never runs, so it takes none of the total.
 */
function shareConcurrency(needs: number[]): number[] {
  const shares = needs.map((need) => ({ need, given: LEAST_CONCURRENCY }));
  const running = needs.filter((need) => need > 0).length;
  for (let left = DEFAULT_TOTAL_CONCURRENCY - LEAST_CONCURRENCY * running; left > 0; left--) {
    const [next] = shares.filter(({ need, given }) => given < need).sort((a, b) => a.given - b.given);
    if (next) next.given++;
  }
  return shares.map(({ given }) => given);
}

/** A discovery can find any number of clusters. */
function sizeOf({ clusters, discoveries }: NetworkFleet): number {
  return discoveries.length > 0 ? Number.POSITIVE_INFINITY : clusters.length;
}

function withAreas({ clusters, discoveries }: NetworkFleet): number {
  return sizeOf({
    clusters: clusters.filter((cluster) => possibleAreas(cluster).length > 0),
    discoveries: discoveries.filter(({ settings }) => possibleAreas(settings).length > 0),
  });
}

/** No cluster is measured before the deploy, so each one with areas may need an invocation of its own. */
function mostBatches(fleet: NetworkFleet): number {
  if (fleet.discoveries.length > 0) return Number.POSITIVE_INFINITY;
  const controlPlanes = sizeOf(fleet) - withAreas(fleet);
  return withAreas(fleet) + Math.ceil((controlPlanes * LEAST_SHARE) / WHOLE_SHARE);
}

function longestCheck({ clusters, discoveries }: NetworkFleet): Duration {
  const timeouts = [...clusters, ...discoveries.map(({ settings }) => settings)].map(({ timeout }) => timeout);
  return timeouts.reduce((longest, timeout) => Math.max(longest, timeout), 30 * SECOND);
}
