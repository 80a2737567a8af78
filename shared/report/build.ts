import { setMaxListeners } from 'node:events';
import pLimit from 'p-limit';
import { StoreError } from '../model/errors.ts';
import type { FleetEntry } from '../model/head.ts';
import type { HistoryRow } from '../model/history.ts';
import { STATUSES } from '../model/result.ts';
import { coversCluster } from '../model/silence.ts';
import type { Instant } from '../model/time.ts';
import { abridgedList, boundedList, withShortInventory } from './audit/abridge.ts';
import type { AuditContext, ClusterAudit, Period, Report } from './audit/audit.ts';
import { auditReader } from './audit/cluster.ts';
import { lookBack, missingReader } from './audit/look-back.ts';
import { worstFirst } from './current-status.ts';
import {
  type Listed,
  listClusters,
  type NamedStore,
  READERS,
  type ReadStore,
  readCurrentStatus,
  type StoredCurrentStatus,
  unreadCurrentStatus,
} from './fleet.ts';
import { forecastOf, withStoredKubeconfigs } from './forecast/forecast.ts';
import { USUAL_PERIOD } from './forecast/risks.ts';

export type { Report } from './audit/audit.ts';

export interface ReportOptions extends Period {
  now: Instant;
  select?: (cluster: FleetEntry) => boolean;
  /** Bounds the memory, for the page and the summary: verdicts and totals stay whole, and lists are cut. */
  abridged?: boolean;
  /** Leaves out the timelines and the forecast, for a format that shows neither. */
  auditOnly?: boolean;
  /** Keeps of a cluster's certificates only what the table shows. */
  shortInventory?: boolean;
  /** Reads at most 500 rows of a cluster from before the period, to find the start of what lasted into it. */
  boundedHistory?: boolean;
  /** The deadline. Clusters that have not been read by then are unknown, and are counted in `unread`. */
  signal?: AbortSignal;
}

const MOST_EARLIER_ROWS = 500;
const MOST_RISKS = 100;
const OUT_OF_TIME = 'The report ran out of time before this was read.';

/** Reads from the period's start to the last check, since what began in the period may have ended after it. */
async function readAudit(
  { entry, source }: Listed,
  context: AuditContext,
  options: ReportOptions,
): Promise<ClusterAudit> {
  const start = context.period.from;
  // Rows that a check adds meanwhile would not match the status that was read.
  const end = Math.max(context.checkedAt, entry.retiredAt ?? 0);

  async function* history(from: Instant, to: Instant): AsyncIterable<HistoryRow> {
    options.signal?.throwIfAborted();
    for await (const row of source.store.history(entry.key, from, Math.min(to, end))) {
      options.signal?.throwIfAborted();
      yield row;
    }
  }

  let audit = auditReader(context);
  const earlier = missingReader(start, context.currentStatus);
  for await (const row of history(start, end)) {
    audit.read(row);
    earlier.read(row);
  }
  const missing = earlier.end();
  if (!missing) return audit.end();

  const mostRows = options.boundedHistory ? MOST_EARLIER_ROWS : Infinity;
  const from = await lookBack(history, { start, missing, mostRows });
  audit = auditReader(context);
  for await (const row of history(from, end)) audit.read(row);
  return audit.end();
}

/** Gives nothing once the signal aborts, even if the store never answers. */
function untilAborted<T>(signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void => resolve(undefined);
    if (signal?.aborted) return giveUp();
    signal?.addEventListener('abort', giveUp);
    work()
      .then(resolve, reject)
      .finally(() => signal?.removeEventListener('abort', giveUp));
  });
}

function withoutHistory(currentStatus: StoredCurrentStatus, cause: string): StoredCurrentStatus {
  const status = currentStatus.status === 'violation' ? currentStatus.status : 'unknown';
  return { ...currentStatus, status, unknown: [...currentStatus.unknown, { subject: 'history', cause }] };
}

async function auditCluster(cluster: Listed, period: Period, options: ReportOptions): Promise<ClusterAudit> {
  const { now, signal } = options;
  const last = await untilAborted(signal, () => readCurrentStatus(cluster, now));
  const audit = await auditPeriod(cluster, last, period, options);
  if (options.auditOnly || cluster.entry.retiredAt !== undefined) return audit;
  const forecast = forecastOf(audit.currentStatus, last?.outlook, { now, within: USUAL_PERIOD });
  return { ...audit, forecast: { ...forecast, risks: forecast.risks.slice(0, MOST_RISKS) } };
}

async function auditPeriod(
  cluster: Listed,
  last: Awaited<ReturnType<typeof readCurrentStatus>> | undefined,
  period: Period,
  options: ReportOptions,
): Promise<ClusterAudit> {
  const { now, signal, abridged = false } = options;
  const unreadable = (currentStatus: StoredCurrentStatus, checkedAt = 0): ClusterAudit =>
    auditReader({ period, now, currentStatus, checkedAt, abridged }).end({ unreadable: true });

  if (!last) return { ...unreadable(unreadCurrentStatus(cluster, OUT_OF_TIME)), outOfTime: true };
  const { currentStatus, checkedAt } = last;
  if (checkedAt === undefined) return unreadable(currentStatus);
  try {
    const context = { period, now, currentStatus, checkedAt, abridged, withoutTimelines: options.auditOnly };
    const audit = await untilAborted(signal, () => readAudit(cluster, context, options));
    return audit ?? { ...unreadable(withoutHistory(currentStatus, OUT_OF_TIME), checkedAt), outOfTime: true };
  } catch (error) {
    if (!(error instanceof StoreError)) throw error;
    return unreadable(withoutHistory(currentStatus, error.message), checkedAt);
  }
}

function worstAuditFirst(a: ClusterAudit, b: ClusterAudit): number {
  const isRetired = ({ currentStatus }: ClusterAudit): number => Number(currentStatus.retiredAt !== undefined);
  return (
    STATUSES.indexOf(a.verdict) - STATUSES.indexOf(b.verdict) ||
    isRetired(a) - isRetired(b) ||
    worstFirst(a.currentStatus, b.currentStatus)
  );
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
  const silences = await pLimit(READERS).map(sources, async (source) =>
    (await source.store.silences(period.from))
      .filter((silence) => silence.startsAt <= period.to)
      .filter((silence) => !select || listed.some((one) => one.source === source && coversCluster(silence, one.entry)))
      .map((silence) => ({ ...silence, source: source.name })),
  );
  if (options.signal) setMaxListeners(0, options.signal);
  const audits = options.abridged ? abridgedList(worstAuditFirst) : boundedList<ClusterAudit>(Infinity);
  await pLimit(READERS).map(listed, async (cluster) => {
    const audit = await auditCluster(cluster, period, options);
    audits.add(options.shortInventory ? withShortInventory(audit) : audit);
  });
  const clusters = withStoredKubeconfigs(audits.all()).sort(worstAuditFirst);
  return {
    ...period,
    now,
    clusters,
    silences: silences.flat().sort((a, b) => a.startsAt - b.startsAt),
    unread: clusters.filter(({ outOfTime }) => outOfTime).length,
  };
}
