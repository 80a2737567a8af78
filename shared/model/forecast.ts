import type { Ownership } from './area.ts';
import type { Outlook, RiskId } from './outlook.ts';
import type { Remedy } from './remedy.ts';
import type { Instant } from './time.ts';

/** A hazard that falls in the period. */
export interface Risk extends Ownership {
  risk: RiskId;
  certificate: string;
  component: string;
  at: Instant;
  summary: string;
  evidence: string[];
  cure: Remedy;
  /** The SHA-256 of the CA that ends, or that takes over. Risks of one CA are shown together. */
  ca?: string;
}

/** The certificates that end on one day, whether or not something will renew them. */
export interface Expiries {
  /** Such as `2030-01-31`. */
  day: string;
  count: number;
  /** The first few. */
  names: string[];
}

export interface ClusterForecast extends Pick<Outlook, 'server' | 'kubeconfig'> {
  title: string;
  /** Soonest first. An abridged report keeps only the first. */
  risks: Risk[];
  /** Of those that fall within the period. */
  riskCount: number;
  /** The days that have one. */
  riskDays: string[];
  /** Why there may be more risks. A sentence each, which follows the cluster's name and a colon. */
  limits: string[];
  expiries: Expiries[];
}
