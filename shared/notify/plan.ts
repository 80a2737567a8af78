import type { ClusterIdentity } from '../model/cluster.ts';
import { groupBy } from '../model/group.ts';
import { DAY, type Duration, formatDuration, HOUR, type Instant } from '../model/time.ts';
import type { DrainStore, WaitingRow } from '../store/delivery.ts';
import { type AddressContext, addressRow, entriesOf } from './address.ts';
import { type KnownChannels, readKnownChannels, saveKnownChannels } from './channel-memos.ts';
import { additionalRows, adoptFindings, followUpsOf } from './follow-up.ts';
import { inParallel, STORE_REQUESTS, shuffled } from './in-parallel.ts';
import { chunked, distinct } from './lists.ts';
import { keyOfEntry, keyOfOpen, type OpenFinding, type OpenFindings, readOpenFindings } from './open-findings.ts';
import type { Receivers } from './receivers.ts';
import { addAll, decodeProgress, isOwed, owedPositions, progressFor, type RowProgress } from './row-progress.ts';
import { type RowWriter, rowWriter } from './row-writer.ts';
import type { ReadFindings, StoredFindings } from './stored-findings.ts';

/** Long enough for someone who sees a finding to configure a channel and run the check again. */
const UNADDRESSED_LIFE = HOUR;
/** How long a notice is kept for a channel that the configuration no longer has. */
const ABSENT_CHANNEL_LIFE = 30 * DAY;
/** With more new rows than this, sending them comes first, and the next drain reads the clusters. */
const STORM_ROWS = 100;

export interface PlanContext {
  store: DrainStore;
  receivers: Receivers;
  owns(cluster: ClusterIdentity): boolean;
  now: Instant;
  signal: AbortSignal;
  /** What each step may take. The next drain does the rest, so that this one has time to send. */
  stepTime: Duration;
}

/** The last checks of the clusters that may have open findings, by key. */
export interface Review {
  clusters: Map<string, StoredFindings | undefined>;
  /** The fleet, if a channel is new. Its findings may have fired before any record was kept. */
  newlyUnread: ClusterIdentity[];
  /** There is something to write, even if no notice waits. */
  isDue: boolean;
}

export interface Plan {
  /** Those that are addressed and may be sent, and those that there was no time for. */
  rows: WaitingRow[];
  unaddressed: WaitingRow[];
  open: OpenFindings;
  discarded: number;
}

function timer({ signal, stepTime }: PlanContext): () => boolean {
  const endsAt = performance.now() + stepTime;
  return () => signal.aborted || performance.now() > endsAt;
}

/** Only reads, so it needs no lease. */
export async function reviewClusters(
  context: PlanContext,
  found: WaitingRow[],
  readFindings: ReadFindings,
): Promise<Review> {
  const { store, receivers, owns, now } = context;
  const isLate = timer(context);
  const [open, known] = await Promise.all([readOpenFindings(store), readKnownChannels(store)]);
  const hasNewChannel = [...receivers.keys()].some((id) => !known.names[id]);
  const fleet = hasNewChannel ? ((await store.fleet?.()) ?? []) : [];
  const newlyUnread = fleet.filter((entry) => !entry.retiredAt && owns(entry));
  const unread = [...known.unread.filter(owns), ...newlyUnread];
  const byCluster = ownedByCluster(open, context);

  const clusters: Review['clusters'] = new Map();
  const keys = distinct([...shuffled(byCluster.keys()), ...unread.map(({ key }) => key)]);
  const isStorm = found.filter(({ progress }) => !progress).length > STORM_ROWS;
  await inParallel(isStorm ? [] : keys, async (key) => {
    if (!isLate()) clusters.set(key, await readFindings(key));
  });
  const hasChange = ([key, stored]: [string, StoredFindings | undefined]): boolean => {
    const findings = byCluster.get(key) ?? [];
    const { followUps, gone } = followUpsOf(findings, stored, receivers, now);
    return (
      (followUps.length > 0 && Boolean(store.addWaiting)) || gone.length > 0 || findings.some(({ ended }) => ended)
    );
  };
  return { clusters, newlyUnread, isDue: hasNewChannel || unread.length > 0 || [...clusters].some(hasChange) };
}

function ownedByCluster(open: OpenFindings, { owns }: PlanContext): Map<string, OpenFinding[]> {
  const owned = open.values().filter(({ cluster }) => owns(cluster));
  return groupBy(owned, ({ cluster }) => cluster.key);
}

/**
 * Addresses the outbox and adds the follow-ups. Needs the outbox's lease, and calls no receiver. A row is written
 * before the open findings and removed after them, so what a crash cuts short is worked out again from the row.
 */
