import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { connect, createServer, type Socket } from 'node:net';
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { WebSocketServer } from 'ws';
import { portForwardRoute } from '../../shared/kube/port-forward.ts';
import { LIMITS } from '../../shared/model/limits.ts';
import { startDeadline } from '../../shared/net/deadline.ts';
import { handshake } from '../../shared/net/handshake.ts';
import { withPreamble } from '../../shared/net/preamble.ts';
import { createCa, DAY, issue, MINUTE, withChain } from '../lab/pki.ts';
import { LOOPBACK, listen } from '../lab/ports.ts';
import { until } from '../lab/wait.ts';
import { MYSQL_COUNTED_HOST, startMysql } from '../lab/workloads/databases.ts';
import { servedAfterStartTls } from '../lab/workloads/real-server.ts';
import { madeUp } from '../shared/probe/made-up.ts';

const MAX_CONNECT_ERRORS = 3;
const ca = await createCa();
const names = ['db.example.test'];
const certificate = await issue(ca, { names, keyType: 'rsa' });
let mysql: Awaited<ReturnType<typeof startMysql>>;

/** Through this relay MySQL sees a host that it counts. `beforeGreeting` can hold a connection back. */
let beforeGreeting = async () => {};
const open = new Set<Socket>();
const relay = await listen(
  createServer({ allowHalfOpen: true, noDelay: true }, async (near) => {
    const far = connect({ host: LOOPBACK, port: mysql.port, localAddress: MYSQL_COUNTED_HOST, noDelay: true });
    open.add(far.on('close', () => open.delete(far)).on('error', () => near.destroy()));
    near.on('close', () => far.resume().end()).pipe(far);
    await beforeGreeting();
    far.pipe(near);
  }),
);

beforeAll(async () => {
  mysql = await startMysql(certificate);
  await mysql.sql(`SET GLOBAL max_connect_errors = ${MAX_CONNECT_ERRORS}`);
}, 5 * MINUTE);
afterAll(() => Promise.all([relay.close(), mysql?.stop()]));
beforeEach(() => {
  beforeGreeting = async () => {};
  return serve(certificate);
});
afterEach(() => mysql.sql('TRUNCATE performance_schema.host_cache'));

function serve(served, settings = {}) {
  mysql.install(served);
  const all = { tls_version: 'TLSv1.2,TLSv1.3', tls_ciphersuites: 'TLS_AES_128_GCM_SHA256', ...settings };
  const assignments = Object.entries(all).map(([name, value]) => `GLOBAL ${name} = '${value}'`);
  return mysql.sql(`SET ${assignments}; ALTER INSTANCE RELOAD TLS NO ROLLBACK ON ERROR`);
}

async function watching(settings = {}) {
  const cluster = await madeUp('v1.31.4');
  const addresses = [`${LOOPBACK}:${relay.port}`];
  const endpoints = [{ name: 'db', component: 'mysql', addresses, starttls: 'mysql', ...settings }];
  Object.assign(cluster.spec, { profile: 'none', cover: [], endpoints });
  return cluster;
}

async function checkRepeatedly(cluster, times = MAX_CONNECT_ERRORS + 1) {
  for (let count = 1; count < times; count++) await cluster.check(MINUTE);
  return cluster.check(MINUTE);
}

async function hostCache(columns: string) {
  await until('MySQL has closed each connection', () => open.size === 0);
  return mysql.sql(`SELECT ${columns} FROM performance_schema.host_cache WHERE ip = '${MYSQL_COUNTED_HOST}'`);
}

async function expectNothingCounted() {
  expect(await hostCache('host_validated, sum_connect_errors, count_handshake_errors')).toBe('YES\t0\t0');
  expect(await mysql.sql('SELECT 1', MYSQL_COUNTED_HOST)).toBe('1');
}

test('bare handshakes get a host blocked, and a check then says so', async () => {
  for (let count = 0; count < MAX_CONNECT_ERRORS; count++) await servedAfterStartTls('mysql', relay.port);
  expect(await hostCache('sum_connect_errors')).toBe(`${MAX_CONNECT_ERRORS}`);
  await expect(mysql.sql('SELECT 1', MYSQL_COUNTED_HOST)).rejects.toThrow('is blocked');
  const { unknown } = await (await watching()).check();
  expect(unknown).toMatchObject([{ cause: expect.stringContaining('error 1129') }]);
});

test('without starttls, MySQL is said not to speak TLS', async () => {
  const { unknown } = await (await watching({ starttls: undefined })).check();
  expect(unknown).toMatchObject([{ cause: expect.stringContaining('did not speak TLS') }]);
});

