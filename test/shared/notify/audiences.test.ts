import { describe, expect, test } from '@jest/globals';
import { DAY, MINUTE } from '../../../shared/model/time.ts';
import { channelsFor } from '../../../shared/notify/channels/index.ts';
import { drainOutbox } from '../../../shared/notify/drain.ts';
import { deliveryHealth } from '../../../shared/notify/health.ts';
import { listUndelivered } from '../../../shared/notify/outbox-listing.ts';
import { requeueParked } from '../../../shared/notify/outbox-repair.ts';
import { until } from '../../lab/wait.ts';
import { cluster, notice, raise, T0 } from '../store/samples.ts';
import { next, useOutbox } from './outbox-rig.ts';

const rig = useOutbox();
const { drain } = rig;
const web = cluster('prod', { labels: { team: 'web' } });
const data = cluster('prod', { labels: { team: 'data' } });
const firing = notice('n1');
const resolved = next(firing, 'resolved');
const slack = (path: string, more = {}) => rig.hook('slack', path, more);
const heard = (path: string) => rig.bodies(path).map(({ text }) => /\[(.*?)\]/.exec(text)?.[1]);

describe('a run whose configuration lacks a webhook', () => {
  test('keeps what waits for it', async () => {
    rig.receiver.answer = ({ path }) => (path === '/b' ? 503 : 200);
    await raise(rig.store, web, [firing]);
    await drain([slack('/a'), slack('/b')]);
    expect(await drain([slack('/a')])).toMatchObject({ waiting: 0, kept: 1, errors: [] });
    rig.receiver.answer = () => 200;
    await drain([slack('/a'), slack('/b')]);
    expect([heard('/a'), heard('/b'), await listUndelivered(rig.store)]).toEqual([['critical'], ['critical'], []]);
  });

  test.each([[['/a']], [[]]])('with %j loses neither the start nor the end of a finding', async (paths) => {
    const both = [slack('/a'), slack('/b')];
    const copy = paths.map((path) => slack(path));
    await drain(both);
    for (const one of [firing, resolved]) {
      await raise(rig.store, web, [one]);
      await drain(copy);
      await drain(both, { at: T0 + DAY });
    }
    expect([heard('/a'), heard('/b')]).toEqual(Array(2).fill(['critical', 'resolved']));
  });

  test('parks its notices once that has gone on for 30 days', async () => {
    rig.receiver.answer = ({ path }) => (path === '/b' ? 503 : 200);
    await raise(rig.store, web, [firing]);
    await drain([slack('/a'), slack('/b')]);
    for (const days of [100, 129])
      expect(await drain([slack('/a')], { at: T0 + days * DAY })).toMatchObject({ kept: 1 });
    expect(await drain([slack('/a')], { at: T0 + 131 * DAY })).toMatchObject({
      ...{ parked: 1, discarded: 0 },
      errors: [expect.stringMatching(/^webhook 2 \(slack\): parked 1 notice of prod: .*not in the configuration/)],
    });
    expect(await listUndelivered(rig.store)).toMatchObject([{ state: 'parked', channel: 'webhook 2 (slack)' }]);
  });
});