export async function planDelivery(context: PlanContext, review: Review): Promise<Plan> {
  const { store, receivers, owns, now } = context;
  const [all, open, known] = await Promise.all([store.outbox(), readOpenFindings(store), readKnownChannels(store)]);
  const owned = all.filter(({ cluster }) => owns(cluster));
  const writer = rowWriter(store, receivers);

  const waitingKeys = new Set(all.flatMap(entriesOf).map(keyOfEntry));
  for (const one of open.values()) if (one.ended && !waitingKeys.has(keyOfOpen(one))) open.delete(keyOfOpen(one));

  const endings = owned.flatMap(entriesOf).filter(({ notice }) => notice.kind === 'resolved');
  const predatesChannels = receivers.size === 0 && Object.keys(known.names).length === 0;
  const addressing = { receivers, open, ending: new Set(endings.map(keyOfEntry)), predatesChannels };
  const isExpired = ({ progress, at }: WaitingRow): boolean =>
    progress !== undefined && Object.keys(progress).length === 0 && now - at > UNADDRESSED_LIFE;
  const expired = owned.filter(isExpired);
  const current = owned.filter((row) => !isExpired(row));

  const addressed = await addressRows(current, addressing, writer, context);
  const unaddressed = current.slice(addressed.length);
  const unread = new Map([...known.unread, ...review.newlyUnread].map((cluster) => [cluster.key, cluster]));
  const added = await addFollowUps({ review, addressed, unaddressed, unread }, addressing, context);
  await open.save();

  const names = {
    ...known.names,
    ...Object.fromEntries([...receivers].map(([id, { channel }]) => [id, channel.name])),
  };
  const updated = { names, unread: [...unread.values()] };
  if (JSON.stringify(updated) !== JSON.stringify(known)) await saveKnownChannels(store, updated);

  let discarded = expired.flatMap(({ notices }) => notices).length;
  const isLate = timer(context);
  await inParallel(expired, (row) => writer.update(row, () => undefined));
  await inParallel(addressed, async (row) => {
    if (isLate()) return;
    const parked = await expireAbsentChannels(row, updated, writer, context);
    discarded += parked;
  });
  const rows = [...addressed, ...added].filter((row) => !writer.isRemoved(row));
  return { rows, unaddressed, open, discarded };
}

/** Gives the rows that there was time for, which are the first ones. */
async function addressRows(
  rows: WaitingRow[],
  addressing: AddressContext,
  writer: RowWriter,
  context: PlanContext,
): Promise<WaitingRow[]> {
  const isLate = timer(context);
  const addressed: WaitingRow[] = [];
  for (const part of chunked(rows, 4 * STORE_REQUESTS)) {
    const decisions = part.map((row) => ({ row, decided: addressRow(row, addressing) }));
    // A row that no channel wants needs no write until it is removed.
    const wanted = decisions.filter(({ decided }) => isOwed(decided));
    await inParallel(wanted, ({ row, decided }) =>
      writer.update(row, (progress) => addAddresses(progress, decided), { keep: true }),
    );
    addressed.push(...part);
    if (isLate()) break;
  }
  return addressed;
}

function addAddresses(progress: RowProgress, decided: RowProgress): void {
  for (const [id, { to, first }] of decided) {
    addAll(progressFor(progress, id).to, to);
    addAll(progressFor(progress, id).first, first);
  }
}

interface FollowUpInput {
  review: Review;
  addressed: WaitingRow[];
  unaddressed: WaitingRow[];
  /** A cluster is taken out of it once its findings are followed. */
  unread: Map<string, ClusterIdentity>;
}

async function addFollowUps(
  { review, addressed, unaddressed, unread }: FollowUpInput,
  addressing: AddressContext,
  context: PlanContext,
): Promise<WaitingRow[]> {
  const { store, receivers, now } = context;
  const { open } = addressing;
  const isLate = timer(context);
  const byCluster = ownedByCluster(open, context);
  const rowsByCluster = groupBy(addressed, ({ cluster }) => cluster.key);
  const behind = new Set(unaddressed.map(({ cluster }) => cluster.key));
  const added: WaitingRow[] = [];

  await inParallel(review.clusters, async ([key, stored]) => {
    const known = byCluster.get(key) ?? [];
    const version = stored?.head.version ?? Infinity;
    const wasCheckedSince = [...known, ...(rowsByCluster.get(key) ?? [])].some((one) => one.version > version);
    if (wasCheckedSince || behind.has(key) || isLate()) return;

    const adopted = receivers.size > 0 && unread.delete(key) && stored ? adoptFindings(stored, known, receivers) : [];
    for (const one of adopted) open.set(keyOfOpen(one), one);
    const { followUps, gone } = followUpsOf([...known, ...adopted], stored, receivers, now);
    for (const one of gone) open.set(keyOfOpen(one), { ...one, ended: true });
    if (!stored || !store.addWaiting) return;
    for (const row of additionalRows(stored.cluster, version, followUps, now)) {
      await store.addWaiting(row);
      addressRow(row, addressing);
      added.push(row);
    }
  });
  return added;
}

/** Also removes a row that no channel is owed. Gives the number of notices that it parked. */
async function expireAbsentChannels(
  row: WaitingRow,
  { names }: KnownChannels,
  writer: RowWriter,
  { store, receivers, now }: PlanContext,
): Promise<number> {
  const { cluster, version, at } = row;
  const before = decodeProgress(row, receivers);
  const expired = new Map<string, number[]>();
  for (const [id, one] of before) {
    const positions = new Set(owedPositions(one));
    if (receivers.has(id) || positions.size === 0 || now - (one.absentSince ?? now) <= ABSENT_CHANNEL_LIFE) continue;
    const cause = `the channel was not in the configuration for ${formatDuration(ABSENT_CHANNEL_LIFE)}`;
    const notices = row.notices.filter((_, position) => positions.has(position));
    await store.park({ cluster, version, at, notices, channel: names[id] ?? id, channelId: id, cause, parkedAt: now });
    expired.set(id, [...positions]);
  }
  const change = (progress: RowProgress): void => {
    for (const [id, one] of progress) {
      addAll(one.done, expired.get(id) ?? []);
      const isAbsent = !receivers.has(id) && owedPositions(one).length > 0;
      one.absentSince = isAbsent ? (one.absentSince ?? now) : undefined;
    }
  };
  await writer.update(row, change, { keep: receivers.size === 0 && before.size === 0 });
  return [...expired.values()].flat().length;
}
