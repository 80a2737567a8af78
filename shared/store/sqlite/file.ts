import { accessSync, chmodSync, closeSync, constants, existsSync, mkdirSync, openSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import Sqlite from 'libsql';
import { StoreError } from '../../model/errors.ts';
import { printable } from '../../model/text.ts';
import { CorruptItemError, decodeEach, type OnCorrupt } from '../corrupt-items.ts';
import { FORMAT_VERSION, refuseNewer } from '../store.ts';
import { codeOf, failure } from './failure.ts';
import { createTables, missingTables, standInForMissingTables } from './schema.ts';

/** "rota", in the header field by which SQLite tells programs' files apart. */
const APPLICATION_ID = 0x726f7461;
/** Checking every page takes time in proportion to size. Damage in a larger file is reported when it is met. */
const CHECKED_BYTES = 32 * 1024 * 1024;
const BUSY_MS = 15_000;
/** The format of a file that holds nothing yet. */
const EMPTY = 0;

/** No booleans: binding one aborts the process. */
type Value = string | number;

export interface BodyRow {
  id: string;
  body: string;
}

export interface Database {
  rows<T>(sql: string, ...values: Value[]): T[];
  /** The JSON in the column `body` of each row. */
  bodies<T>(sql: string, ...values: Value[]): T[];
  /** The JSON of a table's rows in the order of their ids, or of those whose id starts with `prefix` and `#`. */
  list<T>(from: { table: string; prefix?: string }, check: (body: never) => T, onCorrupt?: OnCorrupt): T[];
  /** What `decode` makes of each of a table's rows. A row for which it throws is corrupt. */
  decode<Row extends { id: string }, T>(
    table: string,
    rows: Row[],
    decode: (row: Row) => T,
    onCorrupt?: OnCorrupt,
  ): T[];
  run(sql: string, ...values: Value[]): void;
  /** These two turn any failure of `work` into a `StoreError`. */
  read<T>(work: () => T): Promise<T>;
  /** One transaction. Unless `durable`, a power cut may undo it, whole. */
  write<T>(work: () => T, options?: { durable: boolean }): Promise<T>;
  close(): void;
}

export async function openDatabase(file: string, readOnly: boolean): Promise<Database> {
  const path = resolve(file);
  const place = `The state file ${printable(path)}`;
  const deadline = performance.now() + BUSY_MS;
  for (;;) {
    try {
      return wrap(readOnly ? openForReading(path, place) : openForWriting(path, place), place, readOnly);
    } catch (error) {
      // SQLite does not wait for a lock while it switches a new file to WAL.
      if (!codeOf(error).startsWith('SQLITE_BUSY') || performance.now() > deadline) throw failure(place, error);
      await pause(10 + Math.random() * 40);
    }
  }
}

function openForWriting(path: string, place: string): Sqlite.Database {
  if (!isThere(path, place)) {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    // SQLite gives its -wal and -shm files the mode of this one.
    closeSync(openSync(path, 'a', 0o600));
  }
  accessSync(path, constants.R_OK | constants.W_OK);
  accessSync(dirname(path), constants.W_OK);
  const connection = connectWritable(path, place);
  const format = formatOf(connection, place);
  if (statSync(path).size <= CHECKED_BYTES) {
    const [verdict] = connection.prepare('PRAGMA quick_check(1)').pluck().all();
    if (verdict !== 'ok') throw Object.assign(new Error('a page is damaged'), { code: 'SQLITE_CORRUPT' });
  }
  if (format === EMPTY) chmodSync(path, 0o600);
  connection.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL');
  if (format < FORMAT_VERSION || missingTables(connection).length > 0) {
    // Rows are migrated when they are read. So one transaction both makes a new store and upgrades an old one.
    transact(connection, () => {
      formatOf(connection, place);
      createTables(connection);
      connection.exec(`PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${FORMAT_VERSION}`);
    });
  }
  return connection;
}

function openForReading(path: string, place: string): Sqlite.Database {
  if (isThere(path, place)) {
    accessSync(path, constants.R_OK);
    // Only a connection that may write removes the -wal and -shm files that even reading makes.
    const connection =
      isWritable(path) && isWritable(dirname(path))
        ? connectWritable(path, place)
        : connect(path, existsSync(`${path}-wal`) ? 'mode=ro' : 'immutable=1');
    if (formatOf(connection, place) !== EMPTY) {
      standInForMissingTables(connection);
      connection.exec('PRAGMA query_only = ON');
      return connection;
    }
    connection.close();
  }
  const empty = new Sqlite(':memory:');
  createTables(empty);
  return empty;
}

function connectWritable(path: string, place: string): Sqlite.Database {
  // Closing a writable connection folds the log into the file, which must not happen to a file that is refused.
  if (existsSync(`${path}-wal`)) {
    const reader = connect(path, 'mode=ro');
    formatOf(reader, place);
    reader.close();
  }
  return connect(path, 'mode=rw');
}

function connect(path: string, query: string): Sqlite.Database {
  const connection = new Sqlite(`${pathToFileURL(path).href}?${query}`);
  connection.exec(`PRAGMA busy_timeout = ${BUSY_MS}`);
  return connection;
}

/** Refuses another program's database, and one of a newer format. */
function formatOf(connection: Sqlite.Database, place: string): number {
  const sql = `SELECT application_id AS owner, user_version AS format, (SELECT count(*) FROM sqlite_schema) AS objects
    FROM pragma_application_id, pragma_user_version`;
  const { owner, format, objects } = connection.prepare(sql).get() as Record<'owner' | 'format' | 'objects', number>;
  if (owner === 0 && format === 0 && objects === 0) return EMPTY;
  if (owner !== APPLICATION_ID) {
    throw new StoreError(`${place} is another program's database. It was left untouched. Name another file.`);
  }
  refuseNewer(place, format);
  return format;
}

function transact<T>(connection: Sqlite.Database, work: () => T): T {
  connection.exec('BEGIN IMMEDIATE');
  try {
    const result = work();
    connection.exec('COMMIT');
    return result;
  } catch (error) {
    if (connection.inTransaction) connection.exec('ROLLBACK');
    throw error;
  }
}

function wrap(connection: Sqlite.Database, place: string, readOnly: boolean): Database {
  const statements = new Map<string, Sqlite.Statement>();
  function prepared(sql: string): Sqlite.Statement {
    const statement = statements.get(sql) ?? connection.prepare(sql);
    statements.set(sql, statement);
    return statement;
  }

  async function read<T>(work: () => T): Promise<T> {
    if (!connection.open) throw new StoreError(`${place} is closed.`);
    try {
      return work();
    } catch (error) {
      statements.clear();
      throw failure(place, error);
    }
  }

  const decode: Database['decode'] = (table, rows, decodeRow, onCorrupt) =>
    decodeEach(rows, decodeRow, ({ id }) => new CorruptItemError(place, table, id), onCorrupt);

  return {
    decode,
    rows: <T>(sql: string, ...values: Value[]) => prepared(sql).all(values) as T[],
    bodies: (sql, ...values) => (prepared(sql).all(values) as { body: string }[]).map(({ body }) => JSON.parse(body)),
    list({ table, prefix }, check, onCorrupt) {
      // `$` is the character after `#`.
      const [where, values] = prefix ? ['WHERE id > ? AND id < ?', [`${prefix}#`, `${prefix}$`]] : ['', []];
      const rows = prepared(`SELECT id, body FROM ${table} ${where} ORDER BY id`).all(values) as BodyRow[];
      return decode(table, rows, ({ body }) => check(JSON.parse(body) as never), onCorrupt);
    },
    run: (sql, ...values) => void prepared(sql).run(values),
    read,
    write: (work, options) =>
      read(() => {
        if (readOnly) throw new StoreError(`${place} was opened only for reading.`);
        connection.exec(`PRAGMA synchronous = ${options?.durable ? 'FULL' : 'NORMAL'}`);
        return transact(connection, () => {
          // A newer release may have converted the file since a long-running process opened it.
          refuseNewer(place, Number(prepared('PRAGMA user_version').pluck().all()[0]));
          return work();
        });
      }),
    close() {
      if (!connection.open) return;
      statements.clear();
      try {
        // libsql closes the file only when its statements are collected, so the log is folded in here.
        if (!readOnly) connection.exec('PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)');
      } catch {
        // The log keeps what it holds, and the next process folds it in.
      }
      connection.close();
    },
  };
}

function isThere(path: string, place: string): boolean {
  const found = statSync(path, { throwIfNoEntry: false });
  if (found && !found.isFile()) throw new StoreError(`${place} is ${found.isDirectory() ? 'a folder' : 'not a file'}.`);
  // SQLite takes a file of one byte for an empty one, and would overwrite it.
  if (found?.size === 1) throw Object.assign(new Error('too short'), { code: 'SQLITE_NOTADB' });
  return found !== undefined;
}

function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
