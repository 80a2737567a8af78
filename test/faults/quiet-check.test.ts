import { describe, expect, test } from '@jest/globals';
import { accessOpener } from '../../shared/access/open.ts';
import { checkCluster } from '../../shared/check.ts';
import { MINUTE } from '../../shared/model/time.ts';
import * as faults from '../lab/faults/faults.ts';
import { passBytes, startProxy } from '../lab/faults/proxy.ts';
import { createCa, issue } from '../lab/pki.ts';
import { until } from '../lab/wait.ts';
import { kept } from './checker.ts';
import { endpointAt, secretWith, serving, tinyCluster, USERS } from './tiny-cluster.ts';

const [FULL, SLIS] = ['/metrics', '/metrics/slis'];
const METRICS = 'process_start_time_seconds 1.7e9\n';
const openAccess = accessOpener({ allowLocal: true });
/** Ahead of the real clock, and just after the start of every period that a check counts. */
const START = Math.ceil(Date.now() / (1800 * MINUTE)) * 1800 * MINUTE + 1000;

let now = START;

/** Checks that follow each other by five minutes, of a cluster whose clock keeps step. */
function checksOf(cluster, spec) {
  now = START - 5 * MINUTE;
  cluster.inject({
    request(request, response, healthy) {
      response.setHeader('date', new Date(now).toUTCString());
      return request.url === FULL ? response.end(METRICS) : healthy(request, response);
    },
  });
  let stored: { head: object; state: object };
  let wroteState = false;
  const commit = async ({ head, state }) => {
    wroteState = state !== undefined;
    stored = { head, state: state ?? stored.state };
    return 'committed';
  };
  const store = { load: async () => stored, silences: async () => [], commit };
  return async (options = {}) => {
    now += 5 * MINUTE;
    const { result } = await checkCluster(spec, { store, openAccess, clock: () => now, ...options });
    return { ...result, wroteState };
  };
}

async function apiserver(endpoint = {}) {
  const secret = secretWith({ 'tls.crt': serving.cert });
  const cluster = await tinyCluster({ objects: { '/secrets/serving': secret } });
  const replica = await tinyCluster();
  const serves = { startedAt: 1.7e9, [FULL]: 200, [SLIS]: 200 };
  replica.inject({
    request: ({ url }, response) =>
      response.writeHead(serves[url]).end(`process_start_time_seconds ${serves.startedAt}\n`),
  });
  const next = checksOf(
    cluster,
    cluster.spec({}, { ...endpointAt([replica.address], endpoint), policy: { grace: { reload: 0 } } }),
  );
  const check = async (options = {}) => ({
    ...(await next(options)),
    paths: replica.heard.splice(0).map(({ path }) => path),
  });
  const checks = async (count: number) => {
    const all = [];
    while (all.length < count) all.push(await check());
    return all;
  };
  return { check, checks, serves, secret };
}

