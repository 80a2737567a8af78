import { hostname } from 'node:os';
import { CLOCK_TOLERANCE, type Lease, type OutboxStore } from './delivery.ts';
import type { Database } from './embedded-file.ts';
import { idOf, outboxId, parkedId } from './keys.ts';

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

  return {
    outbox: () =>
      db.read(() =>
        db
          .rows<{ body: string; progress: string | null }>('SELECT body, progress FROM outbox ORDER BY id')
          .map(({ body, progress }) => ({ ...JSON.parse(body), ...(progress && { progress: JSON.parse(progress) }) })),
      ),

    markProgress: (row, progress) =>
      db.write(() => db.run('UPDATE outbox SET progress = ? WHERE id = ?', JSON.stringify(progress), outboxId(row))),

    markDelivered: (row) => db.write(() => db.run('DELETE FROM outbox WHERE id = ?', outboxId(row))),

    park: (row) =>
      db.write(() => db.run('REPLACE INTO parked VALUES (?, ?, ?)', parkedId(row), row.parkedAt, JSON.stringify(row))),

    parked: () => db.read(() => db.bodies('SELECT body FROM parked ORDER BY id')),

    takeLease: (lease) =>
      db.write(() => {
        const held = get<HeldLease>('lease');
        if (held && held.holder !== lease.holder && inForce(held, lease.now)) return false;
        put('lease', { ...lease, host: hostname(), pid: process.pid });
        return true;
      }),

    releaseLease: (holder) =>
      db.write(() => {
        if (get<HeldLease>('lease')?.holder === holder) db.run("DELETE FROM delivery WHERE id = 'lease'");
      }),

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
