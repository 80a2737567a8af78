import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { DAY, MINUTE } from '../../../shared/model/time.ts';
import { channelsFor } from '../../../shared/notify/channels/index.ts';
import { drainOutbox } from '../../../shared/notify/drain.ts';
import { requeueParked } from '../../../shared/notify/outbox-repair.ts';
import { openStore } from '../../../shared/store/open.ts';
import { type Moto, startMoto } from '../../lab/moto.ts';
import { cluster, hash, notice, raise, T0 } from '../store/samples.ts';
import { createTable, itemBytes, itemsOf } from '../store/table.ts';
import { next, useOutbox } from './outbox-rig.ts';
import { createTopic, subscribe } from './topic.ts';

const rig = useOutbox();
const prod = cluster('prod');
const routingKey = '0123456789abcdef0123456789abcdef';
let moto: Moto;

beforeAll(async () => {
  moto = await startMoto();
  Object.assign(process.env, moto.env);
});
afterAll(() => moto.stop());

/** A controller is stuck on a host of each of this many namespaces. */
function stuckHosts(count: number) {
  const idOf = (index: number) => hash(index).slice(0, 16);
  return Array.from({ length: count }, (_, index) => {
    const namespace = `team-${index}`;
    const about = { area: 'ingress', namespace, certificate: `${namespace}/storefront-tls` };
    // Text that does not compress, so that a log is larger than one item.
    const evidence = [1, 2, 3, 4, 5, 6].map((each) => hash(`${index} ${each}`));
    return notice(`${idOf(index)}-firing-1`, { id: idOf(index), group: idOf(0), ...about, evidence });
  });
}

const events = (path = '/pd') => rig.bodies(path).map((event) => `${event.event_action} ${event.dedup_key}`);

test('1,000 findings of one cause are one message and one PagerDuty alert, through DynamoDB', async () => {
  const table = await createTable(moto);
  const store = await openStore({ table });
  const [sns, snsJson] = [await createTopic(moto), await createTopic(moto)];
  const queues = [await subscribe(moto, sns), await subscribe(moto, sns, { namespace: ['team-999'] })];
  const programs = await subscribe(moto, snsJson);
  const webhooks = [
    rig.hook('slack', '/slack'),
    rig.hook('json', '/json'),
    rig.hook('pagerduty', '/pd', { routingKey }),
  ];
  const drain = (config = {}) => drainOutbox(store, channelsFor({ sns, webhooks, ...config }), { timeout: 5 * MINUTE });
  const firing = stuckHosts(1000);
  const { group } = firing[0].finding;

  await raise(store, prod, firing);
  expect(await drain({ snsJson })).toMatchObject({ sent: 5000, messages: 5, errors: [] });
  const [[everyone, ...more], team] = await Promise.all(queues.map((read) => read()));
  expect([more, team.length, (await programs()).length]).toEqual([[], 1, 1]);
  expect(everyone.body).toContain('the first of 1000 findings of one cause');
  expect(rig.bodies('/slack')).toMatchObject([
    { text: expect.stringMatching(/What to do:.*and 992 more.*silence add/s) },
  ]);
  const [json] = rig.bodies('/json');
  expect([json.notices[0].finding, ...json.otherFindings].map(({ id }) => id)).toEqual(
    firing.map((one) => one.finding.id),
  );
  expect(events()).toEqual([`trigger ${group}`]);

  const publishes = moto.requests.filter(({ action }) => action === 'Publish');
  const sizes = publishes.map(({ body }) => Buffer.byteLength([...new URLSearchParams(body).values()].join('')));
  expect(Math.max(...sizes)).toBeLessThan(256 * 1024);
  const written = moto.requests.filter(({ action }) => action === 'PutItem').map(({ body }) => JSON.parse(body).Item);
  expect(written.some((item) => item.partCount)).toBe(true);
  expect(Math.max(...[...written, ...(await itemsOf(moto, table))].map(itemBytes))).toBeLessThan(400_000);

  const resolved = firing.map((one) => next(one, 'resolved'));
  await raise(store, prod, resolved.slice(0, -1));
  await drain();
  expect(events()).toEqual([`trigger ${group}`]);
  await raise(store, prod, resolved.slice(-1));
  await drain();
  expect(events()).toEqual([`trigger ${group}`, `resolve ${group}`]);
  expect(rig.bodies('/slack')).toHaveLength(3);
  const ended = rig.bodies('/json').flatMap(({ notices }) => notices.filter(({ kind }) => kind === 'resolved'));
  expect(ended).toHaveLength(1000);
  await store.close();
});

