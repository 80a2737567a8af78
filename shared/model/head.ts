import type { ClusterIdentity } from './cluster.ts';
import type { Status } from './result.ts';
import type { Duration, Instant } from './time.ts';

/** The one small row that every check writes. */
export interface Head {
  /** Counts commits, from 1. */
  version: number;
  checkedAt: Instant;
  /** The latest few, newest first. Kept where replicas are asked in turn, to say which check saw each. */
  earlierChecks?: Instant[];
  /** The expected time between checks, by which a result is known to be old. */
  interval: Duration;
  status: Status;
  counters: { firing: number; pending: number; unknown: number; notCovered: number };
}

/** A row of the list of clusters. One that left the fleet stays listed, for its history. */
export interface FleetEntry extends ClusterIdentity {
  retiredAt?: Instant;
}