describe('while a finding fires', () => {
  const teams = () => [
    slack('/web', { labels: { team: 'web' } }),
    slack('/data', { labels: { team: 'data' } }),
    slack('/all'),
  ];
  const levels = () => [slack('/critical', { severity: ['critical'] }), slack('/warning', { severity: ['warning'] })];

  async function play(webhooks, ...checks) {
    for (const [identity, notices, open] of checks) {
      await raise(rig.store, identity, notices, open);
      expect(await drain(webhooks)).toMatchObject({ errors: [], waiting: 0 });
    }
  }

  test('a new label brings the new team in, and both teams hear the end', async () => {
    await play(
      teams(),
      [web, [firing]],
      [data, [], [firing.finding]],
      [data, [next(firing, 'reminder')]],
      [data, [resolved]],
    );
    expect(heard('/web')).toEqual(['critical', 'resolved']);
    expect(heard('/data')).toEqual(['critical', 'still critical', 'resolved']);
    expect(heard('/all')).toEqual(['critical', 'still critical', 'resolved']);
  });

  test("a reminder is a new team's firing notice", async () => {
    await play(teams(), [web, [firing]], [data, [next(firing, 'reminder')]]);
    expect([heard('/data'), heard('/all')]).toEqual([['critical'], ['critical', 'still critical']]);
  });

  test('a team that gets the cluster as the finding ends hears nothing', async () => {
    await play(teams(), [web, [firing]], [data, [resolved]]);
    expect([heard('/web'), heard('/data')]).toEqual([['critical', 'resolved'], []]);
  });

  test('a new team hears nothing of a silenced finding until the silence ends', async () => {
    await play(teams(), [web, [firing]], [data, [], [{ ...firing.finding, silencedBy: 's1' }]]);
    expect(heard('/data')).toEqual([]);
    await play(teams(), [data, [next(firing, 'reminder')]]);
    expect(heard('/data')).toEqual(['critical']);
  });

  test('a new team hears nothing of a finding that is repaired, and open only because it flapped', async () => {
    await play(teams(), [web, [firing]], [data, [], [{ ...firing.finding, repairedAt: '2026-03-02T10:00:00Z' }]]);
    expect(heard('/data')).toEqual([]);
  });

  test('a lower severity does not hide the end from those who were paged', async () => {
    const lowered = next(firing, 'resolved', { severity: 'warning' });
    await play(levels(), [web, [firing]], [web, [], [lowered.finding]], [web, [lowered]]);
    expect([heard('/critical'), heard('/warning')]).toEqual([
      ['critical', 'resolved'],
      ['warning', 'resolved'],
    ]);
  });

  test('a warning that turns critical reaches the critical-only audience once, and so does its end', async () => {
    const warning = notice('n1', { severity: 'warning' });
    const critical = next(warning, 'firing', { severity: 'critical' });
    await play(levels(), [web, [warning]], [web, [critical]], [web, [next(critical, 'resolved')]]);
    expect([heard('/critical'), heard('/warning')]).toEqual([
      ['critical', 'resolved'],
      ['warning', 'resolved'],
    ]);
  });

  test("an edit of a webhook's own filter or password repeats nothing and hides no end", async () => {
    const url = (password: string) => `${rig.receiver.url.replace('//', `//me:${password}@`)}/a`;
    await play([slack('', { url: url('old') })], [web, [firing]]);
    await play([slack('', { url: url('new'), severity: ['warning'] })], [web, [], [firing.finding]], [web, [resolved]]);
    expect(heard('/a')).toEqual(['critical', 'resolved']);
  });

  test('an absorbed finding ends at once for programs, and with its cause for those who hear nothing of that', async () => {
    const [effect, cause] = [notice('effect', { severity: 'warning' }), notice('cause', { replaces: ['f-effect'] })];
    await play(
      [...levels(), slack('/all'), rig.hook('json', '/json')],
      [web, [effect]],
      [web, [cause], [cause.finding]],
    );
    expect([heard('/warning'), heard('/all')]).toEqual([['warning'], ['warning', 'critical']]);
    expect(rig.bodies('/json').at(-1).notices).toMatchObject([
      { kind: 'firing', finding: { id: 'f-cause' } },
      {
        kind: 'resolved',
        unrepaired: true,
        note: expect.stringContaining('took the place'),
        finding: { id: 'f-effect' },
      },
    ]);
    await play(levels(), [web, [next(cause, 'resolved')]]);
    expect(heard('/warning')).toEqual(['warning', 'resolved']);
  });
});

