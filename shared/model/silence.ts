import type { ClusterIdentity, Labels } from './cluster.ts';
import type { RuleId } from './rules.ts';
import type { Duration, Instant } from './time.ts';

/** What is absent matches everything; all that is given must match. */
export interface Scope {
  /** Cluster names. */
  clusters?: string[];
  /** Stored keys, which tell apart clusters of one name. */
  keys?: string[];
  labels?: Labels;
  rules?: RuleId[];
}

export interface Silence extends Scope {
  id: string;
  by: string;
  reason: string;
  startsAt: Instant;
  endsAt: Instant;
  /** Who ended it early. `endsAt` is then that moment. */
  endedBy?: string;
}

export const WEEKDAYS = ['sun', 'mon', 'tue', 'wed', 'thu', 'fri', 'sat'] as const;
export type Weekday = (typeof WEEKDAYS)[number];

/** A silence that recurs each week. */
export interface MaintenanceWindow extends Scope {
  name: string;
  /** The days on which it starts. */
  days: Weekday[];
  /** Local time as `HH:MM`. */
  start: string;
  /** At most a week. */
  duration: Duration;
  /** An IANA name. */
  timeZone: string;
}

export function hasLabels(labels: Labels, wanted: Labels | undefined): boolean {
  return Object.entries(wanted ?? {}).every(([key, value]) => labels[key] === value);
}

export function coversCluster(
  scope: Scope,
  cluster: Pick<ClusterIdentity, 'name' | 'labels'> & { key?: string },
): boolean {
  const keyMatches = cluster.key === undefined || (scope.keys?.includes(cluster.key) ?? true);
  return keyMatches && (scope.clusters?.includes(cluster.name) ?? true) && hasLabels(cluster.labels, scope.labels);
}
