import { once } from 'node:events';
import { chmodSync, existsSync, mkdtempSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import Sqlite from 'libsql';
import { DAY } from '../../../shared/model/time.ts';
import { defaultStateFile, openStore } from '../../../shared/store/open.ts';
import { launch, scratchFolder } from '../../lab/process.ts';
import { bundle } from './bundle.ts';
import { storeContract } from './contract.ts';
import { largeChange, stateOnly } from './large-cluster.ts';
import { change, cluster, collect, head, historyRow, silence, T0 } from './samples.ts';

const scratch = scratchFolder();
const newFile = (name = 'state.db') => join(mkdtempSync(join(scratch.path, 'case-')), name);
const prod = cluster('prod');
let child: string;
beforeAll(async () => {
  child = await bundle(new URL('./file-child.ts', import.meta.url), scratch.path);
});
afterAll(() => scratch.remove());

const inChild = async (...words: string[]) => (await launch([process.execPath, child, ...words]).exited).stdout.trim();

async function used() {
  const file = newFile();
  expect(await inChild('commit', file)).toBe('found version 0');
  return file;
}

describe('the contract', () => storeContract(async () => ({ file: newFile() })));

test('the default file is in the state directory', () => {
  expect(defaultStateFile({ XDG_STATE_HOME: '/s', HOME: '/h' }, 'linux')).toBe('/s/rotawatch/state.db');
  expect(defaultStateFile({ XDG_STATE_HOME: 'relative', HOME: '/h' }, 'linux')).toBe(
    '/h/.local/state/rotawatch/state.db',
  );
});

test("opening a file keeps Node's report, which libsql asks for, from looking up the names of sockets", async () => {
  await (await openStore({ file: newFile() })).close();
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const [{ port }, { libuv }] = [server.address(), process.report.getReport()];
  server.close();
  expect(libuv.find(({ localEndpoint }) => localEndpoint?.port === port).localEndpoint.host).toBe('127.0.0.1');
});

test('files and new folders are for their owner only', async () => {
  const file = join(dirname(newFile()), 'new', 'state.db');
  const store = await openStore({ file });
  await store.commit(change(prod, 1));
  const modes = [dirname(file), file, `${file}-wal`, `${file}-shm`].map((path) => statSync(path).mode & 0o777);
  expect(modes).toEqual([0o700, 0o600, 0o600, 0o600]);
  await store.close();
});

test.each([':memory:', 'a b?mode=memory#c%41.db', 'é.db'])('%s is a file name like any other', async (name) => {
  const file = newFile(name);
  await inChild('commit', file);
  expect(await inChild('read', file)).toBe('found version 1');
  expect(readdirSync(dirname(file))).toEqual([name]);
});

test('an empty file, as mktemp makes it, becomes a store', async () => {
  const file = newFile();
  writeFileSync(file, '', { mode: 0o644 });
  await inChild('commit', file);
  expect(await inChild('read', file)).toBe('found version 1');
  expect(statSync(file).mode & 0o777).toBe(0o600);
});

test('reading creates no file or folder', async () => {
  const file = join(dirname(newFile()), 'absent', 'state.db');
  expect(await inChild('read', file)).toBe('found version 0');
  expect(existsSync(dirname(file))).toBe(false);
});

describe('a file is refused and left untouched', () => {
  const edit = (change: (bytes: Buffer) => Buffer) => (file: string) => writeFileSync(file, change(readFileSync(file)));
  const sql =
    (text: string, task = 'sql') =>
    (file: string) =>
      inChild(task, file, text);
  const foreign = 'PRAGMA application_id = 0; PRAGMA user_version = 0; PRAGMA journal_mode = DELETE';

  test.each<[string, (file: string) => unknown, RegExp]>([
    ['if it is not a database', edit(() => Buffer.from('clusters: []\n')), /is not a database/],
    ['if it is one byte', edit(() => Buffer.from('\n')), /is not a database/],
    ['if it is cut off', edit((bytes) => bytes.subarray(0, 10_000)), /is corrupt/],
    ['if its pages are overwritten', edit((bytes) => bytes.fill(0x55, 4096)), /is corrupt/],
    ['if a row is not JSON', sql("UPDATE states SET body = '{'"), /is corrupt/],
    ["if it is another program's", sql(foreign), /another program's database/],
    ['if its format is newer', sql('PRAGMA user_version = 99'), /format 99, from a newer rotawatch/],
    ['if only its log says so', sql('PRAGMA user_version = 99', 'sql-and-die'), /format 99, from a newer rotawatch/],
  ])('%s', async (_, damage, message) => {
    const file = await used();
    await damage(file);
    const before = readFileSync(file);
    for (const task of ['commit', 'read']) {
      const said = await inChild(task, file);
      expect(said).toMatch(message);
      expect(said).toContain(`StoreError: The state file ${file} `);
      expect(readFileSync(file).equals(before)).toBe(true);
    }
  });

  test('if a page that this check would not read is damaged', async () => {
    const file = await used();
    edit((bytes) => bytes.fill(0x55, bytes.length - 4096))(file);
    const before = readFileSync(file);
    expect(await inChild('commit', file)).toMatch(/is corrupt/);
    expect(readFileSync(file).equals(before)).toBe(true);
  });

  test('if its folder is read-only, where it can still be read', async () => {
    const file = await used();
    const before = readFileSync(file);
    chmodSync(scratch.path, 0o755);
    chmodSync(file, 0o666);
    chmodSync(dirname(file), 0o555);
    try {
      expect(await inChild('commit', file, 'unprivileged')).toMatch(/^StoreError: .*read-only/);
      expect(await inChild('commit', `${file}2`, 'unprivileged')).toMatch(/^StoreError: .*read-only/);
      expect(await inChild('read', file, 'unprivileged')).toBe('found version 1');
      expect(readFileSync(file).equals(before)).toBe(true);
    } finally {
      chmodSync(dirname(file), 0o700);
    }
  });

  test('if the disk takes no more, and works again once it does', async () => {
    const file = await used();
    const before = readFileSync(file);
    const limited = ['/bin/sh', '-c', 'ulimit -f 200; exec "$@"', 'sh', process.execPath, child, 'commit-much', file];
    expect((await launch(limited).exited).stdout).toMatch(/^StoreError: .*the disk is full/);
    expect(readFileSync(file).equals(before)).toBe(true);
    expect(await inChild('commit-much', file)).toBe('found version 1');
  });
});

test('a folder, or a path through a file, is named as such', async () => {
  await expect(openStore({ file: scratch.path })).rejects.toThrow('is a folder');
  await expect(openStore({ file: join(child, 'state.db') })).rejects.toThrow('not a folder');
});

test('a process that keeps running stops writing when a newer release converts the file', async () => {
  const file = await used();
  const store = await openStore({ file });
  await inChild('sql', file, 'PRAGMA user_version = 99');
  await expect(store.commit({ key: 'prod', head: head(2) })).rejects.toThrow('newer rotawatch');
  await store.close();
});

test('the lease of a process that died is free at once', async () => {
  const file = await used();
  await inChild('lease-and-die', file);
  const store = await openStore({ file });
  expect(await store.takeLease({ holder: 'next', now: Date.now(), length: 1000 })).toBe(true);
  await store.close();
});

test('history and silences go after 400 days, but not at one check with a wrong clock', async () => {
  const store = await openStore({ file: newFile() });
  const kept = async () => (await collect(store.history('prod', 0, Infinity))).map(({ version }) => version);
  const check = (version: number, at: number, previousCheckAt: number) =>
    store.commit({ ...change(prod, version), history: { ...historyRow(version, at), previousCheckAt } });
  await store.putSilence(silence('s', T0));
  await check(1, T0, T0);
  await check(2, T0 + 9000 * DAY, T0);
  await check(3, T0 + 399 * DAY, T0 + 9000 * DAY);
  expect([await kept(), await store.silences(0)]).toEqual([[1, 3, 2], [silence('s', T0)]]);
  await check(4, T0 + 402 * DAY, T0 + 401 * DAY);
  expect([await kept(), await store.silences(0)]).toEqual([[3, 4, 2], []]);
  await store.close();
});

test('history longer than a page is read whole', async () => {
  const store = await openStore({ file: newFile() });
  for (let version = 1; version <= 1000; version++) {
    await store.commit({
      key: 'prod',
      head: head(version),
      history: historyRow(version, T0 + Math.floor(version / 3)),
    });
  }
  const versions = (await collect(store.history('prod', T0, Infinity))).map(({ version }) => version);
  expect(versions).toEqual(Array.from({ length: 1000 }, (_, index) => index + 1));
  await store.close();
});

test('the summary is read without the state, which stands in for a damaged one', async () => {
  const file = newFile();
  const store = await openStore({ file });
  for (const [index, table] of ['states', 'state_summaries'].entries()) {
    await store.commit(change(prod, index + 1));
    new Sqlite(file).exec(`UPDATE ${table} SET body = '{'`);
    expect((await store.loadSummary('prod')).view.profile).toBe(`v${index + 1}`);
  }
  await store.close();
});

test('a small change to a large state rewrites a few parts, and a small state leaves none', async () => {
  const file = newFile();
  const store = await openStore({ file });
  const parts = () => new Sqlite(file).prepare('SELECT rowid || name FROM state_parts').pluck().all();
  await store.commit(stateOnly(largeChange(prod, 1)));
  const before = parts();
  await store.commit(stateOnly(largeChange(prod, 2, { renewed: (replica) => (replica === 1500 ? 'new' : '') })));
  expect(before.length).toBeGreaterThan(15);
  expect(parts().filter((part) => !before.includes(part)).length).toBeLessThanOrEqual(6);
  await store.commit(change(prod, 3));
  expect(parts()).toEqual([]);
  await store.close();
});
