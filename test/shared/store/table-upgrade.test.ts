import { PutItemCommand } from '@aws-sdk/client-dynamodb';
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { accessOpener } from '../../../shared/access/open.ts';
import { checkCluster, retireCluster } from '../../../shared/check.ts';
import { MINUTE } from '../../../shared/model/time.ts';
import { entryItem } from '../../../shared/store/dynamodb/fleet.ts';
import { dynamoStore } from '../../../shared/store/dynamodb/store.ts';
import { TABLE_ACCESS } from '../../../shared/store/table-shape.ts';
import { newHome } from '../../cli/run.ts';
import { allows, needsOf } from '../../functions/iam.ts';
import { type Moto, startMoto } from '../../lab/moto.ts';
import { watched } from '../judge/world.ts';
import { digest, largeChange } from './large-cluster.ts';
import { restoreTable } from './restore.ts';
import { change, cluster, collect } from './samples.ts';
import { type SmallCluster, startSmallCluster } from './small-cluster.ts';
import { addIndex, clientOf, createTable, dropIndex, dynamoError, itemBytes, itemsOf } from './table.ts';

const home = newHome();
const openAccess = accessOpener({ allowLocal: true });
let moto: Moto;
let small: SmallCluster;
beforeAll(async () => {
  [moto, small] = await Promise.all([startMoto(), startSmallCluster(home.folder)]);
  Object.assign(process.env, moto.env);
});
afterEach(() => moto.reset());
afterAll(() => Promise.all([moto.stop(), small.stop(), home.remove()]));

const names = async (store) => (await store.fleet()).map(({ name }) => name);
const markOf = async (table) => (await itemsOf(moto, table)).find(({ pk }) => pk.S === 'format')?.format.N;

/** Refuses what these IAM statements do not allow. Gives a function that stops refusing. */
const enforce = (statements) =>
  moto.intercept((request) =>
    needsOf(request).every((need) => allows(statements, need)) ? undefined : dynamoError('AccessDeniedException'),
  );

const roleFor = (table: string, key: string) =>
  Object.entries(TABLE_ACCESS.check).map(([action, keys]) => ({
    Effect: 'Allow',
    Action: `dynamodb:${action}`,
    Resource: `arn:aws:dynamodb:*:table/${table}`,
    Condition: {
      'ForAllValues:StringLike': {
        'dynamodb:LeadingKeys': action === 'Query' ? keys.map((each) => each.replace('*', key)) : [`cluster#${key}`],
      },
    },
  }));

test.each([
  ['a new table', () => createTable(moto)],
  ['a table of format 1', async () => (await restoreTable(1, moto)).table],
  ['a table of format 2', async () => (await restoreTable(2, moto)).table],
  ['a table of format 3', async () => (await restoreTable(3, moto)).table],
])("on %s, a role that may write only one cluster's key can do all that a check does", async (_, create) => {
  const table = await create();
  const store = dynamoStore({ table });
  const stopEnforcing = enforce(roleFor(table, 'stuck'));
  const notices = [];
  for (const differ of [false, true, true, false]) {
    small.disagree(differ);
    notices.push(...(await checkCluster(small.spec('stuck'), { store, openAccess })).notices);
  }
  expect(notices.map(({ kind }) => kind)).toContain('firing');
  expect(await retireCluster('stuck', store, Date.now())).toBe('committed');
  const { version } = (await store.load('stuck')).head;
  const large = (next) => largeChange(cluster('stuck'), version + next, { replicas: 2500 });
  expect([await store.commit(large(1)), await store.commit(large(1))]).toEqual(['committed', 'conflict']);

  await expect(checkCluster(small.spec('healthy'), { store, openAccess })).rejects.toThrow('AccessDenied');
  await expect(store.commit(change(cluster('stuck-2'), 1))).rejects.toThrow('AccessDenied');
  await expect(store.fleet()).rejects.toThrow('AccessDenied');
  stopEnforcing();
  expect(await names(store)).toContain('stuck');
});

