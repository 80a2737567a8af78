import type Sqlite from 'libsql';

/** The columns of each table. A table that a file lacks is added; the columns of a released table never change. */
const TABLES: Record<string, string> = {
  heads: 'id TEXT PRIMARY KEY, version INTEGER NOT NULL, body TEXT NOT NULL',
  states: 'id TEXT PRIMARY KEY, body TEXT NOT NULL',
  state_parts: 'id TEXT, name TEXT, body TEXT NOT NULL, PRIMARY KEY (id, name)',
  state_summaries: 'id TEXT PRIMARY KEY, body TEXT NOT NULL',
  fleet: 'id TEXT PRIMARY KEY, body TEXT NOT NULL',
  history: 'id TEXT, at INTEGER, version INTEGER, body TEXT NOT NULL, PRIMARY KEY (id, at, version)',
  silences: 'id TEXT PRIMARY KEY, at INTEGER NOT NULL, body TEXT NOT NULL',
  // Only old formats set `progress`.
  outbox: 'id TEXT PRIMARY KEY, body TEXT NOT NULL, progress TEXT',
  parked: 'id TEXT PRIMARY KEY, at INTEGER NOT NULL, body TEXT NOT NULL',
  delivery: 'id TEXT PRIMARY KEY, body TEXT NOT NULL',
};

const INDEXES = `
  CREATE INDEX IF NOT EXISTS history_by_age ON history (at);
  CREATE INDEX IF NOT EXISTS silences_by_end ON silences (at);`;

export function missingTables(connection: Sqlite.Database): string[] {
  const present = connection.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").pluck().all();
  return Object.keys(TABLES).filter((name) => !present.includes(name));
}

export function createTables(connection: Sqlite.Database): void {
  for (const name of missingTables(connection)) connection.exec(`CREATE TABLE ${name} (${TABLES[name]})`);
  connection.exec(INDEXES);
}

/** Lets a reader query a file of an older format without changing it: the tables that it lacks read as empty. */
export function standInForMissingTables(connection: Sqlite.Database): void {
  // SQLite looks in an attached database last, so the real table takes over once another process adds it.
  connection.exec("ATTACH ':memory:' AS missing");
  for (const name of missingTables(connection)) connection.exec(`CREATE TABLE missing.${name} (${TABLES[name]})`);
}
