import pLimit from 'p-limit';
import { StoreError } from '../model/errors.ts';
import type { FleetEntry } from '../model/head.ts';
import { HISTORY_LIFE } from '../model/history.ts';
import { STATUSES } from '../model/result.ts';
import { coversCluster } from '../model/silence.ts';
import type { Instant } from '../model/time.ts';
import { type ClusterAudit, type Period, type Report, type Restart, touches } from './audit/audit.ts';
import { gapReader } from './audit/gaps.ts';
import { rotationReader } from './audit/rotations.ts';
import { timelineReader } from './audit/timelines.ts';
import { violationReader } from './audit/violations.ts';
import { type Listed, listClusters, type NamedStore, READERS, type ReadStore, readStanding } from './fleet.ts';
import { statusNow, worstFirst } from './standing.ts';

export type { Report } from './audit/audit.ts';

export interface ReportOptions extends Period {
  now: Instant;
  select?: (cluster: FleetEntry) => boolean;
}

/**
 * All that is kept is read: what began before the period may have lasted into it, and what began in it may have
 * ended since.
 */
async function auditCluster(cluster: Listed, period: Period, now: Instant): Promise<ClusterAudit> {
  const { standing, checkedAt } = await readStanding(cluster, now);
  const gaps = [{ ...period, kind: 'unreadable' as const }];
  const unreadable = { standing, rotations: [], violations: [], restarts: [], gaps, timelines: [] };
  if (checkedAt === undefined) return unreadable;

  const readers = {
    rotations: rotationReader(period),
    violations: violationReader(period),
    gaps: gapReader(period, now - HISTORY_LIFE),
    timelines: timelineReader(period),
  };
  const restarts: Restart[] = [];
  try {
    // Rows that a check adds meanwhile would not match the standing that was read.
    for await (const row of cluster.source.store.history(
      cluster.entry.key,
      0,
      Math.max(checkedAt, cluster.entry.retiredAt ?? 0),
    )) {
      for (const reader of Object.values(readers)) reader.read(row);
      for (const event of row.events)
        if (event.type === 'restart' && touches(period, event.at, event.at)) restarts.push(event);
    }
  } catch (error) {
    if (!(error instanceof StoreError)) throw error;
    const unknown = [...standing.unknown, { subject: 'history', cause: error.message }];
    const status = standing.status === 'violation' ? standing.status : 'unknown';
    return { ...unreadable, standing: { ...standing, status, unknown } };
  }
  const last = { standing, checkedAt, now };
  return {
    standing,
    rotations: readers.rotations.end(last),
    violations: readers.violations.end(last),
    restarts,
    gaps: readers.gaps.end(last),
    timelines: readers.timelines.end(last),
  };
}

export const hasBlemish = ({ violations, rotations }: ClusterAudit): boolean =>
  violations.length > 0 || rotations.some(({ verdict }) => verdict === 'late');

function worstAuditFirst(a: ClusterAudit, b: ClusterAudit): number {
  const rank = (audit: ClusterAudit): number =>
    2 * STATUSES.indexOf(audit.standing.retiredAt ? 'compliant' : statusNow(audit.standing)) -
    Number(hasBlemish(audit));
  return rank(a) - rank(b) || worstFirst(a.standing, b.standing);
}

export async function buildReport(
  stores: readonly (ReadStore | NamedStore)[],
  options: ReportOptions,
): Promise<Report> {
  const { now, select } = options;
  const period = { from: options.from, to: Math.min(options.to, now) };
  const sources = stores.map((store, index) => ('store' in store ? store : { name: `table ${index + 1}`, store }));
  const listed = (await listClusters(sources)).filter(
    ({ entry }) => (entry.retiredAt ?? Infinity) >= period.from && (select?.(entry) ?? true),
  );
  const clusters = await pLimit(READERS).map(listed, (cluster) => auditCluster(cluster, period, now));
  const silences = await pLimit(READERS).map(sources, async (source) =>
    (await source.store.silences(period.from))
      .filter((silence) => silence.startsAt <= period.to)
      .filter((silence) => !select || listed.some((one) => one.source === source && coversCluster(silence, one.entry)))
      .map((silence) => ({ ...silence, source: source.name })),
  );
  return {
    ...period,
    now,
    clusters: clusters.sort(worstAuditFirst),
    silences: silences.flat().sort((a, b) => a.startsAt - b.startsAt),
  };
}
