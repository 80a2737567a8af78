import type { Instant } from './time.ts';

/** A node's certificate signing request that has no certificate, and was neither denied nor failed. */
export interface WaitingCsr {
  name: string;
  createdAt: Instant;
  signer?: string;
  /** Present once it has been approved. It then waits for its signer. */
  approvedAt?: Instant;
  /** A later request of the same node to the same signer has been issued. */
  replaced?: boolean;
}
