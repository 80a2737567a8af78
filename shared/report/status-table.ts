import type { Instant } from '../model/time.ts';
import { lengthText } from './audit/words.ts';
import { clusterLines, totalLines } from './check-table.ts';
import { type CurrentStatus, NO_RESULT_YET, statusNotes, statusNow, titleOf } from './current-status.ts';
import { fleetNotCoveredLines } from './terminal/coverage.ts';
import { openLines } from './terminal/findings.ts';
import { type Cell, fittedGrid, headings, page, type Screen, STATUS_TONES } from './terminal/screen.ts';

export function renderStatusTable(
  clusters: readonly CurrentStatus[],
  { now, screen, verbose }: { now: Instant; screen: Screen; verbose?: boolean },
): string {
  if (!clusters.length) return NO_RESULT_YET;
  const rows = clusters.map((cluster): Cell[] => {
    const checkedAt = Date.parse(cluster.checkedAt);
    const status = statusNow(cluster);
    const age = checkedAt ? `${lengthText(now - checkedAt).replace(/^(\d+[dhm]).*/, '$1')} ago` : 'never';
    return [
      titleOf(cluster),
      { text: status, tone: STATUS_TONES[status] },
      cluster.old ? { text: `${age} OLD`, tone: 'unsure' } : age,
      (status === cluster.status ? '' : `was ${cluster.status}, `) + statusNotes(cluster),
    ];
  });
  const old = clusters.filter((cluster) => cluster.old).length;
  return page(
    ...(verbose ? clusters.map((cluster) => clusterLines(cluster, screen, 'all')) : []),
    fittedGrid([headings('CLUSTER', 'STATUS', 'CHECKED', 'NOTES'), ...rows], 0, screen),
    verbose ? [] : openLines(clusters, screen),
    verbose ? [] : fleetNotCoveredLines('Not covered', clusters, screen, clusters.length > 1),
    [
      ...totalLines(clusters, screen, verbose),
      ...(old ? [`OLD: ${old} missed two checks or more. Is the schedule running?`] : []),
    ],
  );
}