test("an entry in one cluster's partition does not replace another cluster's", async () => {
  const table = await createTable(moto);
  const store = dynamoStore({ table });
  await store.commit(change(cluster('prod'), 1));
  const Item = entryItem('tenant', { ...cluster('prod'), retiredAt: 1 });
  await clientOf(moto).send(new PutItemCommand({ TableName: table, Item }));
  expect(await store.fleet()).toEqual([cluster('prod')]);
});

test('listing a fleet takes two queries, and reads nothing but its entries', async () => {
  const store = dynamoStore({ table: await createTable(moto) });
  for (let index = 0; index < 20; index++) await store.commit(change(cluster(`c${index}`), 1));
  const read = [];
  moto.intercept(async ({ action }, forward) => {
    const reply = await forward();
    read.push(`${action} ${JSON.parse(String(reply.body)).Items.length}`);
    return reply;
  });
  expect(await store.fleet()).toHaveLength(20);
  expect(read.sort()).toEqual(['Query 0', 'Query 20']);
});

describe.each([1, 2])('a table of format %d', (format) => {
  const rotawatch = (table, ...args) => home.run([...args, '--table', table], moto.env);

  test('is read by a role that knows no index, and commands that write refuse it', async () => {
    const { table } = await restoreTable(format, moto);
    await dropIndex(moto, table);
    const before = await itemsOf(moto, table);
    const stopEnforcing = enforce([{ Effect: 'Allow', Action: 'dynamodb:Query', Resource: `*:table/${table}` }]);
    const { stdout } = await rotawatch(table, 'status', '-o', 'json');
    expect(JSON.parse(stdout).clusters).toMatchObject([
      { name: 'stuck', findings: [{ rule: 'replicas-disagree', area: 'endpoints' }] },
      { name: 'healthy', findings: [] },
    ]);
    stopEnforcing();

    const silence = ['silence', 'add', '--cluster', 'stuck', '--for', '1h', '--reason', 'upgrade'];
    expect(await rotawatch(table, ...silence)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('not upgraded'),
    });
    expect(await itemsOf(moto, table)).toEqual(before);
    await addIndex(moto, table);
    expect((await rotawatch(table, ...silence)).code).toBe(0);
  });

  test('is checked while its index is filled, and marked once that answers', async () => {
    const { table } = await restoreTable(format, moto);
    const mark = await markOf(table);
    const history = await collect(dynamoStore({ table }).history('stuck', 0, Infinity));
    const store = dynamoStore({ table });
    const endBackfill = moto.intercept(({ body }) =>
      JSON.parse(body).IndexName
        ? dynamoError('ValidationException', { message: 'Cannot read from backfilling global secondary index: lists' })
        : undefined,
    );
    small.disagree(false);
    for (const name of ['stuck', 'new']) await checkCluster(small.spec(name), { store, openAccess });
    await retireCluster('healthy', store, Date.now());
    await store.markFormat();
    expect([await names(store), await markOf(table)]).toEqual([['healthy', 'stuck'], mark]);

    endBackfill();
    await store.markFormat();
    expect(await markOf(table)).toBe('3');
    expect(await store.fleet()).toMatchObject([{ retiredAt: expect.any(Number) }, { name: 'new' }, { name: 'stuck' }]);
    expect((await collect(store.history('stuck', 0, Infinity))).slice(0, history.length)).toEqual(history);
    expect((await store.load('stuck')).migrated).toBeUndefined();

    // From here on, a list without the index would leave out the new cluster.
    enforce([{ Effect: 'Allow', Action: 'dynamodb:Query', Resource: `*:table/${table}` }]);
    await expect(dynamoStore({ table }).fleet()).rejects.toThrow(/index "lists".*AccessDenied/);
  });

  test('that a stack imported without the index is reported', async () => {
    const { table } = await restoreTable(format, moto);
    await dropIndex(moto, table);
    await expect(dynamoStore({ table }).markFormat()).rejects.toThrow('lacks the index "lists"');
  });
});

