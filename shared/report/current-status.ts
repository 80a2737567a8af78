import type { CertificateCounts } from '../model/certificate-counts.ts';
import { type BriefView, type ClusterView, exitCodeOf, STATUSES, type Status } from '../model/result.ts';
import { byText, counted } from '../model/text.ts';
import { type CertificatesOrCounts, certificateCountsOf, proofText } from './coverage.ts';
import { isNeverSeen, neverSeenText } from './gap-causes.ts';
import type { Scope } from './scope/scope.ts';

/** How a cluster stood at its last check, without its certificates and replicas. */
export interface BriefStatus extends BriefView {
  checkedAt: string;
  /** The name with what tells it apart, where two clusters have one name. */
  title?: string;
  /** Checks have been missed since, so this may no longer be true. */
  old?: boolean;
  /** Present if `--namespace` or `--area` has narrowed it. */
  scope?: Scope;
  warnings?: string[];
  account?: string;
  region?: string;
}

/** The same with them: the result of `check`, or what `status` read from a table. */
export interface CurrentStatus extends BriefStatus, ClusterView {}

/** Enough for a line about the cluster, and for a fleet's totals. */
export type CountedStatus = BriefStatus & CertificatesOrCounts;

export const titleOf = ({ title, name }: Pick<CurrentStatus, 'title' | 'name'>): string => title ?? name;

/** An old result proves nothing about today, but a violation stays one until a check resolves it. */
export function statusNow({ status, old }: Pick<CurrentStatus, 'status' | 'old'>): Status {
  return old && status !== 'violation' ? 'unknown' : status;
}

export function exitCodeNow(clusters: readonly BriefStatus[]): 0 | 1 | 3 {
  return exitCodeOf(clusters.map((cluster) => ({ status: statusNow(cluster) })));
}

export function worstFirst(a: BriefStatus, b: BriefStatus): number {
  return STATUSES.indexOf(statusNow(a)) - STATUSES.indexOf(statusNow(b)) || byText(titleOf(a), titleOf(b));
}

export const STATUS_WORDS: Record<Status, string> = {
  violation: 'in violation',
  unknown: 'unknown',
  pending: 'pending',
  compliant: 'compliant',
};

/** `3 clusters: 1 in violation, 2 compliant`. */
export function statusTally(statuses: readonly Status[]): string {
  const parts = STATUSES.flatMap((status) => {
    const count = statuses.filter((one) => one === status).length;
    return count ? [`${count} ${STATUS_WORDS[status]}`] : [];
  });
  return counted(statuses.length, 'cluster') + (parts.length ? `: ${parts.join(', ')}` : '');
}

export const tally = (clusters: readonly BriefStatus[]): string => statusTally(clusters.map(statusNow));

/** Until it fires, `not-observable` only repeats what is listed as unknown. */
export function findingsToShow({ findings, unknown }: BriefStatus): CurrentStatus['findings'] {
  return findings.filter(({ rule, state }) => rule !== 'not-observable' || state === 'firing' || !unknown.length);
}

/** An area or a component that was never seen has the text of its finding. Beneath that finding, it only points to it. */
export function unknownBelow(
  findings: CurrentStatus['findings'],
  { unknown }: CurrentStatus,
): CurrentStatus['unknown'] {
  const explained = new Set(findings.filter(({ rule }) => rule === 'not-observable').map(({ subject }) => subject));
  return unknown.map((item) =>
    isNeverSeen(item) && explained.has(item.subject)
      ? { ...item, cause: 'see the finding above', cure: undefined }
      : item,
  );
}

/** What there is to say of a cluster in a few words. */
export function statusNotes(cluster: CountedStatus, counts: CertificateCounts = certificateCountsOf(cluster)): string {
  const rules = (state: string) => [
    ...new Set(
      findingsToShow(cluster)
        .filter((finding) => finding.state === state)
        .map(({ rule }) => rule),
    ),
  ];
  const silenced = cluster.findings.filter(({ silencedBy }) => silencedBy).length;
  const repaired = cluster.findings.filter(({ repairedAt }) => repairedAt).length;
  const unknown = cluster.unknown.filter((item) => !isNeverSeen(item)).length;
  const parts = [
    ...rules('firing'),
    ...rules('pending').map((rule) => `${rule} pending`),
    repaired && `${repaired} repaired`,
    silenced && `${silenced} silenced`,
    cluster.asleep && 'asleep',
    unknown && `${unknown} unknown`,
  ];
  return [
    parts.filter(Boolean).join(', '),
    neverSeenText(cluster.unknown),
    proofText(counts.proofs) || 'no certificate',
  ]
    .filter(Boolean)
    .join('; ');
}

export const NO_RESULT_YET =
  "No cluster has a current result.\nRun rotawatch check, or wait for the stack's first checks.\n";
