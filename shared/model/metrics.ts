import type { Instant } from './time.ts';

/** What is kept of one process's `/metrics`. */
export interface Metrics {
  /** `process_start_time_seconds`, by the cluster's clock. */
  startedAt?: Instant;
  /** The sum of `rest_client_requests_total{code="401"}`. */
  unauthorized: number;
  /** `leader_election_master_status`. Absent where election is off. */
  leader?: boolean;
  /** The sum of `scheduler_schedule_attempts_total`. */
  scheduleAttempts: number;
  /**
   * `apiserver_client_certificate_expiration_seconds_bucket`: cumulative counts by rising upper bound in
   * seconds, without `+Inf`.
   */
  clientExpiry?: { le: number; count: number }[];
  /** The profile's `expiryMetric`, without CAs. `secondsLeft` is negative for a certificate that has expired. */
  expiries?: { subject: string; secondsLeft: number }[];
}
