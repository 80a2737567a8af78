import { randomBytes } from 'node:crypto';
import { DeleteItemCommand } from '@aws-sdk/client-dynamodb';
import { afterAll, afterEach, beforeAll, beforeEach, expect, jest, test } from '@jest/globals';
import { DAY } from '../../../shared/model/time.ts';
import { pack } from '../../../shared/store/dynamodb/item.ts';
import { dynamoStore } from '../../../shared/store/dynamodb/store.ts';
import { openTable } from '../../../shared/store/dynamodb/table.ts';
import { splitState } from '../../../shared/store/state-parts.ts';
import { stateText } from '../../../shared/store/state-text.ts';
import type { Store } from '../../../shared/store/store.ts';
import { type Moto, startMoto } from '../../lab/moto.ts';
import { digest, largeChange, stateOnly } from './large-cluster.ts';
import { change, cluster, collect, head, T0 } from './samples.ts';
import { clientOf, createTable, dynamoError, dynamoReply, itemBytes, itemsOf, once } from './table.ts';

const prod = cluster('prod');
/** Just large enough to be in parts. */
const medium = (version: number, mark = '') =>
  stateOnly(largeChange(prod, version, { replicas: 700, renewed: () => mark }));
let moto: Moto;
let table: string;
let store: Store;
beforeAll(async () => {
  moto = await startMoto();
  Object.assign(process.env, moto.env);
});
afterAll(() => moto.stop());
beforeEach(async () => {
  await moto.reset();
  table = await createTable(moto);
  // Its client has no timeout, so a request that a test holds back is not repeated.
  store = dynamoStore({ table, client: clientOf(moto) });
});
afterEach(() => jest.restoreAllMocks());

const sortKeys = async (pattern: RegExp) =>
  (await itemsOf(moto, table)).map(({ sk }) => sk.S ?? '').filter((sort) => pattern.test(sort));
const actions = () => moto.requests.map(({ action }) => action);

