import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { PutItemCommand } from '@aws-sdk/client-dynamodb';
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import Sqlite from 'libsql';
import { accessOpener } from '../../../shared/access/open.ts';
import { checkCluster } from '../../../shared/check.ts';
import { StoreError } from '../../../shared/model/errors.ts';
import { MINUTE } from '../../../shared/model/time.ts';
import { channelsFor } from '../../../shared/notify/channels/index.ts';
import { drainOutbox } from '../../../shared/notify/drain.ts';
import { listUndelivered } from '../../../shared/notify/outbox-listing.ts';
import { requeueParked } from '../../../shared/notify/outbox-repair.ts';
import { openStore } from '../../../shared/store/open.ts';
import { type Moto, startMoto } from '../../lab/moto.ts';
import { scratchFolder } from '../../lab/process.ts';
import { restoreDatabase, restoreTable } from '../store/restore.ts';
import { cluster, notice, raise, T0 } from '../store/samples.ts';
import { type SmallCluster, startSmallCluster } from '../store/small-cluster.ts';
import { clientOf, createTable, dynamoError, itemsOf } from '../store/table.ts';
import { next, useOutbox } from './outbox-rig.ts';
import { upgradeReceivers } from './upgrade-receivers.ts';

const rig = useOutbox();
const scratch = scratchFolder();
let moto: Moto;
let small: SmallCluster;

beforeAll(async () => {
  [moto, small] = await Promise.all([startMoto(), startSmallCluster(scratch.path)]);
  Object.assign(process.env, moto.env);
});
afterAll(() => Promise.all([moto.stop(), small.stop()]).then(scratch.remove));

