import { randomUUID } from 'node:crypto';
import type { ClusterIdentity } from '../model/cluster.ts';
import type { OutboxStore } from '../store/delivery.ts';
import {
  type AddressedNotice,
  emptyLog,
  type LogHeader,
  NO_RECEIVER,
  type ReceiverLog,
} from '../store/receiver-log.ts';

/** The receivers' logs as they were read, with this process's own writes. */
export interface Logs {
  headers: LogHeader[];
  all(): ReceiverLog[];
  ofReceiver(id: string): ReceiverLog[];
  ofCluster(key: string): ReceiverLog[];
  /** Reads one receiver's logs anew, and gives its header. */
  reload(id: string): Promise<LogHeader | undefined>;
  /**
   * `change` gives the log itself to write nothing, or undefined to delete it. It runs again if another drain wrote
   * first.
   */
  update(cluster: ClusterIdentity, receiver: string, change: Change): Promise<void>;
}

type Change = (log: ReceiverLog) => ReceiverLog | undefined;

/** Leaves out the logs of clusters that `owns` does not take. */
export async function readLogs(
  store: OutboxStore,
  owns: (cluster: ClusterIdentity) => boolean = () => true,
): Promise<Logs> {
  const { headers, logs } = await store.receiverLogs();
  /** By cluster key, then by receiver. */
  const known = new Map<string, Map<string, ReceiverLog>>();
  const lastWrites = new Map<string, Promise<void>>();

  function remember(key: string, receiver: string, log: ReceiverLog | undefined): void {
    const ofCluster = known.get(key) ?? new Map<string, ReceiverLog>();
    known.set(key, ofCluster);
    if (log) ofCluster.set(receiver, log);
    else ofCluster.delete(receiver);
  }
  for (const log of logs) if (owns(log.cluster)) remember(log.cluster.key, log.receiver, log);

  async function write(cluster: ClusterIdentity, receiver: string, change: Change): Promise<void> {
    const { key } = cluster;
    const stored = known.get(key)?.get(receiver);
    const changed = change(stored ?? emptyLog(cluster, receiver));
    const isNeeded = changed && !isEmpty(changed);
    if (isNeeded ? changed === stored : !stored) return;

    const next = isNeeded ? { ...changed, revision: randomUUID() } : undefined;
    if (await store.replaceLog(key, receiver, { expected: stored?.revision, next }))
      return remember(key, receiver, next);
    remember(key, receiver, await store.receiverLog(key, receiver));
    return write(cluster, receiver, change);
  }

  return {
    headers,
    all: () => [...known.values()].flatMap((ofCluster) => [...ofCluster.values()]),
    ofReceiver: (id) => [...known.values()].flatMap((ofCluster) => ofCluster.get(id) ?? []),
    ofCluster: (key) => [...(known.get(key)?.values() ?? [])],
    async reload(id) {
      const current = await store.receiverLogs(id);
      for (const ofCluster of known.values()) ofCluster.delete(id);
      for (const log of current.logs) if (owns(log.cluster)) remember(log.cluster.key, log.receiver, log);
      return current.headers.find((header) => header.id === id);
    },
    update(cluster, receiver, change) {
      const id = `${receiver} ${cluster.key}`;
      const run = (): Promise<void> => write(cluster, receiver, change);
      const written = lastWrites.get(id)?.then(run, run) ?? run();
      lastWrites.set(id, written);
      return written;
    },
  };
}

export function isEmpty({ receiver, told, waiting, held }: ReceiverLog): boolean {
  return receiver !== NO_RECEIVER && waiting.length + Object.keys(told).length + Object.keys(held).length === 0;
}

/** The log without the waiting notices that `isDone` picks. */
export function withoutWaiting(
  log: ReceiverLog,
  isDone: (notice: AddressedNotice, version: number) => boolean,
): ReceiverLog {
  const waiting = log.waiting
    .map((row) => ({ ...row, notices: row.notices.filter((notice) => !isDone(notice, row.version)) }))
    .filter(({ notices }) => notices.length > 0);
  return waiting.length > 0 ? { ...log, waiting } : { ...log, waiting, failure: undefined, absentSince: undefined };
}
