import type { Instant } from '../model/time.ts';
import { lengthText } from './audit/words.ts';
import { clusterLines, totalLines } from './check-table.ts';
import {
  type CountedStatus,
  type CurrentStatus,
  NO_RESULT_YET,
  statusNotes,
  statusNow,
  titleOf,
} from './current-status.ts';
import { fleetNotCoveredLines } from './terminal/coverage.ts';
import { openLines } from './terminal/findings.ts';
import { type Cell, fittedGrid, headings, page, type Screen, STATUS_TONES } from './terminal/screen.ts';

interface StatusTableOptions {
  now: Instant;
  screen: Screen;
}

export function renderStatusTable(clusters: readonly CountedStatus[], { now, screen }: StatusTableOptions): string {
  if (!clusters.length) return NO_RESULT_YET;
  return page(
    clusterRows(clusters, now, screen),
    openLines(clusters, screen),
    fleetNotCoveredLines('Not covered', clusters, screen, clusters.length > 1),
    [...totalLines(clusters, screen), ...oldLines(clusters)],
  );
}

export function renderVerboseStatusTable(
  clusters: readonly CurrentStatus[],
  { now, screen }: StatusTableOptions,
): string {
  if (!clusters.length) return NO_RESULT_YET;
  return page(...clusters.map((cluster) => clusterLines(cluster, screen, 'all')), clusterRows(clusters, now, screen), [
    ...totalLines(clusters, screen, true),
    ...oldLines(clusters),
  ]);
}

function clusterRows(clusters: readonly CountedStatus[], now: Instant, screen: Screen): string[] {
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
  return fittedGrid([headings('CLUSTER', 'STATUS', 'CHECKED', 'NOTES'), ...rows], 0, screen);
}

function oldLines(clusters: readonly CountedStatus[]): string[] {
  const old = clusters.filter((cluster) => cluster.old).length;
  return old ? [`OLD: ${old} missed two checks or more. Is the schedule running?`] : [];
}
