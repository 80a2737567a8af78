import type { Instant } from './time.ts';

/** The CA that EKS is yet to sign a cluster's certificates with. */
export interface NextCa {
  id: string;
  activating: boolean;
  /** When EKS added it to the cluster's bundle. */
  createdAt?: Instant;
  /** Between these two, EKS activates it by itself. */
  earliest?: Instant;
  latest?: Instant;
}
