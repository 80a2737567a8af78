import type { Instant } from './time.ts';

/** The CA that EKS is yet to sign a cluster's certificates with. */
export interface NextCa {
  id: string;
  activating: boolean;
  /** Between these two, EKS activates it by itself. */
  earliest?: Instant;
  latest?: Instant;
}