test("a team's subscription and its PagerDuty service get only its own member of a group", async () => {
  const sns = await createTopic(moto);
  const email = [{ namespace: ['team-1'] }];
  const mail = await subscribe(moto, sns, email[0]);
  const webhooks = [rig.hook('pagerduty', '/pd', { routingKey, namespace: ['team-1'] })];
  const firing = stuckHosts(3);
  for (const notices of [firing, [next(firing[1], 'resolved')]]) {
    await raise(rig.store, prod, notices);
    await drainOutbox(rig.store, channelsFor({ sns, email, webhooks }));
  }
  expect((await mail()).map(({ attributes }) => `${attributes.kind} ${attributes.namespace}`)).toEqual([
    'firing team-1',
    'resolved team-1',
  ]);
  expect(events()).toEqual(['trigger', 'resolve'].map((action) => `${action} ${firing[0].finding.group}`));
  expect(JSON.stringify(rig.bodies('/pd'))).not.toMatch(/team-[02]/);
});

test('a subscription hears the end of a cause that replaced its finding', async () => {
  const sns = await createTopic(moto);
  const email = [{ namespace: ['team-0'] }];
  const mail = await subscribe(moto, sns, email[0]);
  const [symptom] = stuckHosts(1);
  const cause = notice('cause', { replaces: [symptom.finding.id] });
  for (const [notices, open] of [[[symptom]], [[cause], [cause.finding]], [[next(cause, 'resolved')]]]) {
    await raise(rig.store, prod, notices, open);
    await drainOutbox(rig.store, channelsFor({ sns, email }));
  }
  expect((await mail()).map(({ attributes }) => attributes.kind)).toEqual(['firing', 'resolved']);
});

test('a refused group is parked whole, and its parked end does not resolve an alert that has opened again', async () => {
  const webhooks = [rig.hook('pagerduty', '/pd', { routingKey })];
  const [first, second, third] = stuckHosts(3);
  await raise(rig.store, prod, [first, second]);
  await rig.drain(webhooks);
  rig.receiver.answer = ({ body }) => (JSON.parse(body).event_action === 'resolve' ? 400 : 200);
  await raise(rig.store, prod, [next(first, 'resolved'), next(second, 'resolved')]);
  expect([(await rig.drain(webhooks)).parked, rig.receiver.requests.length]).toEqual([2, 2]);

  await raise(rig.store, prod, [third]);
  await rig.drain(webhooks);
  rig.receiver.answer = () => 200;
  await requeueParked(rig.store, { hasCluster: () => true, hasChannel: () => true }, T0);
  expect(await rig.drain(webhooks)).toMatchObject({ waiting: 0 });
  expect(events()).toEqual(Array(2).fill(`trigger ${first.finding.group}`));
});

test('Alertmanager keeps the alert of a replaced finding alive until its last successor ends', async () => {
  const folded = notice('folded');
  const parts = stuckHosts(2).map((one) => next(one, 'resolved', { group: 'f-folded', replaces: ['f-folded'] }));
  async function activeAfter(minutes: number, notices, open?) {
    await raise(rig.store, prod, notices, open);
    await rig.drain([rig.hook('alertmanager', '/am')], { at: T0 + minutes * MINUTE });
    const alerts = rig.receiver.taken.splice(0).flatMap(({ body }) => JSON.parse(body));
    const own = alerts.filter(({ labels }) => labels.finding_id === 'f-folded');
    const active = alerts.filter(({ endsAt }) => Date.parse(endsAt) > T0 + DAY);
    return [own.length, active.map(({ labels }) => labels)];
  }
  const raised = await activeAfter(0, [folded]);
  expect(raised).toMatchObject([1, [{ finding_id: 'f-folded' }]]);
  expect(await activeAfter(10, [], [parts[0].finding, parts[1].finding])).toEqual(raised);
  expect(await activeAfter(20, [parts[0]])).toEqual(raised);
  expect(await activeAfter(30, [parts[1]])).toEqual([1, []]);
});

test('a cluster whose state cannot be read holds up no other', async () => {
  for (const name of ['broken', 'fine']) await raise(rig.store, cluster(name), [notice(name)]);
  const loadSummary = (key: string) =>
    key === 'broken' ? Promise.reject(new Error('corrupt')) : rig.store.loadSummary(key);
  await expect(rig.drain([rig.hook('json', '/a')], { store: { ...rig.store, loadSummary } })).rejects.toThrow(
    'corrupt',
  );
  expect(rig.bodies('/a')).toMatchObject([{ notices: [{ id: 'fine' }] }]);
  expect(await rig.store.outbox()).toMatchObject([{ notices: [{ id: 'broken' }] }]);
});