async function expectOnly({ state }) {
  expect(digest((await dynamoStore({ table }).load('prod'))?.state)).toBe(digest(state));
  expect(await sortKeys(/^state#/)).toHaveLength(splitState(stateText(state)).parts.size);
}

/** As a check does it. */
async function check(commit, by = store) {
  await by.load('prod');
  return by.commit(commit);
}

test('20,000 kubelets keep within the limits, a quiet check writes one unit, and a renewal a few parts', async () => {
  const first = largeChange(prod, 1, { replicas: 20_000 });
  expect(await store.commit(first)).toBe('committed');
  const written = moto.requests.flatMap(({ body }) => {
    const { Item, TransactItems = [] } = JSON.parse(body);
    return Item ?? TransactItems.flatMap(({ Put }) => Put?.Item ?? []);
  });
  expect(Math.max(...written.map(itemBytes))).toBeLessThan(101_000);
  const transactions = moto.requests.filter(({ action }) => action === 'TransactWriteItems');
  expect(transactions.map(({ body }) => JSON.parse(body).TransactItems.length)).toEqual([6]);
  expect(digest(await collect(store.history('prod', 0, Infinity)))).toBe(digest([first.history]));
  expect(digest(await store.outbox())).toBe(digest([first.outbox]));
  expect(digest((await store.load('prod'))?.state)).toBe(digest(first.state));

  moto.requests.length = 0;
  await store.commit({ key: 'prod', head: head(2) });
  expect(actions()).toEqual(['UpdateItem']);
  expect(moto.requests[0].body.length).toBeLessThan(1024);

  const renewal = stateOnly(largeChange(prod, 3, { replicas: 20_000, renewed: (at) => (at === 9000 ? 'new' : '') }));
  await check(renewal);
  expect(splitState(stateText(first.state)).parts.size).toBeGreaterThan(100);
  expect(actions().filter((action) => action === 'PutItem').length).toBeLessThanOrEqual(6);
  await expectOnly(renewal);
}, 240_000);

test('a small cluster is read by one query and changed by one transaction', async () => {
  await store.commit(change(prod, 1));
  moto.requests.length = 0;
  await check(change(prod, 2));
  expect(actions()).toEqual(['Query', 'TransactWriteItems']);
});

test('parts go when the state changes or shrinks, also for a writer that did not load it', async () => {
  await check(medium(1));
  await dynamoStore({ table }).commit(medium(2, 'other'));
  await expectOnly(medium(2, 'other'));
  await check(change(prod, 3));
  expect(await sortKeys(/^state#/)).toEqual([]);
});

test('a reader whose parts are replaced between two pages gets the later commit whole', async () => {
  await check(medium(1));
  await store.load('prod');
  once(moto, 'Query', async (_, forward) => {
    const Items = JSON.parse(String((await forward()).body)).Items.slice(0, 3);
    await check(medium(2, 'other'), dynamoStore({ table }));
    return dynamoReply({ Items, LastEvaluatedKey: { pk: Items[2].pk, sk: Items[2].sk } });
  });
  expect(digest(await store.load('prod'))).toBe(digest({ head: head(2), state: medium(2, 'other').state }));
});

test('a reader sees the commit before while the parts of the next are there', async () => {
  await check(medium(1));
  let seen: unknown;
  once(moto, 'TransactWriteItems', async () => {
    seen = await dynamoStore({ table }).load('prod');
  });
  await check(medium(2, 'other'));
  expect(digest(seen)).toBe(digest({ head: head(1), state: medium(1).state }));
});

test('a writer that is slow to delete old parts does not harm a later state with the same content', async () => {
  await check(medium(1));
  let later: Promise<unknown> | undefined;
  const restore = moto.intercept(async ({ action }) => {
    if (action !== 'DeleteItem') return;
    restore();
    later ??= check(medium(3), dynamoStore({ table }));
    await later;
  });
  await check(medium(2, 'other'));
  expect(await later).toBe('committed');
  await expectOnly(medium(3));
});

test("the loser of a race removes its own parts, and none of the winner's that have the same content", async () => {
  const commit = largeChange(prod, 1, { replicas: 2500 });
  once(moto, 'TransactWriteItems', async () => void (await dynamoStore({ table }).commit(commit)));
  expect(await store.commit(commit)).toBe('conflict');
  await expectOnly(commit);
  expect(new Set((await sortKeys(/!/)).map((sort) => sort.split('!')[1])).size).toBe(1);
  expect(digest(await store.outbox())).toBe(digest([commit.outbox]));
});

test('a writer whose reply was lost keeps its parts, even when the head has forgotten it', async () => {
  once(moto, 'TransactWriteItems', async (_, forward) => {
    await forward();
    for (let version = 2; version < 11; version++) await store.commit({ key: 'prod', head: head(version) });
    return 'hang-up';
  });
  await store.commit(medium(1));
  await expectOnly(medium(1));
});

test('the parts of a commit that failed, and those that could not be deleted, go at the next check', async () => {
  await check(medium(1));
  once(moto, 'TransactWriteItems', () => dynamoError('AccessDeniedException'));
  await expect(check(medium(2, 'failed'))).rejects.toThrow('AccessDeniedException');
  const restore = moto.intercept(({ action }) => (action === 'DeleteItem' ? dynamoError('AccessDenied') : undefined));
  expect(await check(medium(2, 'other'))).toBe('committed');
  restore();
  await check({ key: 'prod', head: head(3) });
  await expectOnly(medium(2, 'other'));
});

test('a missing part is an error that says how to start afresh', async () => {
  await check(medium(1));
  const [sort] = await sortKeys(/^state#/);
  const Key = { pk: { S: 'cluster#prod' }, sk: { S: sort } };
  await clientOf(moto).send(new DeleteItemCommand({ TableName: table, Key }));
  await expect(store.load('prod')).rejects.toThrow(/a part of that state is missing. Delete the items/);
});

test('a history row that lacks a part is corrupt, unless the TTL is removing it', async () => {
  const { key, head, history } = largeChange(prod, 1, { replicas: 2500 });
  await store.commit({ key, head, history });
  const parts = (await itemsOf(moto, table)).filter(({ sk }) => sk.S?.includes('!'));
  expect(new Set(parts.map(({ expires }) => Number(expires.N) * 1000))).toEqual(new Set([T0 + 400 * DAY]));
  await clientOf(moto).send(new DeleteItemCommand({ TableName: table, Key: { pk: parts[0].pk, sk: parts[0].sk } }));
  const now = jest.spyOn(Date, 'now').mockReturnValue(T0 + 399 * DAY);
  await expect(collect(store.history('prod', 0, Infinity))).rejects.toThrow('corrupt item: cluster#prod at#');
  now.mockReturnValue(T0 + 400 * DAY);
  expect(await collect(store.history('prod', 0, Infinity))).toEqual([]);
});

const noise = () => randomBytes(250_000).toString('hex');

test('a large row is replaced and removed with its parts, also when a reply is lost', async () => {
  const rows = openTable(clientOf(moto), table, false);
  const read = async () => digest((await rows.all('delivery', 'memo#a', 'memo#a')).map((item) => rows.unpack(item)));
  await rows.put(pack('delivery', 'memo#a#0', 'a neighbour'));
  await rows.put(pack('delivery', 'memo#a', noise()));
  const restore = moto.intercept(async ({ body }, forward) => {
    if (!body.includes('ALL_OLD')) return undefined;
    restore();
    await forward();
    return 'hang-up';
  });
  const second = noise();
  await rows.put(pack('delivery', 'memo#a', second));
  // What the lost reply would have named is found as abandoned.
  jest.spyOn(Date, 'now').mockReturnValue(Date.now() + DAY);
  expect(await read()).toBe(digest([second]));
  await rows.remove('delivery', 'memo#a');
  expect(await sortKeys(/^memo/)).toEqual(['memo#a#0']);
});

test('a row that is removed between two pages is left out', async () => {
  const rows = openTable(clientOf(moto), table, false);
  await rows.put(pack('outbox', 'a', noise()));
  once(moto, 'Query', async (_, forward) => {
    const [row] = JSON.parse(String((await forward()).body)).Items;
    await rows.remove('outbox', 'a');
    return dynamoReply({ Items: [row], LastEvaluatedKey: { pk: row.pk, sk: row.sk } });
  });
  expect(await rows.all('outbox')).toEqual([]);
});

test("a failed commit's notices are never seen, and their parts go after a day but not before", async () => {
  once(moto, 'TransactWriteItems', () => dynamoError('AccessDeniedException'));
  const { key, head, outbox } = largeChange(prod, 1, { replicas: 2500 });
  await expect(store.commit({ key, head, outbox })).rejects.toThrow();
  const rows = openTable(clientOf(moto), table, false);
  async function partsAfterDrain() {
    expect(await rows.all('cluster#prod', 'unsent#', 'unsent#~')).toEqual([]);
    await rows.remove('cluster#prod', 'another');
    return (await sortKeys(/!/)).length;
  }
  expect(await partsAfterDrain()).toBeGreaterThan(0);
  jest.spyOn(Date, 'now').mockReturnValue(Date.now() + DAY);
  expect(await partsAfterDrain()).toBe(0);
});
