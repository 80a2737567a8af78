import type { ClusterIdentity } from '../model/cluster.ts';
import type { Notice } from '../model/finding.ts';
import type { Instant } from '../model/time.ts';
import type { OutboxStore, ParkedRow } from '../store/delivery.ts';
import { readKnownChannels } from './channel-memos.ts';
import { additionalRows } from './follow-up.ts';
import { addAll, decodeProgress, owedPositions } from './row-progress.ts';
import { rowWriter } from './row-writer.ts';
import { findingsReader } from './stored-findings.ts';

export interface OutboxSelection {
  hasCluster(cluster: ClusterIdentity): boolean;
  hasChannel(names: { channel?: string; channelId?: string }): boolean;
}

export interface Requeued {
  requeued: ParkedRow[];
  /** Sending these would raise an alert that nothing ends, so they stay parked. */
  ended: Notice[];
  /** Format 1 parked these under a name that no channel has now. They stay parked. */
  unknownChannel: Notice[];
}

/** Puts parked notices back in the outbox, each for the channel that it was parked for. */
export async function requeueParked(store: OutboxStore, selection: OutboxSelection, now: Instant): Promise<Requeued> {
  const { names } = await readKnownChannels(store);
  const readFindings = findingsReader(store);
  const selected = (await store.parked()).filter(
    (row) => selection.hasCluster(row.cluster) && selection.hasChannel(row),
  );
  const endingKey = (row: ParkedRow, { finding }: Notice): string => `${row.channelId ?? row.channel} ${finding.id}`;
  const parkedEndings = new Set(
    selected.flatMap((row) =>
      row.notices.flatMap((notice) => (notice.kind === 'resolved' ? endingKey(row, notice) : [])),
    ),
  );
  const result: Requeued = { requeued: [], ended: [], unknownChannel: [] };

  // The latest first: if this is cut short, no firing notice is back without its resolved one.
  for (const row of selected.toSorted((a, b) => b.version - a.version)) {
    const id = row.channelId ?? Object.keys(names).findLast((known) => names[known] === row.channel);
    if (id === undefined) {
      result.unknownChannel.push(...row.notices);
      continue;
    }
    const stored = await readFindings(row.cluster.key);
    const isCurrent = (notice: Notice): boolean =>
      notice.kind === 'resolved' || stored?.firing.has(notice.finding.id) || parkedEndings.has(endingKey(row, notice));
    const notices = row.notices.filter(isCurrent);
    const ended = row.notices.filter((notice) => !isCurrent(notice));
    result.ended.push(...ended);
    if (notices.length === 0) continue;
    const addressed = notices.map((notice) => ({ notice, to: [id] }));
    for (const added of additionalRows(row.cluster, row.version, addressed, now)) await store.addWaiting?.(added);
    await store.removeParked?.(row);
    if (ended.length > 0) await store.park({ ...row, notices: ended });
    result.requeued.push({ ...row, channelId: id, notices });
  }
  return result;
}

/** Gives up on waiting and parked notices. Gives their number. */
export async function dropUndelivered(
  store: OutboxStore,
  { hasCluster, hasChannel }: OutboxSelection,
): Promise<number> {
  const [rows, parked, { names }] = await Promise.all([store.outbox(), store.parked(), readKnownChannels(store)]);
  const writer = rowWriter(store, new Map());
  let dropped = 0;
  for (const row of rows.filter(({ cluster }) => hasCluster(cluster))) {
    const chosen = [...decodeProgress(row, new Map())].filter(([id]) =>
      hasChannel({ channel: names[id], channelId: id }),
    );
    const owed = new Map(chosen.map(([id, one]) => [id, owedPositions(one)]));
    const count = [...owed.values()].flat().length;
    if (count === 0) continue;
    await writer.update(row, (progress) => {
      for (const [id, { done }] of progress) addAll(done, owed.get(id) ?? []);
    });
    dropped += count;
  }
  for (const row of parked.filter((one) => hasCluster(one.cluster) && hasChannel(one))) {
    await store.removeParked?.(row);
    dropped += row.notices.length;
  }
  return dropped;
}
