/** Pods that cannot be reached, or not in time. The pods are TLS servers, and their own counts say who was asked. */
import { connect, createServer } from 'node:net';
import { networkInterfaces } from 'node:os';
import { afterEach, describe, expect, test } from '@jest/globals';
import { newHome } from '../cli/run.ts';
import { DAY, fromNow, HOUR, issue, MINUTE } from '../lab/pki.ts';
import { listen, reservePort } from '../lab/ports.ts';
import { type Serving, startTlsServer } from '../lab/workloads/tls-server.ts';
import { ca } from '../shared/probe/made-up.ts';
import { sceneIn } from './by-command.ts';
import { clusterWith, type MadeUpPod, timeForOneRound } from './made-up-pods.ts';

const names = ['web.shop.svc'];
const current = await issue(ca, { names, notBefore: fromNow(-DAY) });
const older = await issue(ca, { names, notBefore: fromNow(-2 * DAY) });
const expired = await issue(ca, { names, notBefore: fromNow(-90 * DAY), notAfter: fromNow(-DAY) });

const scene = sceneIn(() => undefined);
afterEach(scene.clear);

const server = (serving: Serving) => scene.started(startTlsServer(serving));
const portServing = async (certificate) => (await server({ certificate })).port;

async function closedPort() {
  const { port, close } = await reservePort();
  scene.atEnd(close);
  return port;
}

const pods = (count: number, prefix: string, port: number, more = {}): MadeUpPod[] =>
  Array.from({ length: count }, (_, index) => ({ namespace: 'shop', name: `${prefix}-${index}`, port, ...more }));

function byCommand(cluster, settings = {}) {
  const home = newHome();
  scene.atEnd(home.remove);
  return scene.rotawatch({ ...cluster.settings, ...settings }, home.write('kubeconfig', cluster.kubeconfig));
}

const subjects = (blindspots) => blindspots.map(({ subject }) => subject);
const podsIn = (blindspots) => subjects(blindspots).filter((subject) => subject.includes('in the pod'));

const hasIpv6 = Object.values(networkInterfaces())
  .flat()
  .some(({ address }) => address === '::1');
(hasIpv6 ? test : test.skip)(
  'pods that have only an IPv6 address are dialled and judged',
  async () => {
    const host = '::1';
    const portOf = async (certificate) => (await scene.started(startTlsServer({ certificate }, { host }))).port;
    const [good, stale] = [await portOf(current), await portOf(older)];
    const cluster = await clusterWith([...pods(1, 'good', good, { host }), ...pods(1, 'stale', stale, { host })]);
    const { check } = await byCommand(cluster);
    expect((await check()).firing).toEqual(['shop replicas-disagree']);
    cluster.pods = pods(2, 'next', good, { host });
    expect(await check()).toMatchObject({ status: 'compliant', endings: { shop: 'repaired' } });
  },
  60_000,
);

