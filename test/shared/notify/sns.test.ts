import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { publishText, sendTestAlert } from '../../../shared/notify/announce.ts';
import { subscriptionLabels } from '../../../shared/notify/channels/attributes.ts';
import { channelsFor } from '../../../shared/notify/channels/index.ts';
import { drainOutbox } from '../../../shared/notify/drain.ts';
import { openStore } from '../../../shared/store/open.ts';
import type { Store } from '../../../shared/store/store.ts';
import { TABLE_ACCESS } from '../../../shared/store/table-shape.ts';
import { type Moto, startMoto } from '../../lab/moto.ts';
import { scratchFolder } from '../../lab/process.ts';
import { cluster, notice, raise } from '../store/samples.ts';
import { createTable } from '../store/table.ts';
import { next } from './outbox-rig.ts';
import { createTopic, type Heard, snsError, subscribe } from './topic.ts';
import { watchRate } from './topic-rate.ts';

const scratch = scratchFolder();
let moto: Moto;
let store: Store;
let sns: string;
let heard: () => Promise<Heard[]>;
beforeAll(async () => {
  moto = await startMoto();
  Object.assign(process.env, moto.env);
});
beforeEach(async () => {
  await moto.reset();
  store = await openStore({ file: join(scratch.path, randomUUID()) });
  sns = await createTopic(moto);
  heard = await subscribe(moto, sns);
});
afterEach(() => store.close());
afterAll(() => Promise.all([moto.stop(), scratch.remove()]));

const prod = cluster('prod', { labels: { team: 'platform', env: 'live' } });
const drain = (config: object = { sns }) => drainOutbox(store, channelsFor(config));
const ids = async () => (await heard()).flatMap(({ attributes }) => attributes.noticeId);
const publishes = () => moto.requests.filter(({ action }) => action.startsWith('Publish'));

async function useFifoTopic() {
  sns = await createTopic(moto, '.fifo');
  heard = await subscribe(moto, sns);
}

test('a single finding has plain attributes, and its JSON goes to the second topic', async () => {
  const snsJson = await createTopic(moto);
  const json = await subscribe(moto, snsJson);
  await raise(store, prod, [notice('n1')]);
  expect(await drain({ sns, snsJson })).toMatchObject({ sent: 2, waiting: 0, errors: [] });
  const [text] = await heard();
  expect(text.attributes).toEqual({
    ...{ cluster: 'prod', rule: 'rotation-not-reflected', severity: 'critical', kind: 'firing' },
    area: 'control-plane',
    ...{ findingId: 'f-n1', noticeId: 'n1', messageId: 'n1', labels: ['env=live', 'team=platform'] },
  });
  const [forPrograms] = await json();
  expect(forPrograms.attributes).toEqual(text.attributes);
  expect(JSON.parse(forPrograms.body)).toMatchObject({
    schemaVersion: 1,
    notices: [{ id: 'n1', kind: 'firing', cluster: { name: 'prod' }, finding: { since: '2026-03-02T09:48:00Z' } }],
  });
  expect(await store.outbox()).toEqual([]);
});

test("one check's findings are one message, which every filter that wants one of them lets through", async () => {
  const filters = [
    { severity: ['warning'] },
    { severity: ['critical'] },
    { kind: ['resolved'] },
    { rule: ['csr-pending'] },
  ];
  const queues = await Promise.all(
    [...filters, { labels: ['team=platform'] }, { labels: ['team=web'] }].map((one) => subscribe(moto, sns, one)),
  );
  await raise(store, prod, [notice('a'), notice('b', { rule: 'csr-pending', severity: 'warning' }, 'resolved')]);
  await drain();
  expect(await Promise.all(queues.map(async (queue) => (await queue()).length))).toEqual([1, 1, 1, 1, 1, 0]);
});

test('in a storm each team gets one message that lists its own', async () => {
  const web = await subscribe(moto, sns, { labels: ['team=web'] });
  for (let index = 0; index < 11; index++) {
    const team = index < 3 ? 'web' : 'data';
    await raise(store, cluster(`${team}-${index}`, { labels: { team } }), [notice(`n${index}`)]);
  }
  expect(await drain()).toMatchObject({ sent: 11, messages: 2 });
  const [message, ...others] = await web();
  expect(others).toEqual([]);
  expect(message.subject).toBe('[critical] 3 clusters: rotation-not-reflected for team=web');
  expect(message.attributes).toMatchObject({ cluster: ['web-0', 'web-1', 'web-2'], severity: 'critical' });
  expect(message.body).toContain('--cluster web-0 --cluster web-1 --cluster web-2 --rule');
  expect(message.body).not.toContain('data-');
});

