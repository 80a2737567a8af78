import { randomUUID } from 'node:crypto';
import { uniqBy } from 'es-toolkit/array/uniqBy';
import type { ClusterIdentity } from '../model/cluster.ts';
import type { OnCorrupt } from '../store/corrupt-items.ts';
import type { OutboxStore } from '../store/delivery.ts';
import { logId } from '../store/keys.ts';
import {
  type AddressedNotice,
  type AddressedRow,
  emptyLog,
  type LogHeader,
  NO_RECEIVER,
  type PartlySent,
  type ReceiverLog,
  waitingKey,
} from '../store/receiver-log.ts';

/** The receivers' logs as they were read, with this process's own writes. */
export interface Logs {
  /** The configuration that reads them. */
  owner?: string;
  /** One for each id: the configuration's own, or else the one that it would take over with its clusters' logs. */
  headers: LogHeader[];
  /** Those of every configuration. */
  allHeaders: LogHeader[];
  /** The header under which a log was last updated. */
  headerOf(log: ReceiverLog): LogHeader;
  all(): ReceiverLog[];
  ofReceiver(id: string): ReceiverLog[];
  ofCluster(key: string): ReceiverLog[];
  /** Reads one receiver's logs anew, and gives its header. */
  reload(id: string): Promise<LogHeader | undefined>;
  /**
   * `change` gives the log itself to write nothing, or undefined to delete it. It runs again if another drain wrote
   * first. A log with nothing in it is deleted too, unless `keepEmpty` says that its version is still needed.
   */
  update(cluster: ClusterIdentity, receiver: string, change: Change, options?: { keepEmpty: boolean }): Promise<void>;
}

type Change = (log: ReceiverLog) => ReceiverLog | undefined;

/** Where configurations share a store, the one that is meant. */
export interface LogScope {
  /** The clusters whose notices are for its channels. The default is all. */
  owns?: (cluster: ClusterIdentity) => boolean;
  /** Its id, under which its receivers are remembered. */
  owner?: string;
}

/**
 * Leaves out the logs of clusters that `owns` does not take. With `onCorrupt`, an update of a corrupt log does nothing,
 * so that the cluster's other receivers go on.
 */
export async function readLogs(
  store: OutboxStore,
  { owns = () => true, owner }: LogScope = {},
  onCorrupt?: OnCorrupt,
): Promise<Logs> {
  const corruptIds = new Set<string>();
  const noteCorrupt: OnCorrupt = (error) => {
    corruptIds.add(error.id);
    onCorrupt?.(error);
  };
  const { headers, logs } = await store.receiverLogs(undefined, onCorrupt && noteCorrupt);
  /** By cluster key, then by receiver. */
  const known = new Map<string, Map<string, ReceiverLog>>();
  const lastWrites = new Map<string, Promise<void>>();

  function remember(key: string, receiver: string, log: ReceiverLog | undefined): void {
    const ofCluster = known.get(key) ?? new Map<string, ReceiverLog>();
    known.set(key, ofCluster);
    if (log) ofCluster.set(receiver, log);
    else ofCluster.delete(receiver);
  }
  const owned = logs.filter(({ cluster }) => owns(cluster));
  for (const log of owned) remember(log.cluster.key, log.receiver, log);

  async function write(cluster: ClusterIdentity, receiver: string, change: Change, keepEmpty: boolean): Promise<void> {
    const { key } = cluster;
    if (corruptIds.has(logId(key, receiver))) return;
    const stored = known.get(key)?.get(receiver);
    const changed = change(stored ?? emptyLog(cluster, receiver));
    const isNeeded = changed && (!isEmpty(changed) || (keepEmpty && stored));
    if (isNeeded ? changed === stored : !stored) return;

    const next = isNeeded ? { ...changed, revision: randomUUID() } : undefined;
    if (await store.replaceLog(key, receiver, { expected: stored?.revision, next }))
      return remember(key, receiver, next);
    remember(key, receiver, await store.receiverLog(key, receiver));
    return write(cluster, receiver, change, keepEmpty);
  }

  return {
    owner,
    headers: headersFor(owner, headers, owned),
    allHeaders: headers,
    headerOf(log) {
      const withId = headers.filter(({ id }) => id === log.receiver);
      return withId.find((one) => one.owner === log.owner) ?? withId[0] ?? { id: log.receiver, name: log.receiver };
    },
    all: () => [...known.values()].flatMap((ofCluster) => [...ofCluster.values()]),
    ofReceiver: (id) => [...known.values()].flatMap((ofCluster) => ofCluster.get(id) ?? []),
    ofCluster: (key) => [...(known.get(key)?.values() ?? [])],
    async reload(id) {
      const current = await store.receiverLogs(id);
      for (const ofCluster of known.values()) ofCluster.delete(id);
      for (const log of current.logs) if (owns(log.cluster)) remember(log.cluster.key, log.receiver, log);
      return current.headers.find((header) => header.id === id && header.owner === owner);
    },
    update(cluster, receiver, change, { keepEmpty } = { keepEmpty: false }) {
      const id = `${receiver} ${cluster.key}`;
      const run = (): Promise<void> => write(cluster, receiver, change, keepEmpty);
      const written = lastWrites.get(id)?.then(run, run) ?? run();
      lastWrites.set(id, written);
      return written;
    },
  };
}

/** Logs name another owner after their configuration has moved or gained an id, and none after an upgrade. */
function headersFor(owner: string | undefined, headers: LogHeader[], logs: ReceiverLog[]): LogHeader[] {
  const owners = new Set([owner, ...logs.flatMap((log) => log.owner ?? []), undefined]);
  const inOrder = [...owners].flatMap((one) => headers.filter((header) => header.owner === one));
  return uniqBy(inOrder, ({ id }) => id);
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
  const next = { ...log, waiting, partlySent: log.partlySent && ifAllWait(log.partlySent, waiting) };
  return waiting.length > 0 ? next : { ...next, failure: undefined, absentSince: undefined };
}

function ifAllWait(message: PartlySent, waiting: AddressedRow[]): PartlySent | undefined {
  const keys = new Set(waiting.flatMap(({ notices, version }) => notices.map((notice) => waitingKey(notice, version))));
  return message.notices.every((key) => keys.has(key)) ? message : undefined;
}
