import { hostname } from 'node:os';
import type { OutboxRow } from '../../model/finding.ts';
import { checkedHeader, checkedLog, ignoreCorrupt, migratedRow } from '../corrupt-items.ts';
import { CLOCK_TOLERANCE, type Lease, type OutboxStore, type ParkedRow } from '../delivery.ts';
import { headerId, idOf, leaseId, logId, logPrefix, outboxId, parkedId } from '../keys.ts';
import { type MigratedDelivery, migrateDelivery } from '../migrations/migrate.ts';
import type { ReceiverLog } from '../receiver-log.ts';
import type { BodyRow, Database } from './file.ts';

interface HeldLease extends Lease {
  host: string;
  pid: number;
}

export function outboxTables(db: Database, readOnly: boolean): OutboxStore {
  const get = <T>(id: string): T | undefined => db.bodies<T>('SELECT body FROM delivery WHERE id = ?', id)[0];
  const put = (id: string, body: unknown) => db.run('REPLACE INTO delivery VALUES (?, ?)', id, JSON.stringify(body));
  const remove = (id: string) => db.run('DELETE FROM delivery WHERE id = ?', id);

  function logOf(key: string, receiver: string): ReceiverLog | undefined {
    const log = get<ReceiverLog>(logId(key, receiver));
    return log === undefined ? undefined : checkedLog(log);
  }

  /** Converts the records of an old format. A store that may not write is given the result each time instead. */
  async function migrate(): Promise<MigratedDelivery | undefined> {
    const old = await db.read(() => readOldFormat(db));
    if (!old || readOnly) return old?.migrated;
    await db.write(() => {
      const { migrated, readIds = [] } = readOldFormat(db) ?? {};
      if (!migrated) return;
      db.run("DELETE FROM delivery WHERE id GLOB 'memo#*'");
      for (const id of readIds) db.run('DELETE FROM outbox WHERE id = ?', id);
      for (const row of migrated.rows)
        db.run('INSERT INTO outbox VALUES (?, ?, NULL)', outboxId(row), JSON.stringify(row));
      for (const header of migrated.headers) put(headerId(header), header);
      for (const log of migrated.logs) put(logId(log.cluster.key, log.receiver), log);
    });
    return undefined;
  }

  return {
    async outbox(key, onCorrupt) {
      const prefix = key === undefined ? undefined : idOf(key);
      const old = key === undefined ? await migrate() : undefined;
      const rows = await db.read(() => db.list({ table: 'outbox', prefix }, migratedRow<OutboxRow>, onCorrupt));
      return old?.rows ?? rows;
    },
    removeFromOutbox: (row) => db.write(() => db.run('DELETE FROM outbox WHERE id = ?', outboxId(row))),
    receiverLogs: async (receiver, onCorrupt) =>
      (await migrate()) ??
      db.read(() => ({
        headers: db.list({ table: 'delivery', prefix: 'header' }, checkedHeader, onCorrupt),
        logs: db.list({ table: 'delivery', prefix: logPrefix(receiver) }, checkedLog, onCorrupt),
      })),
    receiverLog: (key, receiver) => db.read(() => logOf(key, receiver)),
    replaceLog: (key, receiver, { expected, next }) =>
      db.write(() => {
        const id = logId(key, receiver);
        if (logOf(key, receiver)?.revision !== expected) return false;
        if (next) put(id, next);
        else remove(id);
        return true;
      }),
    putLogHeader: (header) => db.write(() => put(headerId(header), header)),
    park: (row) =>
      db.write(() => db.run('REPLACE INTO parked VALUES (?, ?, ?)', parkedId(row), row.parkedAt, JSON.stringify(row))),
    parked: (onCorrupt) => db.read(() => db.list({ table: 'parked' }, migratedRow<ParkedRow>, onCorrupt)),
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

/** A corrupt row is not among `readIds`. It stays, and listing the outbox reports it. */
function readOldFormat(db: Database): { migrated: MigratedDelivery; readIds: string[] } | undefined {
  const memos = db.rows<BodyRow>("SELECT id, body FROM delivery WHERE id GLOB 'memo#*'");
  if (memos.length + db.rows('SELECT 1 FROM outbox WHERE progress IS NOT NULL LIMIT 1').length === 0) return undefined;
  const read = db.decode(
    'outbox',
    db.rows<BodyRow & { progress: string | null }>('SELECT id, body, progress FROM outbox ORDER BY id'),
    ({ id, body, progress }) => ({
      id,
      row: { ...migratedRow(JSON.parse(body)), progress: JSON.parse(progress ?? 'null') },
    }),
    ignoreCorrupt,
  );
  if (memos.length === 0 && !read.some(({ row }) => row.progress)) return undefined;
  const migrated = migrateDelivery({
    rows: read.map(({ row }) => row),
    memos: new Map(memos.map(({ id, body }) => [id.slice('memo#'.length), JSON.parse(body)])),
  });
  return { migrated, readIds: read.map(({ id }) => id) };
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
