import type { Arrival } from './cluster.ts';
import type { ProbeId } from './probe.ts';
import type { Instant } from './time.ts';

/** For an address that stands for several servers, `missed` counts the checks since it last gave this value. */
export type Held<Value> = Value & { missed?: number };

/** A copy or a replica, and the chains or the CAs that it holds. */
export interface LocationMemory<Value, Stage = 'copy' | 'replica'> {
  name: string;
  stage: Stage;
  probe: ProbeId;
  node?: string;
  /** It is a balancer. */
  sampled?: boolean;
  /** It has lately given different values from one connection to the next. */
  mixed?: boolean;
  held: Held<Value>[];
  /** By the cluster's clock, the last check that saw it hold something else. */
  changeStamp?: Instant;
  /** The last check that saw it, when that was not the latest check. */
  lastSeenAt?: Instant;
}

/** When a difference from the expected value began, and how the right value arrives. */
export interface GraceClock {
  at: Instant;
  arrival: Arrival;
}

/** What the tracker remembers of the value that all locations should hold. */
export interface ExpectedMemory<Value> {
  /** The source's value or, without a source, the one that the locations are moving to. */
  current?: Value;
  /** Where `current` was read. Absent if it was inferred. */
  source?: string;
  /** By the key of a difference. */
  clocks: Record<string, GraceClock>;
}