describe('a table of format 3', () => {
  const formatsOf = async (table) =>
    Object.fromEntries((await itemsOf(moto, table)).map(({ pk, sk, format }) => [`${pk.S} ${sk.S}`, format.N]));
  const newerItems = async (table) =>
    Object.entries(await formatsOf(table)).flatMap(([id, format]) => (format === '3' ? [] : id));

  test('keeps that format until the stack marks it, and then only a state that is checked leaves it', async () => {
    const { table } = await restoreTable(3, moto);
    small.disagree(false);
    const check = async () => {
      const store = dynamoStore({ table });
      await checkCluster(small.spec('healthy'), { store, openAccess });
      return { newer: await newerItems(table), migrated: (await store.load('healthy')).migrated };
    };
    expect(await check()).toEqual({ newer: [], migrated: undefined });
    expect(await formatsOf(table)).toHaveProperty(['cluster#healthy findings']);
    await dynamoStore({ table }).markFormat();
    expect(await check()).toEqual({ newer: ['cluster#healthy state'], migrated: undefined });
  });

  test('gets nothing from the stack that would lock out a pod of the earlier release', async () => {
    const { table } = await restoreTable(3, moto);
    const store = dynamoStore({ table });
    await store.markFormat();
    const ofPod = (version: number) => {
      const commit = change(cluster('pod', { checkedBy: 'pod' }), version);
      return { ...commit, state: { ...commit.state, memory: {} } };
    };
    await store.putPodSettings(small.spec('pod'));
    await store.commit({ ...ofPod(1), head: { ...ofPod(1).head, unreported: {} } });
    expect([await newerItems(table), (await store.load('pod')).migrated]).toEqual([[], undefined]);
    await store.commit({ ...ofPod(2), state: { ...ofPod(2).state, memory: undefined } });
    expect(await newerItems(table)).toEqual([]);

    await store.commit(ofPod(3));
    expect(await newerItems(table)).toEqual(['cluster#pod state']);
  });
});

test("a check that fires 1,200 findings commits whole or not at all, within DynamoDB's limits", async () => {
  const world = watched({}, (it) => {
    for (let index = 0; index < 1200; index++) {
      const source = it.issue();
      it.endpoints[`host-${index}`] = { source, serves: { [`192.0.2.1:${1000 + index}`]: source } };
    }
  });
  for (const endpoint of Object.values(world.endpoints)) {
    Object.assign(endpoint, { source: world.issue(), writtenAt: world.clusterNow });
  }
  const pending = world.pass(5 * MINUTE).check().last;
  const { head: nextHead, state, history, notices } = world.pass(10 * MINUTE).check().last;
  const head = { ...nextHead, version: 2 };
  expect(notices).toHaveLength(1200);
  const outbox = { cluster: state.identity, version: head.version, at: head.checkedAt, notices };
  const commit = { key: 'prod', head, state, entry: state.identity, history, outbox };

  const table = await createTable(moto);
  const store = dynamoStore({ table });
  await store.commit({
    key: 'prod',
    head: { ...pending.head, version: 1 },
    state: pending.state,
    entry: state.identity,
  });
  const contents = async () => [
    (await store.load('prod')).state,
    await collect(store.history('prod', 0, Infinity)),
    await store.outbox(),
  ];
  const stopFailing = moto.intercept(({ action }) =>
    action === 'TransactWriteItems' ? dynamoError('AccessDeniedException') : undefined,
  );
  await expect(store.commit(commit)).rejects.toThrow('AccessDenied');
  expect(digest(await contents())).toBe(digest([pending.state, [], []]));
  stopFailing();

  moto.requests.length = 0;
  expect(await store.commit(commit)).toBe('committed');
  const [transaction, ...others] = moto.requests.filter(({ action }) => action === 'TransactWriteItems');
  expect(others).toEqual([]);
  expect(JSON.parse(transaction.body).TransactItems.length).toBeLessThanOrEqual(100);
  expect(transaction.body.length).toBeLessThan(4_000_000);
  expect(Math.max(...(await itemsOf(moto, table)).map(itemBytes))).toBeLessThan(400_000);
  expect(digest(await contents())).toBe(digest([state, [history], [outbox]]));
});
