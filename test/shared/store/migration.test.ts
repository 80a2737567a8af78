import { readdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import Sqlite from 'libsql';
import { openStore, type StoreLocation } from '../../../shared/store/open.ts';
import { splitState } from '../../../shared/store/state-parts.ts';
import { stateText } from '../../../shared/store/state-text.ts';
import { type Moto, startMoto } from '../../lab/moto.ts';
import { launch, scratchFolder } from '../../lab/process.ts';
import { bundle } from './bundle.ts';
import { digest, largeChange, stateOnly } from './large-cluster.ts';
import { restoreDatabase, restoreTable } from './restore.ts';
import { cluster, collect } from './samples.ts';
import { itemsOf } from './table.ts';

const scratch = scratchFolder();
let moto: Moto;
let child: string;
beforeAll(async () => {
  [moto, child] = await Promise.all([
    startMoto(),
    bundle(new URL('./migration-child.ts', import.meta.url), scratch.path),
  ]);
  Object.assign(process.env, moto.env);
});
afterAll(() => Promise.all([moto.stop(), scratch.remove()]));

/** All that a command which only reads can see. */
async function contents(location: StoreLocation) {
  const store = await openStore(location, { readOnly: true });
  const stuck = await store.load('stuck');
  const rest = {
    healthy: await store.load('healthy'),
    fleet: await store.fleet(),
    history: await collect(store.history('stuck', 0, Infinity)),
    silences: await store.silences(0),
    outbox: await store.outbox(),
  };
  await store.close();
  return { stuck, rest };
}

const NEXT_VERSION = 4;
const next = stateOnly(largeChange(cluster('stuck'), NEXT_VERSION, { replicas: 700 }));
const migrate = (location: StoreLocation, fatal = 0) =>
  launch([process.execPath, child, ...[location, NEXT_VERSION, fatal].map((word) => JSON.stringify(word))], {
    env: moto.env,
  });

/** After a kill the store holds what it held, with or without the new commit, and the next process goes on from it. */
async function expectNothingLost(location: StoreLocation, before: Awaited<ReturnType<typeof contents>>) {
  const after = await contents(location);
  expect(after.rest).toEqual(before.rest);
  const committed = digest({ head: next.head, state: next.state });
  expect([digest(before.stuck), committed]).toContain(digest(after.stuck));
  const store = await openStore(location);
  await store.load('stuck');
  await store.commit(next);
  expect(digest(await store.load('stuck'))).toBe(committed);
  await store.close();
}

describe.each([1, 2, 3])('of format %d', (format) => {
  test('a database is read as it is, and left untouched', async () => {
    const { file } = restoreDatabase(format, scratch.path);
    const bytes = readFileSync(file);
    const { stuck, rest } = await contents({ file });
    expect([stuck?.head.version, rest.outbox.length, rest.fleet.length]).toEqual([NEXT_VERSION - 1, 1, 2]);
    expect(readFileSync(file).equals(bytes)).toBe(true);
    expect(readdirSync(dirname(file)).filter((name) => !/-(wal|shm)$/.test(name))).toEqual(['state.db']);
  });

  test('a table is read as it is, and left untouched', async () => {
    const location = await restoreTable(format, moto);
    moto.requests.length = 0;
    const { stuck, rest } = await contents(location);
    expect([stuck?.head.version, rest.outbox.length, rest.fleet.length]).toEqual([NEXT_VERSION - 1, 1, 2]);
    expect(new Set(moto.requests.map(({ action }) => action))).toEqual(new Set(['Query']));
  });

  test('a reader that opened a database goes on when another process migrates it', async () => {
    const location = restoreDatabase(format, scratch.path);
    const reader = await openStore(location, { readOnly: true });
    await reader.load('stuck');
    await migrate(location).exited;
    expect(digest((await reader.load('stuck'))?.state)).toBe(digest(next.state));
    await reader.close();
  });

  test('a kill before any statement of the migration of a database loses nothing', async () => {
    const before = await contents(restoreDatabase(format, scratch.path));
    const formatsLeft = new Set();
    for (let fatal = 1, finished = false; !finished; fatal++) {
      const location = restoreDatabase(format, scratch.path);
      const { stdout, stderr } = await migrate(location, fatal).exited;
      expect(stderr).toBe('');
      finished = stdout.includes('committed');
      if (!finished) formatsLeft.add(new Sqlite(location.file).prepare('PRAGMA user_version').pluck().all()[0]);
      await expectNothingLost(location, before);
    }
    expect(formatsLeft).toEqual(new Set([format, 4]));
  });

  test.each([
    ['a part', /"sk":\{"S":"state#/],
    ['the transaction', /"TransactItems"/],
  ])('a kill just after %s is written to a table loses nothing, and leaves no part behind', async (_, fatal) => {
    const location = await restoreTable(format, moto);
    const before = await contents(location);
    const running = migrate(location);
    let killed = false;
    const restore = moto.intercept(async ({ body }, forward) => {
      if (killed) return 'hang-up';
      if (!fatal.test(body)) return undefined;
      killed = true;
      await forward();
      await running.kill();
      return 'hang-up';
    });
    expect((await running.exited).stdout).toBe('');
    restore();
    expect(killed).toBe(true);
    await expectNothingLost(location, before);
    const parts = (await itemsOf(moto, location.table)).filter(({ sk }) => sk.S?.startsWith('state#'));
    expect(parts).toHaveLength(splitState(stateText(next.state)).parts.size);
  });
});