describe('faulty pods are replaced', () => {
  test('by pods that cannot be reached: they are unknown, and only their answer resolves the finding', async () => {
    const [good, stale, closed] = [await portServing(current), await portServing(older), await closedPort()];
    const cluster = await clusterWith([...pods(1, 'good', good), ...pods(2, 'stale', stale)]);
    const { check } = await byCommand(cluster);
    expect((await check()).firing).toEqual(['shop replicas-disagree']);

    for (const generation of ['second', 'third']) {
      cluster.pods = pods(3, generation, closed);
      const result = await check();
      expect([result.firing, result.endings]).toEqual([['shop replicas-disagree'], {}]);
      expect(podsIn(result.unknown)).toHaveLength(3);
    }

    cluster.pods = pods(3, 'fourth', good);
    expect(await check()).toMatchObject({ status: 'compliant', endings: { shop: 'repaired' } });
  }, 60_000);

  test.each([
    ['a stale one', older, 'replicas-disagree', {}],
    ['an expired one', expired, 'certificate-expired', {}],
    ['a stale one, by a pod that may not listen yet', older, 'replicas-disagree', { justStarted: true }],
  ])('%s among good ones: the finding stays until its replacement answers', async (_, certificate, rule, more) => {
    const good = pods(2, 'good', await portServing(current));
    const cluster = await clusterWith([...good, ...pods(1, 'bad', await portServing(certificate))]);
    await cluster.check();
    await cluster.check(11 * MINUTE);
    expect(cluster.sent).toEqual([`firing ${rule}`]);

    cluster.pods = [...good, ...pods(1, 'new', await closedPort(), more)];
    for (let checks = 0; checks < 2; checks++) expect((await cluster.check(5 * MINUTE)).status).toBe('violation');
    expect(cluster.sent).toEqual([`firing ${rule}`]);

    cluster.pods = [...good, ...pods(1, 'new', good[0].port, { ...more, ready: false })];
    for (let checks = 0; checks < 2; checks++) expect((await cluster.check(5 * MINUTE)).status).toBe('violation');

    cluster.pods = [...good, ...pods(1, 'new', good[0].port, more)];
    expect((await cluster.check(5 * MINUTE)).status).toBe('compliant');
    expect(cluster.sent).toEqual([`firing ${rule}`, `resolved ${rule}`]);
  });
});

describe('a workload whose pods cannot be reached', () => {
  test('is unknown if it was ever seen, and alerts although its pods have new names in each check', async () => {
    const closed = await closedPort();
    const cluster = await clusterWith(pods(2, 'first', await portServing(current)));
    await cluster.check();
    cluster.pods = [];
    await cluster.check(5 * MINUTE);
    await cluster.check(2 * DAY);
    for (let generation = 0; generation < 5; generation++) {
      cluster.pods = pods(2, `generation-${generation}`, closed);
      expect((await cluster.check(5 * MINUTE)).status).toBe('unknown');
    }
    expect(cluster.sent).toEqual(['firing not-observable']);
    expect((await cluster.check(30 * DAY)).status).toBe('unknown');
  });

  test('is only not covered if it never was', async () => {
    const other = pods(1, 'other', await portServing(current), { app: 'other' });
    const cluster = await clusterWith([...other, ...pods(2, 'first', await closedPort())]);
    await cluster.check();
    const { status, notCovered } = await cluster.check(HOUR);
    expect([status, podsIn(notCovered).length, cluster.sent]).toEqual(['compliant', 2, []]);
  });
});

describe('a node vanishes while it is still called ready', () => {
  const onSpot = { node: 'spot' };

  test('its pods are pending and listed, and nobody is told', async () => {
    const [good, lost] = [await portServing(current), await server({ certificate: current })];
    const staying = pods(2, 'web', good);
    const alone = pods(1, 'alone', lost.port, { ...onSpot, app: 'single' });
    const cluster = await clusterWith([...staying, ...pods(1, 'lost', lost.port, onSpot), ...alone]);
    const { check } = await byCommand(cluster);
    await check();

    await lost.stop();
    const during = await check();
    expect(during).toMatchObject({ status: 'pending', unknown: [], told: [] });
    expect(podsIn(during.notCovered)).toHaveLength(2);

    cluster.pods = [...staying, ...pods(1, 'moved', good, { app: 'single' })];
    expect(await check()).toMatchObject({ status: 'compliant', told: [] });
  }, 60_000);

  test.each([
    ['a pod that stays out of reach', {}, onSpot, ['pending', 'pending', 'unknown', 'unknown']],
    ['a pod beside one that answers on its node', {}, { node: 'node-of-web-0' }, Array(4).fill('unknown')],
    ['any pod under strict', { strict: true }, onSpot, Array(4).fill('unknown')],
  ])('%s becomes unknown, and alerts after 15 minutes', async (_, policy, place, statuses) => {
    const [good, lost] = [await portServing(current), await server({ certificate: current })];
    const cluster = await clusterWith([...pods(2, 'web', good), ...pods(1, 'lost', lost.port, place)]);
    Object.assign(cluster.spec.policy, policy);
    await cluster.check();
    await lost.stop();
    for (const status of statuses) {
      expect(cluster.sent).toEqual([]);
      expect((await cluster.check(5 * MINUTE)).status).toBe(status);
    }
    expect(cluster.sent).toEqual(['firing not-observable']);
  });
});

