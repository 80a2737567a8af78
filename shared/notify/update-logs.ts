import { shuffle } from 'es-toolkit/array/shuffle';
import { uniq } from 'es-toolkit/array/uniq';
import type { ClusterIdentity } from '../model/cluster.ts';
import type { Finding, OutboxRow } from '../model/finding.ts';
import { counted } from '../model/text.ts';
import { DAY, type Duration, formatDuration, HOUR, type Instant } from '../model/time.ts';
import type { DrainStore } from '../store/delivery.ts';
import { emptyLog, NO_RECEIVER, type ReceiverLog } from '../store/receiver-log.ts';
import { type ClusterNews, decide } from './decide.ts';
import { passesAny } from './filter.ts';
import { inParallel } from './in-parallel.ts';
import { isEmpty, type Logs, withoutWaiting } from './logs.ts';
import type { Receiver, Receivers } from './receivers.ts';
import { findingsReader, type ReadFindings, type StoredFindings } from './stored-findings.ts';

/** Long enough for someone who sees a finding to configure a channel and run the check again. */
const UNADDRESSED_LIFE = HOUR;
/** How long a notice is kept for a channel that the configuration no longer has. */
const ABSENT_CHANNEL_LIFE = 30 * DAY;

export interface UpdateContext {
  store: DrainStore;
  logs: Logs;
  receivers: Receivers;
  now: Instant;
  signal: AbortSignal;
  /** What one step may take. The next drain does the rest, so that this one has time to send. */
  stepTime: Duration;
  /** Gets the failure of one cluster's records, after which the other clusters go on. */
  onError(error: unknown): void;
}

/** Works on each cluster that there is time for. */
function forEachInTime(
  context: UpdateContext,
  clusters: ClusterIdentity[],
  work: (one: ClusterIdentity) => Promise<void>,
) {
  const endsAt = performance.now() + context.stepTime;
  return inParallel(clusters, async (cluster) => {
    if (!context.signal.aborted && performance.now() <= endsAt) await work(cluster).catch(context.onError);
  });
}

/** Of clusters that have no row in the outbox, those whose logs are out of date. It only reads. */
export async function findOutdatedClusters(
  context: UpdateContext,
  clusters: ClusterIdentity[],
  readFindings: ReadFindings,
): Promise<ClusterIdentity[]> {
  const outdated: ClusterIdentity[] = [];
  await forEachInTime(context, shuffle(clusters), async (cluster) => {
    const news = newsOf(context, cluster, await readFindings(cluster.key), []);
    const logs = logsOf(context, cluster);
    const hasChange = logs.some((log) => nextLog(context, log, news) !== log || isOverdue(context, log));
    if (hasChange || isFiring(news) !== Boolean(markerOf(context, cluster))) outdated.push(cluster);
  });
  return outdated;
}

/** The receivers whose stored header is missing or out of date. */
export function outdatedReceivers({ logs, receivers }: UpdateContext): Receiver[] {
  const stored = new Set(logs.headers.map((header) => JSON.stringify(header)));
  return [...receivers.values()].filter(({ header }) => !stored.has(JSON.stringify(header)));
}

export interface Updated {
  /** The keys of the clusters that are up to date. */
  keys: Set<string>;
  discarded: number;
  parked: number;
  errors: string[];
}

export const nothingUpdated = (): Updated => ({ keys: new Set(), discarded: 0, parked: 0, errors: [] });

/**
 * Turns the clusters' outbox rows into notices that wait in the receivers' logs. It needs the outbox's lease, and calls
 * no receiver. A row is removed after all logs have it, and a log skips a row that it has, so a crash loses nothing.
 */
export async function updateLogs(
  context: UpdateContext,
  clusters: ClusterIdentity[],
  found: OutboxRow[],
): Promise<Updated> {
  const { store, receivers, logs, now } = context;
  const { owner } = logs;
  await updateHeaders(context);

  const readFindings = findingsReader(store);
  const lastFound = new Map(found.map(({ cluster, version }) => [cluster.key, version]));
  const outcome = nothingUpdated();
  await forEachInTime(context, clusters, async (cluster) => {
    // The rows are read after the state, so that none is missed which that state has raised.
    const stored = await readFindings(cluster.key);
    const lastVersion = Math.max(stored?.head.version ?? 0, lastFound.get(cluster.key) ?? 0);
    const rows = (await store.outbox(cluster.key)).filter(({ version }) => version <= lastVersion);
    const seenVersion = markerOf(context, cluster)?.version ?? 0;
    const expired = rows.filter(({ version, at }) => version <= seenVersion && now - at > UNADDRESSED_LIFE);
    const fresh = rows.filter((row) => !expired.includes(row));
    const news = newsOf(context, cluster, stored, fresh);
    const kept = receivers.size === 0 ? fresh : [];

    for (const { receiver } of logsOf(context, cluster)) {
      await logs.update(cluster, receiver, (log) => nextLog(context, log, news), { keepEmpty: kept.length > 0 });
    }
    for (const log of logs.ofCluster(cluster.key).filter((one) => isOverdue(context, one))) {
      await parkAll(context, log, outcome);
    }

    const needsMarker = isFiring(news) || kept.length > 0;
    const version = kept.at(-1)?.version ?? seenVersion;
    // Without the marker, an ending that a crash left behind would pass for that of a finding from before any log.
    if (needsMarker || rows.length > 1) {
      await logs.update(cluster, NO_RECEIVER, (log) =>
        log.version === version && log.owner === owner ? log : { ...log, version, owner },
      );
    }
    for (const row of rows) if (!kept.includes(row)) await store.removeFromOutbox(row);
    if (!needsMarker) await logs.update(cluster, NO_RECEIVER, () => undefined);
    outcome.discarded += expired.flatMap(({ notices }) => notices).length;
    outcome.keys.add(cluster.key);
  });
  return outcome;
}

