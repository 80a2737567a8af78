import { randomBytes } from 'node:crypto';
import { DeleteItemCommand, PutItemCommand } from '@aws-sdk/client-dynamodb';
import { afterAll, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { channelsFor } from '../../../shared/notify/channels/index.ts';
import { drainOutbox } from '../../../shared/notify/drain.ts';
import { dynamoStore, type TableStore } from '../../../shared/store/dynamodb/store.ts';
import { type Moto, startMoto } from '../../lab/moto.ts';
import { createTopic } from '../notify/topic.ts';
import { largeChange } from './large-cluster.ts';
import { change, cluster, finding, notice, state } from './samples.ts';
import { clientOf, createTable, itemBytes, itemsOf } from './table.ts';

const prod = cluster('prod');
let moto: Moto;
let table: string;
let store: TableStore;
beforeAll(async () => {
  moto = await startMoto();
  Object.assign(process.env, moto.env);
});
afterAll(() => moto.stop());
beforeEach(async () => {
  await moto.reset();
  table = await createTable(moto);
  store = dynamoStore({ table });
});

const put = (Item) => clientOf(moto).send(new PutItemCommand({ TableName: table, Item }));
const item = async (sort: string, partition = 'cluster#prod') =>
  (await itemsOf(moto, table)).find(({ pk, sk }) => pk.S === partition && sk.S === sort);

/** A state in parts, with these findings open. */
function large(version: number, findings = [finding()], mark = '') {
  const { key, head, entry, state: whole } = largeChange(prod, version, { replicas: 700, renewed: () => mark });
  whole.view = { ...state(prod, '', findings).view, certificates: whole.view.certificates };
  return { key, head, entry, state: whole };
}

test('while a finding is open, an idle drain reads under 4 kB of its cluster and none of the state', async () => {
  const firing = notice('n1');
  await store.commit({ ...large(1, [firing.finding]), outbox: change(prod, 1, [firing]).outbox });
  const channels = channelsFor({ sns: await createTopic(moto) });
  expect(await drainOutbox(store, channels)).toMatchObject({ sent: 1 });

  const read = [];
  moto.intercept(async (_, forward) => {
    const reply = await forward();
    read.push(...JSON.parse(String(reply.body)).Items.filter(({ pk }) => pk.S === 'cluster#prod'));
    return reply;
  });
  expect(await drainOutbox(store, channels)).toMatchObject({ sent: 0, errors: [] });
  expect(read.map(({ sk }) => sk.S)).toEqual(['findings', 'head']);
  expect(itemBytes(read[0]) + itemBytes(read[1])).toBeLessThan(4000);
});

test("a large cluster's summary is written only when it changes", async () => {
  const writesSummary = async (commit) => {
    await store.load('prod');
    moto.requests.length = 0;
    await store.commit(commit);
    return moto.requests.some(({ body }) => body.includes('"sk":{"S":"findings"}'));
  };
  expect([await writesSummary(large(1)), await writesSummary(large(2, undefined, 'renewed'))]).toEqual([true, false]);
  moto.requests.length = 0;
  expect(await store.loadSummary('prod')).toMatchObject({ head: { version: 2 }, view: { findings: [{ id: 'f-1' }] } });
  expect(moto.requests).toHaveLength(1);

  expect(await writesSummary(large(3, []))).toBe(true);
  expect((await store.loadSummary('prod')).view.findings).toEqual([]);
});

test.each<[string, (old: { summary; head }) => Promise<unknown>]>([
  [
    'is missing',
    ({ summary: { pk, sk } }) => clientOf(moto).send(new DeleteItemCommand({ TableName: table, Key: { pk, sk } })),
  ],
  ['is damaged', async () => put({ ...(await item('findings')), body: { S: '{}' } })],
  ['is of the commit before', ({ summary }) => put(summary)],
  [
    'was left behind by a pod of an earlier release',
    async ({ summary, head }) => Promise.all([put(summary), put({ ...(await item('head')), summary: head.summary })]),
  ],
  [
    "is another cluster's",
    async () => {
      await store.commit(change(cluster('other'), 1));
      await put({ ...(await item('findings')), body: (await item('findings', 'cluster#other')).body });
    },
  ],
])('the state stands in for a summary that %s', async (_, spoil) => {
  await store.commit(change(prod, 1));
  const old = { summary: await item('findings'), head: await item('head') };
  await store.commit(change(prod, 2));
  await spoil(old);
  expect(await store.loadSummary('prod')).toMatchObject({ identity: prod, view: { profile: 'v2' } });
});

test('the state stands in for a summary that is too large for an item', async () => {
  await store.commit(change(prod, 1));
  const mark = randomBytes(400_000).toString('hex');
  expect(await store.commit({ ...change(prod, 2), state: state(prod, mark) })).toBe('committed');
  expect((await store.loadSummary('prod')).view.profile === mark).toBe(true);
  expect((await store.load('prod')).migrated).toBeUndefined();
});