describe('what 0.1.0 left in format 2', () => {
  const database = async () => restoreDatabase('2-delivery', scratch.path);
  const table = () => restoreTable('2-delivery', moto);
  let endBackfill: (() => void) | undefined;
  afterEach(() => endBackfill?.());
  function tableWithoutIndex() {
    endBackfill = moto.intercept(({ action, body }) =>
      action === 'Query' && JSON.parse(body).IndexName ? dynamoError('ValidationException') : undefined,
    );
    return table();
  }

  /** The store, a drain a minute after its last check, and the ids of its open findings. */
  async function upgraded(location) {
    const store = await openStore(location);
    const [open, unsent] = await Promise.all(['open', 'unsent'].map((key) => store.load(key)));
    const { webhooks, options } = upgradeReceivers(rig.receiver.url);
    const drain = ({ listed = webhooks, at = unsent.head.checkedAt + MINUTE } = {}) =>
      drainOutbox(store, channelsFor({ webhooks: listed }, options), { clock: () => at });
    const [openId, unsentId] = [open, unsent].map(({ state }) => state.view.findings[0].id);
    moto.requests.length = 0;
    return { store, webhooks, drain, openId, unsentId };
  }

  const jsonHeard = (path: string, token?: string) =>
    rig.receiver.taken
      .filter((one) => one.path === path && one.headers.authorization === token)
      .flatMap(({ body }) => JSON.parse(body).notices.map((one) => `${one.cluster.name} ${one.kind}`))
      .toSorted((a, b) => a.split(' ')[0].localeCompare(b.split(' ')[0]));
  const slackHeard = () => rig.bodies('/slack').map(({ text }) => /\[.*?\] \w+/.exec(text)[0]);
  const imports = () =>
    moto.requests.filter(({ service }) => service === 'securityhub').flatMap(({ body }) => JSON.parse(body).Findings);

  test.each([
    ['a database', database],
    ['a table', table],
    ['a table whose index is not ready', tableWithoutIndex],
  ])('in %s loses nothing that waits, repeats nothing, and has its alerts resolved', async (_, restore) => {
    const { store, drain, openId, unsentId } = await upgraded(await restore());
    expect(await drain()).toMatchObject({ waiting: 0, kept: 0, errors: [] });
    expect(jsonHeard('/json/down')).toEqual(['ended firing', 'ended resolved', 'open firing', 'unsent firing']);
    expect(jsonHeard('/json/picky')).toEqual(['unsent firing']);
    expect(jsonHeard('/json/tenants', 'first')).toEqual(['open firing']);
    expect(jsonHeard('/json/tenants', 'second')).toEqual(['ended firing', 'ended resolved']);
    expect(slackHeard()).toEqual(['[critical] unsent']);
    expect(imports().map(({ Id }) => Id)).toEqual([`rotawatch/${unsentId}`]);
    expect(rig.bodies('/json/down')[0].notices[0].finding).toMatchObject({
      group: expect.any(String),
      remedy: expect.stringMatching(/\w/),
    });

    await requeueParked(store, { hasCluster: () => true, hasChannel: () => true }, Date.now());
    await drain();
    expect(jsonHeard('/json/picky')).toEqual(['ended firing', 'ended resolved', 'open firing', 'unsent firing']);

    const spec = { ...small.spec('open'), labels: { team: 'edited' } };
    // The endpoint has other addresses than in the fixture, so the check closes the finding.
    const { notices } = await checkCluster(spec, { store, openAccess: accessOpener({ allowLocal: true }) });
    const at = Date.now();
    await drain({ at });
    expect(slackHeard()).toEqual(['[critical] unsent', '[closed] open']);
    expect(rig.bodies('/slack')[1].text).toContain(`Message ${notices[0].id}`);
    expect(jsonHeard('/json/tenants', 'first')).toEqual(['open firing', 'open resolved']);
    expect(rig.bodies('/pagerduty').map((event) => [event.event_action, event.dedup_key])).toEqual([
      ['trigger', unsentId],
      ['resolve', openId],
    ]);
    const alert = rig
      .bodies('/alertmanager')
      .flat()
      .findLast(({ labels }) => labels.finding_id === openId);
    expect([alert.labels.team, Date.parse(alert.endsAt) <= at]).toEqual(['open', true]);
    expect(imports().findLast(({ Id }) => Id === `rotawatch/${openId}`).RecordState).toBe('ARCHIVED');
    expect(await listUndelivered(store)).toEqual([]);
    await store.close();
  });

  test.each([
    ['database', database],
    ['table', tableWithoutIndex],
  ])('is listed the same from a %s that is only read', async (_, restore) => {
    const location = await restore();
    const lists = [];
    for (const readOnly of [true, false]) {
      const store = await openStore(location, { readOnly });
      const all = await listUndelivered(store).finally(() => store.close());
      lists.push(
        all.map((one) => [one.state, one.channel, one.cluster.name, one.notice.kind, one.cause].join(', ')).sort(),
      );
    }
    expect(lists[0]).toHaveLength(10);
    expect(lists[0]).toContain('waiting, webhook 4 (json), open, firing, HTTP 503 Service Unavailable');
    expect(lists[1]).toEqual(lists[0]);
  });

  test('has its PagerDuty alert of a warning replaced when that turns critical', async () => {
    const location = await database();
    const connection = new Sqlite(location.file);
    connection.exec(`UPDATE delivery SET body = replace(body, '"severity":"critical"', '"severity":"warning"')`);
    connection.close();
    const { store, drain, openId } = await upgraded(location);
    const { identity, view } = (await store.load('open')).state;
    const { id, group, rule } = view.findings[0];
    const reminder = notice('worse', { id, group, rule }, 'reminder');
    for (const one of [reminder, next(reminder, 'resolved')]) await raise(store, identity, [one]);
    await drain();
    const events = rig.bodies('/pagerduty').filter(({ dedup_key }) => dedup_key.startsWith(openId));
    expect(events.map((event) => `${event.event_action} ${event.dedup_key.replace(openId, 'old')}`)).toEqual([
      'trigger old-critical-1',
      'resolve old',
      'resolve old-critical-1',
      'resolve old',
    ]);
    await store.close();
  });

  test("does not give a tenant that is removed at the upgrade another tenant's token", async () => {
    const { store, webhooks, drain } = await upgraded(await database());
    await drain({ listed: webhooks.filter(({ headers }) => headers?.Authorization !== 'first') });
    expect(jsonHeard('/json/tenants', 'second')).toEqual(['ended firing', 'ended resolved']);
    await store.close();
  });

  test.each([
    ['PutItem', 5],
    ['DeleteItem', 4],
  ])('is moved whole after a failure of %s number %d', async (failing, number) => {
    const location = await table();
    const { store, drain } = await upgraded(location);
    let count = 0;
    const restore = moto.intercept(({ action }) =>
      action === failing && ++count === number ? dynamoError('AccessDeniedException') : undefined,
    );
    await expect(drain().finally(restore)).rejects.toThrow(StoreError);
    await drain();
    expect(jsonHeard('/json/down')).toEqual(['ended firing', 'ended resolved', 'open firing', 'unsent firing']);
    expect(slackHeard()).toEqual(['[critical] unsent']);
    const keys = (await itemsOf(moto, location.table)).map(({ pk, sk }) => `${pk.S} ${sk.S}`);
    expect(keys.filter((key) => /^outbox |memo#|unsent#0/.test(key))).toEqual([]);
    await store.close();
  });
});

test('a row that a check of 0.1.0 commits while its stack upgrades is delivered in order', async () => {
  const table = await createTable(moto);
  const store = await openStore({ table });
  const [prod, firing] = [cluster('prod'), notice('n1')];
  const drain = () => rig.drain([rig.hook('json', '/a')], { store });
  await drain();
  await raise(store, prod, [], [firing.finding]);
  const finding = { ...firing.finding, group: undefined, remedy: 'Restart it.' };
  const body = JSON.stringify({ cluster: prod, version: 1, at: T0, notices: [{ ...firing, finding }] });
  const Item = { pk: { S: 'outbox' }, sk: { S: 'prod#000000000000001' }, format: { N: '2' }, body: { S: body } };
  await clientOf(moto).send(new PutItemCommand({ TableName: table, Item }));
  await raise(store, prod, [next(firing, 'resolved')]);

  await drain();
  expect(rig.bodies('/a').flatMap(({ notices }) => notices)).toMatchObject([
    { id: 'n1', finding: { group: 'f-n1', remedy: 'Restart it.' } },
    { kind: 'resolved' },
  ]);
  expect(await store.outbox()).toEqual([]);
  await store.close();
});

test('configurations that shared a file of format 2 each send what waited with their own token', async () => {
  const file = join(scratch.path, 'shared.db');
  const store = await openStore({ file });
  const tenant = (token: string, more = {}) => rig.hook('json', '/t', { headers: { Authorization: token }, ...more });
  const webhooks = { x: [tenant('x')], y: [tenant('shop', { namespace: ['shop'] }), tenant('ops')] };
  const [shop, ops] = channelsFor({ webhooks: webhooks.y }).map(({ id }) => id);
  await raise(store, cluster('x'), []);
  await raise(store, cluster('y'), [notice('n1', { namespace: 'shop' })]);
  const connection = new Sqlite(file);
  const progress = { [`to:${shop}`]: [0], [`to:${ops}`]: [0], [`done:${ops}`]: [0] };
  const channels = { names: { [shop]: 'webhook 1 (json)', [ops]: 'webhook 2 (json)' }, unread: [] };
  connection.prepare('UPDATE outbox SET progress = ?').run([JSON.stringify(progress)]);
  connection.prepare('INSERT INTO delivery VALUES (?, ?)').run(['memo#channels', JSON.stringify(channels)]);
  connection.close();

  for (const owner of ['x', 'y', 'x', 'y']) {
    await rig.drain(webhooks[owner], { store, owner, owns: ({ key }) => key === owner });
  }
  const sent = rig.receiver.taken.map(({ headers, body }) => [headers.authorization, JSON.parse(body).notices[0].id]);
  expect(sent).toEqual([['shop', 'n1']]);
  await store.close();
});

describe('what format 1 left', () => {
  const web = cluster('prod', { labels: { team: 'web' } });
  const firing = notice('n1');
  const heard = (path: string) => rig.bodies(path).map(({ text }) => /\[(.*?)\]/.exec(text)?.[1]);
  const format1Id = ({ format, url, labels, severity }) =>
    `${format}-${createHash('sha256')
      .update(JSON.stringify([url, labels, severity]))
      .digest('hex')
      .slice(0, 10)}`;

  /** A store with the notices of these checks, after a statement that writes what format 1 would have. */
  async function storeWith(checks, sql: string, ...values: string[]) {
    const file = join(scratch.path, `${rig.receiver.url.split(':').at(-1)}.db`);
    const store = await openStore({ file });
    for (const notices of checks) await raise(store, web, notices);
    const connection = new Sqlite(file);
    connection.prepare(sql).run(values);
    connection.close();
    return store;
  }

  test('progress is honoured, also by a run that lacks one of its channels', async () => {
    const [a, b] = [rig.hook('slack', '/a'), rig.hook('slack', '/b', { severity: ['critical'] })];
    const progress = JSON.stringify({ [format1Id(a)]: [0], [format1Id(b)]: [] });
    const store = await storeWith(
      [[firing, notice('n2', { severity: 'warning' })]],
      'UPDATE outbox SET progress = ?',
      progress,
    );
    await rig.drain([a], { store });
    await rig.drain([a, b], { store });
    expect([heard('/a'), heard('/b'), await listUndelivered(store)]).toEqual([['warning'], ['critical'], []]);
    expect(rig.bodies('/b')[0].text).not.toContain('WARNING');
    await store.close();
  });

  test('what one webhook had taken of a whole incident is not repeated, and the other gets it', async () => {
    const [a, b] = [rig.hook('slack', '/a'), rig.hook('slack', '/b')];
    const progress = JSON.stringify({ [format1Id(a)]: [0], [format1Id(b)]: [] });
    const store = await storeWith([[firing], [next(firing, 'resolved')]], 'UPDATE outbox SET progress = ?', progress);
    await rig.drain([], { store });
    await rig.drain([a, b], { store });
    expect([heard('/a'), heard('/b'), (await store.receiverLogs()).logs]).toEqual([[], ['critical', 'resolved'], []]);
    await store.close();
  });

  test('an open alert goes on without the label area, until another label changes', async () => {
    const webhook = rig.hook('alertmanager', '/am');
    const labels = {
      ...{ alertname: 'rotation-not-reflected', severity: 'critical', cluster: 'prod', component: 'kube-apiserver' },
      ...{ certificate: 'api-cert', finding_id: 'f-n1', source: 'rotawatch', team: 'web' },
    };
    const memo = JSON.stringify({ raised: [{ key: 'prod', notice: 'n1', finding: 'f-n1', since: T0, labels }] });
    const store = await storeWith([[]], 'INSERT INTO delivery VALUES (?, ?)', `memo#${format1Id(webhook)}`, memo);
    const alerts = () => rig.bodies('/am').flat();
    await raise(store, web, [], [firing.finding]);
    for (const at of [T0, T0 + 10 * MINUTE]) await rig.drain([webhook], { store, at });
    expect(alerts().map((alert) => alert.labels)).toEqual([labels, labels]);

    await raise(store, cluster('prod', { labels: { team: 'data' } }), []);
    await rig.drain([webhook], { store, at: T0 + 11 * MINUTE });
    expect(alerts().slice(2)).toMatchObject([
      { labels, endsAt: '2026-03-02T10:11:00Z' },
      { labels: { team: 'data', area: 'control-plane' } },
    ]);
    await store.close();
  });

  test('a finding that fired then is not repeated, and its audience hears its end after an edit', async () => {
    const webhooks = [rig.hook('slack', '/web', { labels: { team: 'web' } }), rig.hook('json', '/new')];
    await raise(rig.store, web, [], [firing.finding]);
    await rig.drain(webhooks);
    await raise(rig.store, cluster('prod', { labels: { team: 'data' } }), [next(firing, 'resolved')]);
    await rig.drain(webhooks);
    expect(heard('/web')).toEqual(['resolved']);
    expect(rig.bodies('/new').map(({ notices }) => notices[0].kind)).toEqual(['firing', 'resolved']);
  });

  test('an alert in its Alertmanager memo is ended under the labels that it had', async () => {
    const webhook = rig.hook('alertmanager', '/am');
    const labels = { alertname: 'rotation-not-reflected', finding_id: 'f-n1' };
    const memo = JSON.stringify({ raised: [{ key: 'prod', notice: 'n1', finding: 'f-n1', since: T0, labels }] });
    const sql = 'INSERT INTO delivery VALUES (?, ?)';
    const store = await storeWith([[next(firing, 'resolved')]], sql, `memo#${format1Id(webhook)}`, memo);
    await rig.drain([webhook], { store });
    expect(rig.bodies('/am').flat()).toMatchObject([{ endsAt: '2026-03-02T10:00:00Z' }]);
    expect(rig.bodies('/am')[0][0].labels).toEqual(labels);
    await store.close();
  });
});