test('filters by area, namespace and certificate let through only findings that have them', async () => {
  const shop = notice('shop', { area: 'ingress', namespace: 'shop', certificate: 'shop-tls' });
  await raise(rig.store, web, [shop, notice('node', { area: 'nodes' }), notice('bare')]);
  const filters = [
    { area: ['nodes', 'etcd'] },
    { namespace: ['shop'] },
    { certificate: ['api-cert'] },
    { area: ['nodes'], namespace: ['shop'] },
  ];
  await drain(filters.map((filter, index) => rig.hook('json', `/${index}`, filter)));
  const ids = (index: number) => rig.bodies(`/${index}`).flatMap(({ notices }) => notices.map(({ id }) => id));
  expect(filters.map((_, index) => ids(index))).toEqual([['node'], ['shop'], ['node', 'bare'], []]);
});

test('two entries for one webhook give it a notice once, and two tenants of one URL each get it', async () => {
  await raise(rig.store, web, [firing]);
  const tenant = (token: string) => slack('/tenants', { headers: { Authorization: token } });
  await drain([
    slack('/a', { severity: ['critical'] }),
    slack('/a', { labels: { team: 'web' } }),
    tenant('one'),
    tenant('two'),
  ]);
  expect([heard('/a').length, heard('/tenants').length]).toEqual([1, 2]);
});

test("a program's own channel hears the start and the end", async () => {
  const kinds = [];
  const channel = {
    ...{ id: 'mine', name: 'mine', filter: { labels: { team: 'web' } }, batchSize: 5 },
    fits: () => true,
    announce: async () => false,
    async send(messages) {
      kinds.push(...messages.flat().map((entry) => entry.notice.kind));
      return messages.map(() => ({ type: 'sent' }));
    },
  };
  for (const [identity, one] of [
    [web, firing],
    [data, resolved],
  ]) {
    await raise(rig.store, identity, [one]);
    expect(await drainOutbox(rig.store, [channel])).toMatchObject({ sent: 1, errors: [] });
  }
  expect([kinds, (await rig.store.receiverLogs()).logs]).toEqual([['firing', 'resolved'], []]);
});

describe('one fault holds up nobody else', () => {
  const fleet = async (count: number) => {
    for (let index = 0; index < count; index++) await raise(rig.store, cluster(`c${index}`), [notice(`n${index}`)]);
  };

  test('a firewall that forbids one cluster, even within a folded message', async () => {
    await fleet(20);
    rig.receiver.answer = ({ body }) => (/\bc0\b/.test(body) ? 403 : 200);
    const errors = ['webhook 1 (slack): HTTP 403 Forbidden, for c0'];
    expect(await drain([slack('/a')])).toMatchObject({ sent: 19, waiting: 1, errors });
    const health = () => deliveryHealth(rig.store, channelsFor({ webhooks: [slack('/a')] }), { now: T0 + MINUTE });
    expect(await health()).toMatchObject({ waiting: 1, oldestAge: MINUTE, parked: 0, failures: 1 });
    rig.receiver.answer = () => 200;
    await drain([slack('/a')]);
    expect(await health()).toMatchObject({ waiting: 0, oldestAge: 0, failures: 0 });
  });

  test('more forbidden clusters than one drain tries', async () => {
    for (let index = 0; index < 30; index++) {
      await raise(rig.store, cluster(`bad${index}`, { labels: { index: `${index}` } }), [notice(`n${index}`)]);
    }
    await raise(rig.store, cluster('good'), [notice('good')]);
    rig.receiver.answer = ({ body }) => (body.includes('good') ? 200 : 403);
    expect([(await drain([slack('/a')])).sent, rig.receiver.requests.length]).toEqual([0, 25]);
    expect((await drain([slack('/a')])).sent).toBe(1);
  });

  test('a receiver that is slow to answer for one cluster', async () => {
    await fleet(3);
    const othersArrived = until('the others arrive', () => rig.receiver.taken.length >= 2);
    rig.receiver.answer = ({ body }) => (/\bc0\b/.test(body) ? othersArrived.then(() => 200) : 200);
    expect(await drain([slack('/a')])).toMatchObject({ sent: 3, errors: [] });
    expect(rig.receiver.requests).toHaveLength(3);
  });

  test("another configuration's webhook that hangs", async () => {
    await fleet(2);
    rig.receiver.answer = ({ path }) => (path === '/hangs' ? new Promise(() => undefined) : 200);
    const stop = new AbortController();
    const other = drain([slack('/hangs')], { owns: ({ key }) => key === 'c0', signal: stop.signal });
    await until('it hangs', () => rig.receiver.requests.length === 1);
    expect(await drain([slack('/a')], { owns: ({ key }) => key === 'c1', patience: 0 })).toMatchObject({ sent: 1 });
    stop.abort();
    await other;
  });

  test('and a copy that runs meanwhile undoes none of its progress', async () => {
    await fleet(1);
    let release: (status: number) => void;
    const held = new Promise<number>((resolve) => {
      release = resolve;
    });
    rig.receiver.answer = ({ path }) => (path === '/slow' ? held : 503);
    const first = drain([slack('/slow')]);
    await until('it waits', () => rig.receiver.requests.length === 1);
    await drain([slack('/down')]);
    release(200);
    await first;
    expect(await listUndelivered(rig.store)).toMatchObject([{ cause: 'HTTP 503 Service Unavailable' }]);
  });
});