async function updateHeaders(context: UpdateContext): Promise<void> {
  const { store, logs } = context;
  for (const { header, filters } of outdatedReceivers(context)) {
    const isUnfiltered = logs.headers.some((stored) => stored.id === header.id && stored.isUnfiltered);
    const filtered = (log: ReceiverLog): ReceiverLog => {
      const isWanted = ({ finding }: { finding: Finding }): boolean => passesAny(filters, log.cluster, finding);
      const told = Object.fromEntries(Object.entries(log.told).filter(([, one]) => isWanted(one)));
      return { ...withoutWaiting(log, (notice) => !isWanted(notice)), told };
    };
    // The version of an empty log says which of the rows that are still in the outbox the receiver has had.
    await inParallel(isUnfiltered ? logs.ofReceiver(header.id) : [], ({ cluster }) =>
      logs.update(cluster, header.id, filtered, { keepEmpty: true }),
    );
    await store.putLogHeader(header);
  }
}

function markerOf({ logs }: UpdateContext, { key }: ClusterIdentity): ReceiverLog | undefined {
  return logs.ofCluster(key).find(({ receiver }) => receiver === NO_RECEIVER);
}

/** One for each receiver of the configuration, and those of receivers that it lacks. */
function logsOf({ logs, receivers }: UpdateContext, cluster: ClusterIdentity): ReceiverLog[] {
  const stored = new Map(logs.ofCluster(cluster.key).map((log) => [log.receiver, log]));
  const ids = uniq([...receivers.keys(), ...stored.keys()]).filter((id) => id !== NO_RECEIVER);
  return ids.map((id) => stored.get(id) ?? emptyLog(cluster, id));
}

function isFiring({ findings }: ClusterNews): boolean {
  return findings.some(({ state }) => state === 'firing');
}

function newsOf(
  context: UpdateContext,
  cluster: ClusterIdentity,
  stored: StoredFindings | undefined,
  rows: OutboxRow[],
): ClusterNews {
  const version = stored?.head.version ?? rows.at(-1)?.version ?? 0;
  const news = { cluster: stored?.cluster ?? cluster, version, findings: stored?.findings ?? [], rows };
  if (!markerOf(context, cluster)) return { ...news, earlierFindings: 'assumed' };
  const hasHadNoChannel = context.logs.headers.length === 0;
  return hasHadNoChannel ? { ...news, earlierFindings: 'withheld' } : news;
}

/** Gives the log itself if nothing has changed. */
function nextLog({ receivers, logs, now }: UpdateContext, log: ReceiverLog, news: ClusterNews): ReceiverLog {
  const receiver = receivers.get(log.receiver);
  const { keepsFindingsOpen } = logs.headers.find(({ id }) => id === log.receiver) ?? {};
  const decided = decide(log, news, receiver ?? { filters: [], keepsFindingsOpen }, now);
  const waiting = [...log.waiting, ...decided.messages];
  const absentSince = !receiver && waiting.length > 0 ? (log.absentSince ?? now) : undefined;
  const owner = receiver ? logs.owner : log.owner;
  const next = { ...log, ...decided.log, owner, cluster: news.cluster, waiting, absentSince };
  // Nothing will renew or end the alerts of a receiver that has left and is owed nothing.
  const isAbandoned = !receiver && isEmpty({ ...next, held: {} });
  if (isAbandoned) next.held = {};
  const isSame =
    decided.messages.length === 0 &&
    absentSince === log.absentSince &&
    (owner === log.owner || isEmpty(next)) &&
    isEmpty(next) === isEmpty(log) &&
    JSON.stringify(next.told) === JSON.stringify(log.told);
  return isSame ? log : next;
}

function isOverdue({ receivers, now }: UpdateContext, { receiver, absentSince = now }: ReceiverLog): boolean {
  return !receivers.has(receiver) && now - absentSince > ABSENT_CHANNEL_LIFE;
}

async function parkAll({ store, logs, now }: UpdateContext, log: ReceiverLog, outcome: Updated): Promise<void> {
  const { cluster, receiver, waiting } = log;
  const channel = logs.headerOf(log).name;
  const cause = `the channel was not in the configuration for ${formatDuration(ABSENT_CHANNEL_LIFE)}`;
  for (const row of waiting) await store.park({ ...row, channel, channelId: receiver, cause, parkedAt: now });
  const ids = new Set(waiting.flatMap(({ notices }) => notices.map(({ id }) => id)));
  await logs.update(cluster, receiver, (one) => withoutWaiting(one, ({ id }) => ids.has(id)));
  outcome.parked += ids.size;
  outcome.errors.push(`${channel}: parked ${counted(ids.size, 'notice')} of ${cluster.name}: ${cause}`);
}