test('no request is over 256 KiB, and no notice is lost to that', async () => {
  const snsJson = await createTopic(moto);
  const evidence = (lines: number) => ({ evidence: Array(lines).fill('é'.repeat(500)) });
  await raise(store, cluster('huge'), [notice('huge', evidence(400))]);
  await raise(
    store,
    cluster('many'),
    ['a', 'b', 'c', 'd'].map((id) => notice(id, evidence(70))),
  );
  expect(await drain({ sns, snsJson })).toMatchObject({ sent: 10, parked: 0, errors: [] });
  for (const { body } of publishes()) {
    const values = [...new URLSearchParams(body).values()];
    expect(Buffer.byteLength(values.join(''))).toBeLessThan(256 * 1024);
  }
  expect((await ids()).sort()).toEqual(['a', 'b', 'c', 'd', 'huge']);
});

test("each entry of a FIFO topic's batch has its own fate", async () => {
  await useFifoTopic();
  for (const name of ['a-sent', 'b-throttled', 'c-invalid', 'd-unlisted', 'e-denied']) {
    await raise(store, cluster(name), [notice(`${name} 1`)]);
    await raise(store, cluster(name), [notice(`${name} 2`, {}, 'resolved')]);
  }
  const failed = (id: number, code: string, senderFault: boolean) =>
    `<member><Id>${id}</Id><Code>${code}</Code><SenderFault>${senderFault}</SenderFault></member>`;
  const remove = moto.intercept(() => {
    remove();
    const failures =
      failed(1, 'Throttled', false) + failed(2, 'InvalidParameter', true) + failed(4, 'KMSAccessDenied', true);
    const result = `<Successful><member><Id>0</Id></member></Successful><Failed>${failures}</Failed>`;
    return {
      status: 200,
      body: `<PublishBatchResponse><PublishBatchResult>${result}</PublishBatchResult></PublishBatchResponse>`,
    };
  });
  expect(await drain()).toMatchObject({ sent: 5, parked: 1, waiting: 4 });
  expect(await ids()).toEqual(['d-unlisted 1', 'a-sent 2', 'c-invalid 2', 'd-unlisted 2']);
  expect(await store.parked()).toMatchObject([{ notices: [{ id: 'c-invalid 1' }] }]);
  expect(await drain()).toMatchObject({ sent: 4, waiting: 0 });
  expect(await ids()).toEqual(['b-throttled 1', 'e-denied 1', 'b-throttled 2', 'e-denied 2']);
});

test('a notice that spoils a whole batch is found and parked alone', async () => {
  await useFifoTopic();
  await raise(store, cluster('a'), [notice('fine')]);
  await raise(store, cluster('b'), [notice('beside it'), notice('bad', { summary: 'POISON' })]);
  moto.intercept(({ body }) =>
    body.includes('POISON') ? snsError('InvalidParameter', 'Invalid parameter: Message') : undefined,
  );
  expect(await drain()).toMatchObject({ sent: 2, parked: 1, waiting: 0 });
  expect(await ids()).toEqual(['fine', 'beside it']);
});

test.each([
  ['a missing topic', snsError('NotFound', 'Topic does not exist', 404)],
  ['a wrong ARN', snsError('InvalidParameter', 'Invalid parameter: TopicArn')],
  ['a denied permission', snsError('AuthorizationError', 'not authorized', 403)],
  ['an outage', snsError('InternalError', 'try later', 500)],
  ['a dropped connection', 'hang-up' as const],
])('%s keeps every notice, in order', async (_, reply) => {
  for (const id of ['1', '2']) for (const name of ['a', 'b']) await raise(store, cluster(name), [notice(name + id)]);
  const restore = moto.intercept(() => reply);
  expect(await drain()).toMatchObject({
    sent: 0,
    parked: 0,
    waiting: 4,
    errors: [expect.stringMatching(/^SNS topic/)],
  });
  restore();
  await drain();
  expect(await ids()).toEqual(['a1', 'b1', 'a2', 'b2']);
});

test('a FIFO topic gets one group for a cluster, and the same deduplication id for a repeat', async () => {
  const fifo = await createTopic(moto, '.fifo');
  for (const id of ['n1', 'n2']) await raise(store, prod, [notice(id)]);
  const remove = moto.intercept(() => {
    remove();
    return 'hang-up';
  });
  expect(await drain({ sns: fifo })).toMatchObject({ sent: 2, errors: [] });
  const values = (name: string) => publishes().map(({ body }) => new URLSearchParams(body).get(name));
  const [first, repeat, second] = values('MessageDeduplicationId');
  expect([repeat === first, second === first]).toEqual([true, false]);
  expect([...new Set(values('MessageGroupId'))]).toEqual([expect.any(String)]);
});

test('on DynamoDB, drains at once send one notice, and an idle drain only reads', async () => {
  await store.close();
  store = await openStore({ table: await createTable(moto) });
  await raise(store, prod, [notice('n1')]);
  await Promise.all([drain(), drain(), drain()]);
  expect(await ids()).toEqual(['n1']);
  moto.requests.length = 0;
  await drain();
  expect(moto.requests.map(({ action }) => action)).toEqual(Array(5).fill('Query'));
});

