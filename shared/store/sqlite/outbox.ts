import { hostname } from 'node:os';
import type { OutboxRow } from '../../model/finding.ts';
import { CLOCK_TOLERANCE, type Lease, type OutboxStore, type ParkedRow } from '../delivery.ts';
import { headerId, idOf, leaseId, logId, logPrefix, outboxId, parkedId } from '../keys.ts';
import { migrateNotices } from '../migrations/format-2/delivery.ts';
import { type MigratedDelivery, migrateDelivery } from '../migrations/migrate.ts';
import type { ReceiverLog } from '../receiver-log.ts';
import type { Database } from './file.ts';

interface HeldLease extends Lease {
  host: string;
  pid: number;
}

export function outboxTables(db: Database, readOnly: boolean): OutboxStore {
  const get = <T>(id: string): T | undefined => db.bodies<T>('SELECT body FROM delivery WHERE id = ?', id)[0];
  const put = (id: string, body: unknown) => db.run('REPLACE INTO delivery VALUES (?, ?)', id, JSON.stringify(body));
  const remove = (id: string) => db.run('DELETE FROM delivery WHERE id = ?', id);
  // `$` is the character after `#`.
  const under = <T>(table: string, prefix: string): T[] =>
    db.bodies(`SELECT body FROM ${table} WHERE id > ? AND id < ? ORDER BY id`, `${prefix}#`, `${prefix}$`);

  /** Converts the records of an old format. A store that may not write is given the result each time instead. */
  async function migrate(): Promise<MigratedDelivery | undefined> {
    const old = await db.read(() => readOldFormat(db));
    if (!old || readOnly) return old;
    await db.write(() => {
      const migrated = readOldFormat(db);
      if (!migrated) return;
      db.run("DELETE FROM delivery WHERE id GLOB 'memo#*'");
      db.run('DELETE FROM outbox');
      for (const row of migrated.rows)
        db.run('INSERT INTO outbox VALUES (?, ?, NULL)', outboxId(row), JSON.stringify(row));
      for (const header of migrated.headers) put(headerId(header.id), header);
      for (const log of migrated.logs) put(logId(log.cluster.key, log.receiver), log);
    });
    return undefined;
  }

  return {
    async outbox(key) {
      if (key !== undefined) return db.read(() => under<OutboxRow>('outbox', idOf(key)).map(migrateNotices));
      const all = () => db.bodies<OutboxRow>('SELECT body FROM outbox ORDER BY id').map(migrateNotices);
      return (await migrate())?.rows ?? db.read(all);
    },
    removeFromOutbox: (row) => db.write(() => db.run('DELETE FROM outbox WHERE id = ?', outboxId(row))),
    receiverLogs: async (receiver) =>
      (await migrate()) ??
      db.read(() => ({ headers: under('delivery', 'header'), logs: under('delivery', logPrefix(receiver)) })),
    receiverLog: (key, receiver) => db.read(() => get(logId(key, receiver))),
    replaceLog: (key, receiver, { expected, next }) =>
      db.write(() => {
        const id = logId(key, receiver);
        if (get<ReceiverLog>(id)?.revision !== expected) return false;
        if (next) put(id, next);
        else remove(id);
        return true;
      }),
    putLogHeader: (header) => db.write(() => put(headerId(header.id), header)),
    park: (row) =>
      db.write(() => db.run('REPLACE INTO parked VALUES (?, ?, ?)', parkedId(row), row.parkedAt, JSON.stringify(row))),
    parked: () => db.read(() => db.bodies<ParkedRow>('SELECT body FROM parked ORDER BY id').map(migrateNotices)),
    removeParked: (row) => db.write(() => db.run('DELETE FROM parked WHERE id = ?', parkedId(row))),
    takeLease: (name, lease) =>
      db.write(() => {
        const held = get<HeldLease>(leaseId(name));
        if (held && held.holder !== lease.holder && inForce(held, lease.now)) return false;
        put(leaseId(name), { ...lease, host: hostname(), pid: process.pid });
        return true;
      }),
    releaseLease: (name, holder) =>
      db.write(() => {
        if (get<HeldLease>(leaseId(name))?.holder === holder) remove(leaseId(name));
      }),
  };
}

function readOldFormat(db: Database): MigratedDelivery | undefined {
  const memos = db.rows<{ id: string; body: string }>("SELECT id, body FROM delivery WHERE id GLOB 'memo#*'");
  if (memos.length + db.rows('SELECT 1 FROM outbox WHERE progress IS NOT NULL LIMIT 1').length === 0) return undefined;
  const rows = db.rows<{ body: string; progress: string | null }>('SELECT body, progress FROM outbox ORDER BY id');
  return migrateDelivery({
    rows: rows.map(({ body, progress }) => ({ ...JSON.parse(body), progress: JSON.parse(progress ?? 'null') })),
    memos: new Map(memos.map(({ id, body }) => [id.slice('memo#'.length), JSON.parse(body)])),
  });
}

function inForce(held: HeldLease, now: number): boolean {
  if (held.now + held.length <= now || held.now > now + CLOCK_TOLERANCE) return false;
  // The run after one that was killed should deliver, not wait.
  return held.host !== hostname() || isRunning(held.pid);
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}
