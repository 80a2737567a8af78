import type { ClusterIdentity } from '../model/cluster.ts';
import type { Notice } from '../model/finding.ts';
import type { Instant } from '../model/time.ts';
import type { DrainStore, OutboxStore, ParkedRow } from '../store/delivery.ts';
import type { AddressedRow, ReceiverLog } from '../store/receiver-log.ts';
import { countOpenInGroups } from './decide.ts';
import { readLogs, withoutWaiting } from './logs.ts';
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

/** Lets parked notices wait again, each for the channel that it was parked for. */
export async function requeueParked(store: DrainStore, selection: OutboxSelection, now: Instant): Promise<Requeued> {
  const logs = await readLogs(store);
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
    const id = row.channelId ?? logs.headers.findLast(({ name }) => name === row.channel)?.id;
    if (id === undefined) {
      result.unknownChannel.push(...row.notices);
      continue;
    }
    const { cluster, version } = row;
    const open = (await readFindings(cluster.key))?.findings ?? [];
    const openIds = new Set(open.flatMap((finding) => [finding.id, ...(finding.replaces ?? [])]));
    const isCurrent = (notice: Notice): boolean =>
      notice.kind === 'resolved' || openIds.has(notice.finding.id) || parkedEndings.has(endingKey(row, notice));
    const notices = row.notices.filter(isCurrent);
    const ended = row.notices.filter((notice) => !isCurrent(notice));
    result.ended.push(...ended);
    if (notices.length === 0) continue;
    await logs.update(cluster, id, (log) => withRowAgain(log, { cluster, version, at: now, notices }));
    await store.removeParked(row);
    if (ended.length > 0) await store.park({ ...row, notices: ended });
    result.requeued.push({ ...row, channelId: id, notices });
  }
  return result;
}

/** The row goes before those of later checks. Its groups may have changed since it was parked. */
function withRowAgain(log: ReceiverLog, row: AddressedRow): ReceiverLog {
  const counts = countOpenInGroups(Object.values(log.told));
  const notices = row.notices.map((notice) => ({ ...notice, openInGroup: counts.get(notice.finding.group) ?? 0 }));
  const ids = new Set(notices.map(({ id }) => id));
  const others = withoutWaiting(log, ({ id }) => ids.has(id)).waiting;
  return { ...log, waiting: [{ ...row, notices }, ...others].sort((a, b) => a.version - b.version) };
}

/** Gives up on waiting and parked notices. Gives their number. */
export async function dropUndelivered(
  store: OutboxStore,
  { hasCluster, hasChannel }: OutboxSelection,
): Promise<number> {
  const [logs, parked] = await Promise.all([readLogs(store, hasCluster), store.parked()]);
  let dropped = 0;
  for (const { id } of logs.headers.filter(({ id, name }) => hasChannel({ channel: name, channelId: id }))) {
    for (const { cluster, waiting } of logs.ofReceiver(id).filter((log) => log.waiting.length > 0)) {
      const notices = waiting.flatMap((row) => row.notices);
      const ids = new Set(notices.map((notice) => notice.id));
      await logs.update(cluster, id, (log) => withoutWaiting(log, (notice) => ids.has(notice.id)));
      dropped += notices.length;
    }
  }
  for (const row of parked.filter((one) => hasCluster(one.cluster) && hasChannel(one))) {
    await store.removeParked(row);
    dropped += row.notices.length;
  }
  return dropped;
}