// MySQL treats an unknown user as if it had one of three plugins, at random, so many checks meet each.
test.each([
  ['TLS 1.3', { tls_version: 'TLSv1.3' }],
  ['TLS 1.2', { tls_version: 'TLSv1.2' }],
  [
    'a cipher that Node does not offer by default',
    { tls_version: 'TLSv1.3', tls_ciphersuites: 'TLS_AES_128_CCM_SHA256' },
  ],
])('with %s, checks read the certificate and count no error', async (_, settings) => {
  await serve(certificate, settings);
  const { status, certificates } = await checkRepeatedly(await watching(), 15);
  expect([status, certificates[0].served[0].sha256]).toEqual(['compliant', certificate.sha256]);
  expect(certificates[0].served[0].negotiated).toMatchObject([
    { protocol: settings.tls_version, cipher: settings.tls_ciphersuites ?? expect.stringMatching(/^TLS_/) },
  ]);
  await expectNothingCounted();
});

test('an expired certificate from another CA is found, and counts no error', async () => {
  const dates = { notBefore: new Date(Date.now() - 2 * DAY), notAfter: new Date(Date.now() - DAY) };
  await serve(await issue(await createCa(), { names, ...dates }));
  const { findings } = await checkRepeatedly(await watching({ ca: [ca.cert] }));
  expect(findings.map(({ rule }) => rule)).toContain('certificate-expired');
  await expectNothingCounted();
});

test('a chain that rotawatch refuses to read counts no error', async () => {
  await serve(withChain(certificate, ...Array(LIMITS.chainLength).fill(ca)));
  const { unknown } = await checkRepeatedly(await watching());
  expect(unknown).toMatchObject([{ cause: expect.stringContaining('longer than the limit') }]);
  await expectNothingCounted();
});

test('a server with TLS off counts no error', async () => {
  await serve(certificate, { tls_version: '' });
  const { unknown } = await checkRepeatedly(await watching(), 15);
  expect(unknown).toMatchObject([{ cause: expect.stringContaining('MySQL has TLS turned off') }]);
  await expectNothingCounted();
});

test('a check that is stopped before the greeting counts no error', async () => {
  const [stop, checked] = [new AbortController(), new EventTarget()];
  beforeGreeting = async () => {
    await mysql.sql('SELECT 1');
    stop.abort();
    await once(checked, 'done');
  };
  await Promise.allSettled([(await watching()).check(0, { signal: stop.signal })]);
  expect(open.size).toBe(1);
  checked.dispatchEvent(new Event('done'));
  await expectNothingCounted();
});

test('handshakes by port-forward, several at once, count no error', async () => {
  const kubelet = createHttpServer();
  new WebSocketServer({ server: kubelet }).on('connection', (web) => {
    const pod = connect(relay.port, LOOPBACK).on('error', () => web.close());
    for (const channel of [0, 1]) web.send(Buffer.of(channel, 3306 & 255, 3306 >> 8));
    pod.on('data', (bytes) => web.send(Buffer.concat([Buffer.of(0), bytes]))).on('close', () => web.close());
    web.on('message', (frame: Buffer) => pod.write(frame.subarray(1))).on('close', () => pod.end());
  });
  const { port, close } = await listen(kubelet);
  const connection = async (path) => ({ socket: connect(port, LOOPBACK), request: { authority: LOOPBACK, path } });
  const forward = portForwardRoute({ connection }, { namespace: 'shop', name: 'db-0' }, 3306);
  const route = withPreamble(forward, { starttls: 'mysql' });
  const deadline = startDeadline({ timeout: MINUTE, remaining: MINUTE, clock: Date.now });
  try {
    const peers = await Promise.all(Array.from({ length: 8 }, () => handshake(deadline, route, { name: names[0] })));
    expect(peers.map(({ answer }) => answer.chain[0].sha256)).toEqual(Array(8).fill(certificate.sha256));
    await expectNothingCounted();
  } finally {
    deadline.end();
    await close();
  }
});

test('no name fails twice, so that none is delayed or locked, and no password is sent', async () => {
  await mysql.sql(`INSTALL COMPONENT 'file://component_connection_control'; SET GLOBAL log_error_verbosity = 3`);
  await checkRepeatedly(await watching(), 15);
  await expectNothingCounted();
  const failures = await mysql.sql('SELECT * FROM performance_schema.connection_control_failed_login_attempts');
  const delays = await mysql.sql(`SHOW GLOBAL STATUS LIKE '%connection_control_delay_generated'`);
  await mysql.sql(`UNINSTALL COMPONENT 'file://component_connection_control'`);
  expect(failures.split('\n')).toEqual(Array(15).fill(expect.stringMatching(/^'rotawatch-\w+'@.*\t1$/)));
  expect(delays).toMatch(/\t0$/);
  expect(new Set(mysql.log().match(/using password: \w+/g))).toEqual(new Set(['using password: NO']));
});

test('a server that lets anyone in is left in good order', async () => {
  const aborted = () => mysql.sql(`SHOW GLOBAL STATUS LIKE 'Aborted_%'`);
  await mysql.sql(`CREATE USER ''@'%'`);
  const before = await aborted();
  await checkRepeatedly(await watching());
  await expectNothingCounted();
  const after = await aborted();
  await mysql.sql(`DROP USER ''@'%'`);
  expect(after).toBe(before);
});
