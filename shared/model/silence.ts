import type { Area } from './area.ts';
import type { ClusterIdentity, Labels } from './cluster.ts';
import type { Description, Finding } from './finding.ts';
import type { RuleId, Severity } from './rules.ts';
import type { Duration, Instant } from './time.ts';

/** Which findings a silence covers. A field that is absent matches everything, and all that are given must match. */
export interface SilenceSelector {
  /** Cluster names. */
  clusters?: string[];
  /** Stored keys, which tell apart clusters of one name. */
  keys?: string[];
  labels?: Labels;
  rules?: RuleId[];
  area?: Area[];
  namespace?: string[];
  /** Certificate names. */
  certificate?: string[];
  findings?: SilencedFinding[];
}

/** A finding as it was when it was silenced. It is covered until it gets worse, which is announced. */
export interface SilencedFinding {
  id: string;
  severity: Severity;
  /** The names of those at fault, or their number if they are pods, whose names change. */
  replicas: string[] | number;
  notifiedAt?: Instant;
}

/** A fault that is not yet a finding has no id. */
export type SilenceSubject = Description & Partial<Pick<Finding, 'id' | 'severity'>> & { notifiedAt?: Instant };

export interface Silence extends SilenceSelector {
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
export interface MaintenanceWindow extends SilenceSelector {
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
  selector: SilenceSelector,
  cluster: Pick<ClusterIdentity, 'name' | 'labels'> & { key?: string },
): boolean {
  const keyMatches = cluster.key === undefined || (selector.keys?.includes(cluster.key) ?? true);
  return (
    keyMatches && (selector.clusters?.includes(cluster.name) ?? true) && hasLabels(cluster.labels, selector.labels)
  );
}

/** A finding that has no namespace or certificate is not covered by a selector that names some. */
export function coversFinding(selector: SilenceSelector & { startsAt?: Instant }, finding: SilenceSubject): boolean {
  const { rule, area, namespace, certificate } = finding;
  return (
    allows(selector.rules, rule) &&
    allows(selector.area, area) &&
    allows(selector.namespace, namespace) &&
    allows(selector.certificate, certificate) &&
    (selector.findings?.some((silenced) => isNoWorse(finding, silenced, selector.startsAt)) ?? true)
  );
}

function isNoWorse(
  { id, severity, replicas, notifiedAt = 0 }: SilenceSubject,
  silenced: SilencedFinding,
  silencedAt = 0,
): boolean {
  if (id !== silenced.id) return false;
  const turnedCritical = severity === 'critical' && silenced.severity === 'warning';
  // Else a finding that goes in and out of its silence would be announced each time. The notice of a check that
  // began before the silence does not count.
  const wasAnnouncedAgain = notifiedAt > Math.max(silenced.notifiedAt ?? 0, silencedAt);
  return !hasGrown(replicas, silenced.replicas) && !turnedCritical && !wasAnnouncedAgain;
}

function hasGrown(replicas: string[], before: SilencedFinding['replicas']): boolean {
  if (typeof before === 'number') return replicas.length > before;
  const known = new Set(before);
  return replicas.some((name) => !known.has(name));
}

/** Whether a list that selects, or its absence, lets a value through. */
export function allows(wanted: readonly string[] | undefined, value: string | undefined): boolean {
  return wanted === undefined || (value !== undefined && wanted.includes(value));
}