describe("an apiserver's whole metrics", () => {
  test('are read by the first check and every 25 minutes, and no quiet check writes its state', async () => {
    const { check, checks } = await apiserver();
    expect((await check()).paths).toEqual([FULL, SLIS]);
    const quiet = await checks(10);
    const period = [SLIS, SLIS, SLIS, SLIS, FULL];
    expect(quiet.flatMap(({ paths }) => paths)).toEqual([...period, ...period]);
    for (const each of quiet) expect(each).toMatchObject({ wroteState: false, replicas: [{ metrics: true }] });
    expect((await check({ full: true })).paths).toEqual([FULL]);
  });

  test.each([403, 404, 500])('are read in every check where the short ones answer %i', async (status) => {
    const { check, checks, serves } = await apiserver();
    serves[SLIS] = status;
    const first = await check();
    expect(first).toMatchObject({ status: 'compliant', unknown: [], paths: [FULL, SLIS] });
    for (const each of await checks(2))
      expect(each).toMatchObject({ wroteState: false, paths: [FULL], unknown: [], notCovered: first.notCovered });
    serves[SLIS] = 200;
    now += 360 * MINUTE;
    expect((await checks(2)).map(({ paths }) => paths)).toEqual([[FULL, SLIS], [SLIS]]);
  });

  test('stand in at once when the short ones are taken away', async () => {
    const { check, serves } = await apiserver();
    await check();
    serves[SLIS] = 403;
    expect(await check()).toMatchObject({ paths: [SLIS, FULL], unknown: [], replicas: [{ metrics: true }] });
    expect((await check()).paths).toEqual([FULL]);
  });

  test('fire when they are broken, and stay open while only the short ones answer', async () => {
    const { check, checks, serves } = await apiserver();
    await check();
    serves[FULL] = 500;
    const broken = (await checks(9)).slice(4);
    for (const { findings, paths } of broken) {
      expect(findings).toMatchObject([{ rule: 'metrics-unavailable', state: 'firing' }]);
      expect(paths).not.toContain(SLIS);
    }
    serves[FULL] = 200;
    expect((await checks(3)).at(-1)).toMatchObject({ findings: [], paths: [SLIS] });
  });

  test('are read after a restart', async () => {
    const { check, serves } = await apiserver();
    await check();
    serves.startedAt = now / 1000 + 60;
    expect((await check()).paths).toEqual([SLIS, FULL]);
  });

  test('are read in the check that sees a rotation', async () => {
    const { check, secret } = await apiserver({ secret: { namespace: 'n', name: 'serving', key: 'tls.crt' } });
    await check();
    expect((await check()).paths).toEqual([SLIS]);
    Object.assign(secret, secretWith({ 'tls.crt': (await issue(await createCa(), { names: ['localhost'] })).cert }));
    expect((await check()).paths.slice(0, 2)).toEqual([SLIS, FULL]);
  });
});

describe.each(['TLSv1.2', 'TLSv1.3'] as const)('a client certificate over %s', (maxVersion) => {
  const component = 'kube-scheduler';

  test('costs no more handshakes than a token after the first check, and one that only looks sends none', async () => {
    const handshakesWith = async (user) => {
      const [cluster, replica] = [
        await tinyCluster({ tls: { maxVersion } }),
        await tinyCluster({ tls: { maxVersion } }),
      ];
      replica.inject(faults.body(METRICS));
      const endpoints = [
        { name: 'scraped', component, addresses: [replica.address] },
        { name: 'looked at', component: 'front', serverName: 'localhost', addresses: [replica.address] },
      ];
      const check = checksOf(cluster, cluster.spec({}, { endpoints }, user));
      await check();
      for (const { handshakes } of [cluster, replica]) handshakes.length = 0;
      expect(await check()).toMatchObject({ status: 'compliant', unknown: [], wroteState: false });
      return { server: cluster.handshakes, replica: replica.handshakes };
    };
    const [token, certificate] = [await handshakesWith(USERS.token), await handshakesWith(USERS.certificate)];
    expect(certificate.server).toHaveLength(token.server.length);
    expect(certificate.replica).toHaveLength(token.replica.length);
    for (const handshakes of Object.values(certificate))
      expect(handshakes.flatMap(({ client }) => client ?? [])).toEqual(['watcher']);
  });

  test.each(['server', 'replica'])('does not reach a %s that passed before and no longer does', async (which) => {
    const { cert, key } = await issue(await createCa(), { names: ['127.0.0.1'] });
    const [good, bad] = [
      await tinyCluster({ tls: { maxVersion } }),
      await tinyCluster({ tls: { maxVersion, cert, key } }),
    ];
    let behind = good;
    let connections = 0;
    const front = kept(await startProxy({}));
    front.inject({ connection: (socket) => ++connections && passBytes(socket, behind.port) });
    const check = checksOf(
      good,
      which === 'server'
        ? good.spec({ server: `https://${front.address}` }, {}, USERS.certificate)
        : good.spec({}, endpointAt([front.address], { component }), USERS.certificate),
    );
    await check();
    expect((await check()).unknown).toEqual([]);

    behind = bad;
    expect(JSON.stringify(await check())).toMatch(/no credential/);
    expect(bad.heard).toEqual([]);
    expect(bad.handshakes.flatMap(({ client }) => client ?? [])).toEqual([]);

    // A server logs a handshake that is dropped half way, so that is not repeated.
    connections = bad.handshakes.length = 0;
    await check();
    await until('every handshake has finished', () => bad.handshakes.length === connections);
  });
});
