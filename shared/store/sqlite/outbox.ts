import { hostname } from 'node:os';
import {
  CLOCK_TOLERANCE,
  type Lease,
  leaseMethods,
  type OutboxStore,
  type ProgressCondition,
  ProgressConflict,
  rowId,
  type WaitingRow,
} from '../delivery.ts';
import { idOf, parkedId } from '../keys.ts';
import type { Database } from './file.ts';

/** The columns of each table. A file that lacks a table gets it when it is opened. */
export const OUTBOX_TABLES = {
  outbox: 'id TEXT PRIMARY KEY, body TEXT NOT NULL, progress TEXT',
  parked: 'id TEXT PRIMARY KEY, at INTEGER NOT NULL, body TEXT NOT NULL',
  delivery: 'id TEXT PRIMARY KEY, body TEXT NOT NULL',
};

interface HeldLease extends Lease {
  host: string;
  pid: number;
}

export function outboxTables(db: Database): Omit<OutboxStore, 'load'> {
  const get = <T>(id: string): T | undefined => db.bodies<T>('SELECT body FROM delivery WHERE id = ?', id)[0];
  const put = (id: string, body: unknown) => db.run('REPLACE INTO delivery VALUES (?, ?)', id, JSON.stringify(body));

  const take = (id: string, lease: Lease): Promise<boolean> =>
    db.write(() => {
      const held = get<HeldLease>(id);
      if (held && held.holder !== lease.holder && inForce(held, lease.now)) return false;
      put(id, { ...lease, host: hostname(), pid: process.pid });
      return true;
    });

  const release = (id: string, holder: string): Promise<void> =>
    db.write(() => {
      if (get<HeldLease>(id)?.holder === holder) db.run('DELETE FROM delivery WHERE id = ?', id);
    });

  async function writeRow(row: WaitingRow, condition: ProgressCondition | undefined, write: () => void): Promise<void> {
    const conflict = await db.write(() => {
      const [stored] = db.rows<{ progress: string | null }>('SELECT progress FROM outbox WHERE id = ?', rowId(row));
      const current = stored?.progress ?? undefined;
      if (stored && condition && current !== JSON.stringify(condition.expected)) {
        return new ProgressConflict(current && JSON.parse(current));
      }
      write();
      return undefined;
    });
    if (conflict) throw conflict;
  }

  return {
    outbox: () =>
      db.read(() =>
        db
          .rows<{ body: string; progress: string | null }>('SELECT body, progress FROM outbox ORDER BY id')
          .map(({ body, progress }) => ({ ...JSON.parse(body), ...(progress && { progress: JSON.parse(progress) }) })),
      ),

    markProgress: (row, progress, condition) =>
      writeRow(row, condition, () =>
        db.run('UPDATE outbox SET progress = ? WHERE id = ?', JSON.stringify(progress), rowId(row)),
      ),

    markDelivered: (row, condition) =>
      writeRow(row, condition, () => db.run('DELETE FROM outbox WHERE id = ?', rowId(row))),

    addWaiting: ({ progress = {}, ...row }) =>
      db.write(() =>
        db.run('REPLACE INTO outbox VALUES (?, ?, ?)', rowId(row), JSON.stringify(row), JSON.stringify(progress)),
      ),

    park: (row) =>
      db.write(() => db.run('REPLACE INTO parked VALUES (?, ?, ?)', parkedId(row), row.parkedAt, JSON.stringify(row))),

    parked: () => db.read(() => db.bodies('SELECT body FROM parked ORDER BY id')),

    removeParked: (row) => db.write(() => db.run('DELETE FROM parked WHERE id = ?', parkedId(row))),

    ...leaseMethods(take, release),

    memo: (channel) => db.read(() => get(`memo#${idOf(channel)}`)),

    putMemo: (channel, memo) => db.write(() => put(`memo#${idOf(channel)}`, memo)),
  };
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
