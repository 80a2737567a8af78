import type { Ownership } from '../../model/area.ts';
import type { CertificateRef } from '../../model/certificate.ts';
import type { Arrival } from '../../model/cluster.ts';
import type { ClusterForecast } from '../../model/forecast.ts';
import type { Between, HistoryEvent, HistoryRow } from '../../model/history.ts';
import type { RuleId } from '../../model/rules.ts';
import type { Silence } from '../../model/silence.ts';
import type { Duration, Instant } from '../../model/time.ts';
import type { TrustStage } from '../../model/trust.ts';
import type { CoverageCounts } from '../coverage.ts';
import type { StoredCurrentStatus } from '../fleet.ts';
import type { ShortInventory } from '../inventory.ts';

export type EventOf<Type> = Extract<HistoryEvent, { type: Type }>;

export interface Period {
  from: Instant;
  to: Instant;
}

/** Worst first. `undetermined`: the checks allow both in time and late. `overtaken`: the next one came first. */
export const ROTATION_VERDICTS = ['late', 'undetermined', 'under-way', 'overtaken', 'in-time'] as const;
export type RotationVerdict = (typeof ROTATION_VERDICTS)[number];

export type RotationCounts = Record<RotationVerdict, number>;

/** `unknown`: no violation was seen, but too little was checked to say that there was none. */
export type PeriodVerdict = 'violation' | 'unknown' | 'compliant';

export type CertificateId = Pick<CertificateRef, 'serial' | 'sha256'>;

export interface Rotation extends Ownership {
  certificate: string;
  component: string;
  /** Only for a renewal: the replica whose own certificate it is. */
  replica?: string;
  /** Absent if it was under way when the certificate was first seen. */
  from?: CertificateId;
  to: CertificateId;
  when: Between;
  /** False if it may have begun at any time before `when`. */
  startKnown: boolean;
  arrival: Arrival;
  grace: Duration;
  /** Later than the grace alone gives while a rollout advanced or a node was updated. */
  deadline: Instant;
  verdict: RotationVerdict;
  /** The time to the last replica. `most` is absent if its start or its end was not seen. */
  took: { least: Duration; most?: Duration };
  reflected?: Between;
  /** When it was seen reflected, was overtaken, or could no longer be followed. */
  endedAt?: Instant;
  /** The check that first saw each copy and replica with it. */
  takenUp: { holder: string; by: Instant }[];
  note?: string;
  /** It is undetermined only because nothing serves it, or its gap is accepted. That is not held against the period. */
  excused?: boolean;
}

/** A finding that fired. */
export interface Violation extends Omit<EventOf<'finding'>, 'type' | 'change' | 'unrepaired'> {
  firedAt: Instant;
  /** Only `resolved` means that it was seen to be repaired. */
  ended?: { at: Instant; as: 'resolved' | 'unrepaired' | 'absorbed' | 'retired' };
}

/** In all but a `partial` one nothing was checked. */
export interface Gap extends Period {
  kind: 'before-first-check' | 'no-check' | 'since-last-check' | 'unseen' | 'asleep' | 'unreadable' | 'partial';
}

export type Restart = Omit<EventOf<'restart'>, 'type'>;

export interface Span extends Period {
  /** Several only for a sampled balancer. */
  held: CertificateId[];
}

export interface HolderSpans {
  holder: string;
  stage: 'copy' | 'replica';
  spans: Span[];
}

export interface Timeline extends Ownership {
  certificate: string;
  component: string;
  /** Which certificate was the current one. */
  current: Span[];
  lanes: HolderSpans[];
}

export interface TrustSpan extends Period {
  /** A digest of the CAs, and their subjects. */
  list: string;
  cas: string[];
  behind: boolean;
}

export interface TrustLane {
  holder: string;
  stage: TrustStage;
  spans: TrustSpan[];
}

/** A trust bundle, or the client CAs of a component. */
export interface TrustTimeline extends Ownership {
  bundle: string;
  component: string;
  lanes: TrustLane[];
}

/** Of the whole period, also where the lists are abridged. */
export interface Totals {
  rotations: RotationCounts;
  violations: number;
  restarts: number;
  gaps: number;
  gapTime: Partial<Record<Gap['kind'], Duration>>;
  /** For each area and namespace that had a rotation or a violation. */
  groups: (Ownership & { rotations: RotationCounts; violations: number })[];
}

export interface ClusterAudit {
  verdict: PeriodVerdict;
  /** The share of the period, up to its leaving the fleet, in which the cluster was checked. */
  checkedShare: number;
  /** These two are as of its last check, whatever the period. */
  currentStatus: StoredCurrentStatus;
  coverage: CoverageCounts;
  totals: Totals;
  /** Its detail was dropped to bound the memory: see `abridge.ts`. */
  brief?: boolean;
  /** Present where it stands in for the certificates and replicas of `currentStatus`, which were dropped. */
  shortInventory?: ShortInventory;
  /** The deadline came before it was read. */
  outOfTime?: boolean;
  rotations: Rotation[];
  violations: Violation[];
  restarts: Restart[];
  gaps: Gap[];
  timelines: Timeline[];
  /** Absent for a cluster that has left the fleet. */
  forecast?: ClusterForecast;
  /** Absent where no CA changed. */
  trust?: TrustTimeline[];
}

export interface Report extends Period {
  now: Instant;
  /** Worst first. */
  clusters: ClusterAudit[];
  silences: (Silence & { source: string })[];
  /** How many clusters the deadline left unread. */
  unread: number;
}

export interface AuditContext {
  period: Period;
  now: Instant;
  currentStatus: StoredCurrentStatus;
  checkedAt: Instant;
  abridged: boolean;
  withoutTimelines?: boolean;
}

/** Reads a cluster's history row by row, and keeps only what touches the period. */
export interface HistoryReader<T = void> {
  read(row: HistoryRow): void;
  end(): T;
}

export function touches(period: Period, from: Instant, to: Instant = Infinity): boolean {
  return from <= period.to && to >= period.from;
}

/** The part that lies in the period, if any. */
export function within<T extends Period>(period: Period, part: T): T[] {
  const clipped = { ...part, from: Math.max(part.from, period.from), to: Math.min(part.to, period.to) };
  return clipped.to > clipped.from ? [clipped] : [];
}

export const certificateIdOf = ({ serial, sha256 }: CertificateId): CertificateId => ({ serial, sha256 });

export const isAboutRotation = ({ rule }: { rule: RuleId }): boolean =>
  rule === 'rotation-not-reflected' || rule === 'replicas-disagree';

/** What could not be seen is among the gaps, and is no violation. */
export const isViolation = ({ rule }: { rule: RuleId }): boolean => rule !== 'not-observable';
