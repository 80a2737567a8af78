import type { ClusterIdentity } from './cluster.ts';
import type { Proof, Status } from './result.ts';
import { type Duration, type Instant, MINUTE } from './time.ts';
import type { ClusterSize } from './work.ts';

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
  /** Of a cluster that its own pod checks, for the stack's metrics. */
  proofs?: Record<Proof, number>;
  /** Present if the stack made this check, because the cluster's own pod had not reported. */
  unreported?: { lastResultAt?: Instant };
}

/** One missed check is jitter. Two are a gap. */
export function isGap(sinceLastCheck: Duration, interval: Duration): boolean {
  return sinceLastCheck > Math.max(2.5 * interval, MINUTE);
}

/** A row of the list of clusters. One that left the fleet stays listed, for its history. */
export interface FleetEntry extends ClusterIdentity {
  retiredAt?: Instant;
  /** Only in a stack's table, once a function has measured the cluster. */
  size?: ClusterSize;
}