describe('a namespace whose network policy drops every connection', () => {
  const denied = { namespace: 'denied' };
  const servedIn = ({ certificates }, namespace: string) =>
    certificates.filter((each) => each.namespace === namespace).flatMap(({ served }) => served).length;
  /** A silent pod takes a quarter of it, so there is time for fewer than 100 of one namespace. */
  const timeout = 8000;

  test('with 600 pods costs one round of timeouts, and leaves the cluster compliant', async () => {
    const [good, silent] = [await portServing(current), await server({ silent: true })];
    const admitted = pods(2, 'zadmitted', good, { ...denied, app: 'zadmitted' });
    const cluster = await clusterWith([...pods(600, 'web', silent.port, denied), ...admitted, ...pods(3, 'web', good)]);
    const { check } = await byCommand(cluster, {
      timeout: '12s',
      rules: { 'not-observable': { after: '0s', checks: 1 } },
    });
    for (let checks = 0; checks < 2; checks++) {
      const result = await check();
      expect(result).toMatchObject({ status: 'compliant', unknown: [], told: [] });
      expect([servedIn(result, 'shop'), servedIn(result, 'denied'), podsIn(result.notCovered).length]).toEqual([
        3, 2, 600,
      ]);
    }
    expect(silent.connections).toBeLessThan(2 * 24);
  }, 60_000);

  test('with many workloads has the next ones tried in each check, and five of them hold up no other', async () => {
    const [good, silent] = [await portServing(current), await server({ silent: true })];
    const many = (namespace: string, count: number) =>
      pods(count, 'web', silent.port, { namespace }).map((pod) => ({ ...pod, app: pod.name }));
    const admitted = pods(1, 'zadmitted', good, { ...denied, app: 'zadmitted' });
    const others = [1, 2, 3, 4].flatMap((index) => many(`denied-${index}`, 24));
    const cluster = await clusterWith([...many('denied', 60), ...admitted, ...others, ...pods(3, 'web', good)]);
    cluster.spec.timeout = timeout;
    const results = [await cluster.check(), await cluster.check(5 * MINUTE)];
    for (const result of results) expect([result.status, servedIn(result, 'shop')]).toEqual(['compliant', 3]);
    expect(results.map((result) => servedIn(result, 'denied'))).toEqual([0, 1]);
  }, 60_000);

  test('is unknown by itself, and alerts, if its pods answered before', async () => {
    const [good, lost] = [await portServing(current), await server({ certificate: current })];
    const cluster = await clusterWith([...pods(2, 'first', lost.port, denied), ...pods(3, 'web', good)]);
    // Two rounds of timeouts fit in this on a busy machine too, and the 25 rounds of all the pods do not.
    cluster.spec.timeout = 40_000;
    cluster.spec.policy.rules = { 'not-observable': { after: 0, checks: 1 } };
    await cluster.check();
    lost.serving.silent = true;
    cluster.pods = [...pods(600, 'second', lost.port, denied), ...pods(3, 'web', good)];
    const result = await cluster.check(HOUR);
    expect([result.status, podsIn(result.unknown).length, result.unknown.length]).toEqual(['unknown', 600, 600]);
    expect(result.findings).toMatchObject([{ rule: 'not-observable', state: 'firing', namespace: 'denied' }]);
    expect(servedIn(result, 'shop')).toBe(3);
  }, 60_000);
});