test('a test alert passes the filters of subscriptions, and the summary can be told by its kind', async () => {
  const team = await subscribe(moto, sns, { labels: ['team=web'], severity: ['critical'] });
  const summaries = await subscribe(moto, sns, { kind: ['summary'] });
  const channels = channelsFor({ sns });
  expect((await sendTestAlert(channels, { labels: [{ team: 'web' }, { team: 'data' }] })).sent).toHaveLength(1);
  await publishText(channels, { subject: `Daily\n${'x'.repeat(200)}`, body: 'line\n'.repeat(100_000) });
  expect(await team()).toMatchObject([{ subject: '[test] rotawatch test alert', attributes: { kind: 'test' } }]);
  expect(await summaries()).toMatchObject([
    { subject: expect.stringMatching(/^Daily.{94}$/), body: expect.stringContaining('[Clipped to fit.]') },
  ]);
  const absent = await sendTestAlert(channelsFor({ sns: `${sns}-absent` }));
  expect(absent).toEqual({ sent: [], errors: [expect.stringContaining('NotFound')] });
});

test('a topic that may have email gets two messages a second, with retries, summaries and a second drain', async () => {
  const busiestSecond = watchRate(moto);
  const remove = moto.intercept(() => {
    remove();
    return snsError('Throttling', 'Rate exceeded');
  });
  for (const team of ['a', 'b', 'c']) await raise(store, cluster(team, { labels: { team } }), [notice(team)]);
  await Promise.all([drain(), drain(), publishText(channelsFor({ sns }), { subject: 'Daily', body: 'text' })]);
  expect([(await heard()).length, publishes().length]).toEqual([4, 5]);
  expect(busiestSecond()).toBeLessThanOrEqual(2);
});

test('subscribers who heard that a finding fires hear its end, after its label and its severity were edited', async () => {
  const filters = [
    { labels: ['team=platform'] },
    { severity: ['critical'] },
    { labels: ['team=web'] },
    { labels: ['team=late'] },
  ];
  const queues = await Promise.all(filters.map((filter) => subscribe(moto, sns, filter)));
  const firing = notice('n1');
  const resolved = next(firing, 'resolved', { severity: 'warning' });
  for (const [team, notices, open] of [
    ['platform', [firing]],
    ['web', [], [resolved.finding]],
    ['late', [resolved]],
  ]) {
    await raise(store, cluster('prod', { labels: { team } }), notices, open);
    await drainOutbox(store, channelsFor({ sns }));
  }
  const kinds = await Promise.all(
    queues.map(async (queue) => (await queue()).map(({ attributes }) => attributes.kind)),
  );
  expect(kinds).toEqual([...Array(3).fill(['firing', 'resolved']), []]);
});

test("a subscription to a namespace or a certificate gets only that part of a check's findings, and a test", async () => {
  const email = [
    { area: ['ingress'], namespace: ['shop'] },
    { labels: { team: 'platform' }, certificate: ['api-cert'] },
  ];
  const queues = [
    await subscribe(moto, sns, email[0]),
    await subscribe(moto, sns, { labels: subscriptionLabels(email[1]) }),
  ];
  const inNamespace = (namespace: string) => notice(namespace, { area: 'ingress', namespace, certificate: 'tls' });
  await raise(store, prod, [inNamespace('shop'), inNamespace('bank'), notice('api', { area: 'control-plane' })]);
  await drain({ sns, email });
  await sendTestAlert(channelsFor({ sns, email }), { labels: [{ team: 'platform' }] });
  const got = await Promise.all(
    queues.map(async (queue) => (await queue()).map(({ attributes }) => attributes.noticeId ?? attributes.kind)),
  );
  expect(got).toEqual([
    ['shop', 'test'],
    ['api', 'test'],
  ]);
  // Raw delivery to SQS drops a message with more.
  expect(Math.max(...(await heard()).map(({ attributes }) => Object.keys(attributes).length))).toBe(10);
});

test("on DynamoDB, a drain stays within the table's policy", async () => {
  await store.close();
  store = await openStore({ table: await createTable(moto) });
  await raise(store, prod, [notice('n1')]);
  await raise(store, cluster('prod', { labels: { team: 'web' } }), [], [notice('n1').finding]);
  moto.requests.length = 0;
  expect(await drain()).toMatchObject({ sent: 2, waiting: 0 });
  const used = moto.requests.flatMap(({ service, action, body }) => {
    if (service !== 'dynamodb') return [];
    const { Item, Key, IndexName, ExpressionAttributeValues: values } = JSON.parse(body);
    if (IndexName) return [];
    return `${action} ${((Item ?? Key)?.pk ?? values[':pk']).S}`.replace(/#.*/, '#*');
  });
  const allowed = Object.entries(TABLE_ACCESS.drain).flatMap(([action, keys]) => keys.map((key) => `${action} ${key}`));
  expect(allowed).toEqual(expect.arrayContaining(used));
});
