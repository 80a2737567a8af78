import { HISTORY_LIFE, type HistoryRow } from '../../model/history.ts';
import type { Instant } from '../../model/time.ts';
import { checkedCluster, checkedSilence } from '../corrupt-items.ts';
import { idOf, outboxId, summaryId } from '../keys.ts';
import { migrateFleetEntry, migrateHistoryRow, withFormat } from '../migrations/migrate.ts';
import type { Commit, Store, SummaryRecord } from '../store.ts';
import { type BodyRow, type Database, openDatabase } from './file.ts';
import { outboxTables } from './outbox.ts';
import { readSnapshot, readSummary, writeState } from './state.ts';

const PAGE = 500;

export async function embeddedStore(file: string, { readOnly = false } = {}): Promise<Store> {
  const db = await openDatabase(file, readOnly);
  return {
    ...outboxTables(db, readOnly),

    load: (key, options) => db.read(() => readSnapshot(db, idOf(key), options)),

    loadSummary: (key) => db.read(() => readSummary(db, idOf(key))),

    // A notice that was sent and then undone by a power cut would be raised again under another id.
    commit: (commit) => db.write(() => commitTo(db, commit), { durable: commit.outbox !== undefined }),

    fleet: (onCorrupt) =>
      db.read(() => db.list({ table: 'fleet' }, (entry) => checkedCluster(migrateFleetEntry(entry)), onCorrupt)),

    async *history(key, from, to) {
      const sql = `SELECT body FROM history WHERE id = ? AND (at, version) > (?, ?) AND at <= ?
        ORDER BY at, version LIMIT ${PAGE}`;
      let last: Pick<HistoryRow, 'at' | 'version'> | undefined = { at: from, version: -1 };
      while (last) {
        const { at, version } = last;
        const rows: HistoryRow[] = await db.read(() =>
          db.bodies<object>(sql, idOf(key), at, version, to).map(migrateHistoryRow),
        );
        yield* rows;
        last = rows[PAGE - 1];
      }
    },

    silences: (endingAfter, onCorrupt) =>
      db.read(() => {
        const rows = db.rows<BodyRow>('SELECT id, body FROM silences WHERE at > ? ORDER BY at, id', endingAfter);
        return db.decode('silences', rows, ({ body }) => checkedSilence(JSON.parse(body)), onCorrupt);
      }),

    putSilence: (silence) =>
      db.write(
        () =>
          db.run('REPLACE INTO silences VALUES (?, ?, ?)', idOf(silence.id), silence.endsAt, JSON.stringify(silence)),
        { durable: true },
      ),

    summaries: {
      get: (sender) =>
        db.read(() => db.bodies<SummaryRecord>('SELECT body FROM delivery WHERE id = ?', summaryId(sender))[0]),
      put: (sender, record) =>
        db.write(() => db.run('REPLACE INTO delivery VALUES (?, ?)', summaryId(sender), JSON.stringify(record)), {
          durable: true,
        }),
    },

    close: async () => db.close(),
  };
}

function commitTo(db: Database, { key, head, state, entry, history, outbox }: Commit): 'committed' | 'conflict' {
  const id = idOf(key);
  const [current] = db.rows<{ version: number }>('SELECT version FROM heads WHERE id = ?', id);
  if ((current?.version ?? 0) !== head.version - 1) return 'conflict';
  db.run('REPLACE INTO heads VALUES (?, ?, ?)', id, head.version, JSON.stringify(head));
  if (state) writeState(db, id, state);
  if (entry) db.run('REPLACE INTO fleet VALUES (?, ?)', id, JSON.stringify(withFormat(entry)));
  if (outbox) db.run('REPLACE INTO outbox VALUES (?, ?, NULL)', outboxId(outbox), JSON.stringify(outbox));
  if (history) {
    const body = JSON.stringify(withFormat(history));
    db.run('REPLACE INTO history VALUES (?, ?, ?, ?)', id, history.at, history.version, body);
    // By the check before, so that one run under a clock that is years ahead erases nothing.
    if (history.previousCheckAt !== undefined) expire(db, Math.min(history.at, history.previousCheckAt));
  }
  return 'committed';
}

function expire(db: Database, now: Instant): void {
  for (const table of ['history', 'silences', 'parked']) {
    db.run(`DELETE FROM ${table} WHERE at < ?`, now - HISTORY_LIFE);
  }
}
