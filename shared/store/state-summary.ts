import { type CertificateCounts, countCertificates } from '../model/certificate-counts.ts';
import type { ClusterIdentity } from '../model/cluster.ts';
import type { Head } from '../model/head.ts';
import type { BriefView } from '../model/result.ts';
import type { ClusterState } from '../model/state.ts';
import type { Instant } from '../model/time.ts';

/** What `status` and delivery need of a state. It grows with the findings and gaps, and not with the certificates. */
export interface StateSummary {
  identity: ClusterIdentity;
  view: BriefView;
  counts: CertificateCounts;
  /** When a check last raised a notice of each open finding that has had one. */
  notifiedAt: [findingId: string, at: Instant][];
}

/** A head and the summary of the state that belongs to it. */
export interface SummarySnapshot extends StateSummary {
  head: Head;
}

export function summaryOf({ identity, view: whole, memory }: ClusterState): StateSummary {
  const { certificates, internalCertificates: _internal, replicas: _replicas, ...view } = whole;
  const notifiedAt = Object.values(memory?.findings ?? {}).flatMap((open): StateSummary['notifiedAt'] =>
    open.notifiedAt === undefined ? [] : [[open.finding.id, open.notifiedAt]],
  );
  return { identity, view, counts: countCertificates(certificates), notifiedAt };
}

/** For a state whose own summary is not stored. */
export function summarySnapshotOf(
  stored: { head: Head; state: ClusterState } | undefined,
): SummarySnapshot | undefined {
  return stored && { head: stored.head, ...summaryOf(stored.state) };
}

/** Undefined if the text is damaged or `readText` fails. The state can then stand in for it. */
export function parseSummary(readText: () => string): StateSummary | undefined {
  try {
    const summary: StateSummary = JSON.parse(readText());
    const { identity, view, counts, notifiedAt } = summary;
    const hasLists = [view.findings, view.unknown, view.notCovered, notifiedAt].every(Array.isArray);
    return hasLists && identity.labels && counts.proofs ? summary : undefined;
  } catch {
    return undefined;
  }
}
