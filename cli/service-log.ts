import { countProofs } from '../shared/model/certificate-counts.ts';
import type { Notice } from '../shared/model/finding.ts';
import { type ClusterResult, STATUSES } from '../shared/model/result.ts';
import { type Duration, SECOND } from '../shared/model/time.ts';
import { proofText } from '../shared/report/coverage.ts';
import { tally } from '../shared/report/current-status.ts';
import { say } from './output.ts';

/** A line for the round, and one for each notice that it raised. */
export function logRound(results: readonly ClusterResult[], took: Duration): void {
  const seconds = Math.round(took) / SECOND;
  const counts = STATUSES.map((status) => [status, results.filter((result) => result.status === status).length]);
  const proofs = countProofs(results.flatMap(({ certificates }) => certificates));
  const fields = { event: 'round', seconds, clusters: results.length, ...Object.fromEntries(counts), proofs };
  say(`Round took ${seconds.toFixed(1)}s. ${tally(results)}. Certificates: ${proofText(proofs) || 'none'}.`, fields);
  for (const { name: cluster, notices, findings } of results) {
    const summaries = new Map(findings.map(({ id, summary }) => [id, summary]));
    for (const { id, noticeId, kind, rule } of notices) {
      const summary = summaries.get(id);
      const about = { event: 'notice', cluster, kind, rule, id, noticeId };
      say(`Notice for ${cluster}: ${rule} ${kind} (${id}).${summary ? ` ${summary}` : ''}`, about);
    }
  }
}

export function logSent({ channel, cluster, notice }: { channel: string; cluster: string; notice: Notice }): void {
  const { id: noticeId, kind } = notice;
  const { id, rule } = notice.finding;
  const fields = { event: 'sent', channel, cluster, kind, rule, id, noticeId };
  say(`Sent to ${channel} for ${cluster}: ${rule} ${kind} (${id}).`, fields);
}