test.each([
  ['is parked too, both are sent again in order', 'FIRING|RESOLVED', ['critical', 'resolved'], 0],
  ['was delivered, the firing notice stays parked', 'FIRING', ['resolved'], 1],
])("when a parked finding's end %s", async (_, refused, expected, left) => {
  rig.receiver.answer = ({ body }) =>
    refused.includes(body.includes('[resolved]') ? 'RESOLVED' : 'FIRING') ? 422 : 200;
  for (const one of [firing, resolved]) await raise(rig.store, web, [one]);
  await drain([slack('/a')]);
  rig.receiver.answer = () => 200;
  await requeueParked(rig.store, { hasCluster: () => true, hasChannel: () => true }, T0);
  await drain([slack('/a')]);
  expect([heard('/a'), (await rig.store.parked()).length]).toEqual([expected, left]);
});

describe('a parked notice that is sent again leaves PagerDuty as it should be', () => {
  const cause = notice('cause', { replaces: ['f-n1'] });

  test.each([
    ['a symptom whose cause was announced', {}, [[firing], [cause]], 0, ['trigger f-cause', 'resolve f-n1']],
    [
      'a symptom whose cause is filtered out',
      { severity: ['critical'] },
      [[firing], [next(cause, 'firing', { severity: 'warning' })]],
      0,
      ['trigger f-n1'],
    ],
    ['the end of a finding that stays ended', {}, [[firing], [resolved]], 1, ['trigger f-n1', 'resolve f-n1']],
  ])('%s', async (_, filter, checks, refused, expected) => {
    const webhooks = [rig.hook('pagerduty', '/pd', { routingKey: 'k'.repeat(32), ...filter })];
    for (const [index, notices] of checks.entries()) {
      rig.receiver.answer = () => (index === refused ? 400 : 200);
      const open = notices.flatMap(({ kind, finding }) => (kind === 'resolved' ? [] : finding));
      await raise(rig.store, web, notices, open);
      await drain(webhooks);
    }
    rig.receiver.answer = () => 200;
    await requeueParked(rig.store, { hasCluster: () => true, hasChannel: () => true }, T0);
    await drain(webhooks);
    expect(rig.bodies('/pd').map((event) => `${event.event_action} ${event.dedup_key}`)).toEqual(expected);
  });
});

test('a parked end stays parked while its finding fires again', async () => {
  rig.receiver.answer = ({ body }) => (body.includes('[resolved]') ? 422 : 200);
  for (const one of [firing, resolved, next(firing, 'firing')]) await raise(rig.store, web, [one]);
  await drain([slack('/a')]);
  rig.receiver.answer = () => 200;
  await requeueParked(rig.store, { hasCluster: () => true, hasChannel: () => true }, T0);
  await drain([slack('/a')]);
  expect([heard('/a'), (await rig.store.parked()).length]).toEqual([['critical', 'critical'], 1]);
});
