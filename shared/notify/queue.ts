import { groupBy } from '../model/group.ts';
import type { Instant } from '../model/time.ts';
import type { OutboxStore } from '../store/delivery.ts';
import type { AddressedRow, LogHeader } from '../store/receiver-log.ts';
import type { Entry, Message } from './channel.ts';
import { inParallel } from './in-parallel.ts';
import { type Logs, withoutWaiting } from './logs.ts';

/** A write costs as much as the log is large, so a large log gets few. A crash repeats what was sent since the last. */
const LARGE_LOG = 500;
const WRITES_FOR_LARGE_LOG = 20;

/** What waits for one receiver, during one drain. */
export interface Queue {
  /** The notices of each check. A cluster's are in order. */
  rows: Entry[][];
  /** The keys of the clusters that have a notice which is not yet done. */
  behind(): Set<string>;
  markDone(entries: Entry[]): Promise<void>;
  /** Writes what `markDone` has held back. */
  saveRest(): Promise<void>;
  park(message: Message, cause: string): Promise<void>;
}

export function queueOf({ id, name }: LogHeader, logs: Logs, store: OutboxStore, now: Instant): Queue {
  const own = logs.ofReceiver(id);
  const rowOf = new Map<Entry, AddressedRow>();
  const rows = own
    .flatMap(({ waiting }) => waiting)
    .map((row) => {
      const entries = row.notices.map((notice) => ({ cluster: row.cluster, notice }));
      for (const entry of entries) rowOf.set(entry, row);
      return entries;
    });
  const clusters = new Map(
    own.map(({ cluster, waiting }) => {
      const size = waiting.flatMap(({ notices }) => notices).length;
      const writeEvery = size > LARGE_LOG ? size / WRITES_FOR_LARGE_LOG : 1;
      return [cluster.key, { cluster, writeEvery, unsaved: new Set<string>() }];
    }),
  );

  async function save(keys: Iterable<string>, isDue: (unsaved: number, writeEvery: number) => boolean): Promise<void> {
    const due = [...keys]
      .flatMap((key) => clusters.get(key) ?? [])
      .filter((one) => isDue(one.unsaved.size, one.writeEvery));
    await inParallel(due, (one) => {
      const done = one.unsaved;
      one.unsaved = new Set();
      return logs.update(one.cluster, id, (log) =>
        withoutWaiting(log, (notice, version) => done.has(`${version} ${notice.id}`)),
      );
    });
  }

  async function markDone(entries: Entry[]): Promise<void> {
    for (const entry of entries) {
      clusters.get(entry.cluster.key)?.unsaved.add(`${rowOf.get(entry)?.version} ${entry.notice.id}`);
      rowOf.delete(entry);
    }
    await save(new Set(entries.map(({ cluster }) => cluster.key)), (unsaved, writeEvery) => unsaved >= writeEvery);
  }

  return {
    rows,
    behind: () => new Set([...rowOf.keys()].map(({ cluster }) => cluster.key)),
    markDone,
    saveRest: () => save(clusters.keys(), (unsaved) => unsaved > 0),
    async park(message, cause) {
      for (const [row, entries] of groupBy(message, (entry) => rowOf.get(entry))) {
        const notices = entries.map(({ notice }) => notice);
        if (row) await store.park({ ...row, notices, channel: name, channelId: id, cause, parkedAt: now });
      }
      await markDone(message);
    },
  };
}
