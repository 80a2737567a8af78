import type { Notice } from '../model/finding.ts';
import type { Head } from '../model/head.ts';
import type { HistoryRow } from '../model/history.ts';
import type { ClusterView } from '../model/result.ts';
import type { ClusterState } from '../model/state.ts';
import type { Instant } from '../model/time.ts';

export interface Verdict {
  head: Head;
  state: ClusterState;
  /** Absent when nothing happened. */
  history?: HistoryRow;
  notices: Notice[];
  /** The keys of the findings that began to fire. */
  fired: string[];
}

export function headOf(
  { status, findings, unknown, notCovered }: ClusterView,
  version: number,
  checkedAt: Instant,
  interval: number,
): Head {
  const firing = findings.filter(({ state }) => state === 'firing').length;
  const counters = {
    firing,
    pending: findings.length - firing,
    unknown: unknown.length,
    notCovered: notCovered.length,
  };
  return { version, checkedAt, interval, status, counters };
}

/** An hour's worth at the usual interval. */
const EARLIER_CHECKS = 12;

export function earlierChecksFor({ certificates }: ClusterView, before: Head | undefined): Pick<Head, 'earlierChecks'> {
  if (!before || !certificates.some(({ served }) => served.some(({ schedule }) => schedule))) return {};
  return { earlierChecks: [before.checkedAt, ...(before.earlierChecks ?? [])].slice(0, EARLIER_CHECKS) };
}