describe('an area that needs three times its timeout', () => {
  async function slowCluster() {
    const time = timeForOneRound();
    const servers = await Promise.all(Array.from({ length: 72 }, () => server(time.limit({ certificate: current }))));
    const cluster = await clusterWith(
      servers.map(({ port }, index) => ({ namespace: 'shop', name: `web-${100 + index}`, port })),
    );
    const timesAsked = () => new Set(servers.map(({ handshakes }) => handshakes.length));
    return { time, servers, cluster, timesAsked };
  }

  test.each([
    ['30 minutes', 30 * MINUTE, 30 * MINUTE],
    ['two hours', 2 * HOUR, 2 * HOUR],
    ['an hour, though set to 5 minutes', 5 * MINUTE, HOUR],
  ])(
    "is asked evenly at an interval of %s, and its last pod's finding fires and resolves",
    async (_, interval, apart) => {
      const { time, servers, cluster, timesAsked } = await slowCluster();
      cluster.spec.policy.interval = interval;
      cluster.spec.policy.rules = { 'not-observable': { enabled: false } };
      const threeChecks = async () => {
        for (let checks = 0; checks < 3; checks++) {
          const ended = new AbortController();
          time.begin(() => ended.abort());
          const { unknown } = await cluster.check(apart, { signal: ended.signal });
          expect(unknown).toMatchObject([{ cause: expect.stringContaining('only 24 of its 72') }]);
        }
      };

      servers[71].serving.certificate = expired;
      await threeChecks();
      expect([timesAsked(), cluster.sent]).toEqual([new Set([1]), ['firing certificate-expired']]);
      servers[71].serving.certificate = current;
      await threeChecks();
      expect(timesAsked()).toEqual(new Set([2]));
      expect(cluster.sent.filter((each) => !each.startsWith('reminder'))).toEqual([
        'firing certificate-expired',
        'resolved certificate-expired',
      ]);
    },
    60_000,
  );

  test.each([5 * MINUTE, 30 * MINUTE])(
    'changes nothing that is stored once there is time, at an interval of %d ms',
    async (interval) => {
      const { time, cluster } = await slowCluster();
      cluster.spec.policy.interval = interval;
      const ended = new AbortController();
      time.begin(() => ended.abort());
      await cluster.check(0, { signal: ended.signal });
      time.begin();
      for (let checks = 0; checks < 2; checks++) await cluster.check(interval);
      // The clock of the test runs away from the cluster's, which a check would note.
      const stored = () => JSON.stringify(cluster.stored().state, (key, value) => (key === 'clockOffset' ? 0 : value));
      const before = stored();
      for (const after of [interval, HOUR - interval]) expect((await cluster.check(after)).status).toBe('compliant');
      expect(stored()).toBe(before);
    },
  );
});

test('slow pods that one timeout is too short for are all asked, at an interval of 30 minutes', async () => {
  const good = await portServing(current);
  const answered = new Set<number>();
  // 24 at a time, so that 6 seconds are enough for fewer than 192.
  const slowPod = async (_: unknown, index: number): Promise<MadeUpPod> => {
    const relay = createServer((socket) => {
      const pass = () => {
        const onward = connect(good, '127.0.0.1').on('error', () => {});
        socket
          .pipe(onward)
          .pipe(socket)
          .on('close', () => onward.destroy());
      };
      const timer = setTimeout(() => answered.add(index) && pass(), 750);
      socket.on('error', () => {}).on('close', () => clearTimeout(timer));
    });
    const { port, close } = await listen(relay, 0);
    scene.atEnd(close);
    return { namespace: 'shop', name: `web-${100 + index}`, port };
  };
  const cluster = await clusterWith(await Promise.all(Array.from({ length: 200 }, slowPod)));
  const { check } = await byCommand(cluster, { timeout: '6s', interval: '30m' });
  expect((await check()).unknown).toContainEqual(expect.objectContaining({ subject: 'the area workloads' }));
  for (let checks = 0; checks < 4 && answered.size < 200; checks++) await check();
  expect(answered.size).toBe(200);
}, 90_000);
