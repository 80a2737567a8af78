import { execFileSync } from 'node:child_process';
import { generateKeyPairSync, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { passBytes, startProxy } from '../lab/faults/proxy.ts';
import { startTunnel } from '../lab/faults/tunnels.ts';
import { base64 } from '../lab/kubeconfig.ts';
import { type Certificate, chain, createCa, DAY, fromNow, issue } from '../lab/pki.ts';
import { program } from '../lab/programs.ts';
import { causes, folder, kept, type Seen, startChecker } from './checker.ts';
import { marked } from './marks.ts';
import { ca, endpointAt, secretWith, serving, tinyCluster, token, USERS } from './tiny-cluster.ts';

const { check } = startChecker();
const names = ['127.0.0.1'];
const tlsOf = (certificate: Certificate) => ({ cert: chain(certificate), key: certificate.key });
const expectCompliant = (seen: Seen) => expect([seen.status, ...causes(seen.unknown)]).toEqual(['compliant']);

describe('through a proxy', () => {
  const login = `me:p@ss/${marked('proxy-password-8Jd2Kx5Mq7Rt1Vz4Bn6')}`;
  /** Only the proxy knows where this is. */
  const server = 'https://api.cluster.test:6443';

  test.each(['http', 'https', 'socks5'] as const)('proxy-url with %s and a login', async (scheme) => {
    const cluster = await tinyCluster();
    const tunnel = kept(await startTunnel(scheme, { to: cluster.port, login, tls: tlsOf(serving) }));
    for (const user of Object.values(USERS))
      expectCompliant(await check(cluster.spec({ server, 'proxy-url': tunnel.urlWith() }, {}, user)));
    expect(new Set(tunnel.asked)).toEqual(new Set(['api.cluster.test:6443']));
    expect(cluster.heard.map(({ headers }) => headers['proxy-authorization'])).toEqual([undefined, undefined]);

    const refused = await check(cluster.spec({ server, 'proxy-url': tunnel.urlWith(`${login}x`) }));
    expect(causes(refused.unknown)).toEqual([
      expect.stringMatching(/through the proxy .*(HTTP 407|Authentication failed)/),
    ]);
  });

  test('an https proxy that cannot be verified is not given the login', async () => {
    const cluster = await tinyCluster();
    const tunnel = kept(
      await startTunnel('https', { to: cluster.port, login, tls: tlsOf(await issue(undefined, { names })) }),
    );
    const seen = await check(cluster.spec({ server, 'proxy-url': tunnel.urlWith() }));
    expect(causes(seen.unknown)).toEqual([expect.stringMatching(/through the proxy .*certificate/)]);
    expect(tunnel.asked).toEqual([]);
  });

  test.each([
    ['hangs up', () => undefined],
    ['does not speak HTTP', () => 'SSH-2.0\r\n\r\n'],
    ['repeats the login in a broken header', () => `HTTP/1.1 200 OK\r\n${login.split(':')[1]}\r\n\r\n`],
    ['sends a header of a megabyte', () => `HTTP/1.1 200 OK\r\nx: ${'x'.repeat(2 ** 20)}`],
  ])('a proxy that %s is named, and not quoted', async (_, answer) => {
    const proxy = kept(await startProxy({}));
    proxy.inject({
      connection: (socket) =>
        socket.on('error', () => {}).once('data', () => (answer() ? socket.write(answer()) : socket.end())),
    });
    const at = `127.0.0.1:${proxy.port}`;
    const seen = await check((await tinyCluster()).spec({ server, 'proxy-url': `http://${at}` }));
    expect(causes(seen.unknown)).toEqual([
      expect.stringMatching(`through the proxy ${at}, the answer was cut off or is not HTTP$`),
    ]);
  });

  test('HTTPS_PROXY, but not for loopback, which NO_PROXY need not name', async () => {
    const cluster = await tinyCluster();
    const tunnel = kept(await startTunnel('http', { to: cluster.port, login }));
    const behind = startChecker({ HTTPS_PROXY: tunnel.urlWith(), NO_PROXY: '.other.test' });
    expectCompliant(await behind.check(cluster.spec()));
    expect(tunnel.asked).toEqual([]);
    expectCompliant(await behind.check(cluster.spec({ server })));
    expect(tunnel.asked).toContain('api.cluster.test:6443');
  });

  test('NO_PROXY', async () => {
    const cluster = await tinyCluster();
    const tunnel = kept(await startTunnel('http', { to: cluster.port, login }));
    // Stands in for DNS, so that a name other than localhost leads to this test's server.
    const resolver = join(folder, 'resolver.cjs');
    writeFileSync(
      resolver,
      "const dns = require('dns'), { lookup } = dns; dns.lookup = (_, ...rest) => lookup('127.0.0.1', ...rest);",
    );
    const behind = startChecker({
      HTTPS_PROXY: tunnel.urlWith(),
      NO_PROXY: '.cluster.test',
      NODE_OPTIONS: `-r ${resolver}`,
    });
    expectCompliant(await behind.check(cluster.spec({ server: `https://api.cluster.test:${cluster.port}` })));
    expect(tunnel.asked).toEqual([]);
  });
});

describe("the kubeconfig's server", () => {
  test('with a path prefix', async () => {
    const cluster = await tinyCluster();
    expectCompliant(await check(cluster.spec({ server: `https://${cluster.address}/k8s/clusters/c-1/` })));
    expect(cluster.heard).toMatchObject([
      { path: '/k8s/clusters/c-1/version', version: '2.0', headers: { authorization: `Bearer ${token}` } },
    ]);
  });

  const hasIpv6 = Object.values(networkInterfaces())
    .flat()
    .some(({ address }) => address === '::1');
  (hasIpv6 ? test : test.skip)('on IPv6 loopback, where the machine has that', async () => {
    const cluster = await tinyCluster();
    const six = createServer((socket) =>
      passBytes(
        socket.on('error', () => {}),
        cluster.port,
      ),
    ).listen(0, '::1');
    kept({ close: () => six.close() });
    await once(six, 'listening');
    const authority = `[::1]:${(six.address() as AddressInfo).port}`;
    expectCompliant(await check(cluster.spec({ server: `https://${authority}` })));
    expect(cluster.heard[0].headers[':authority']).toBe(authority);
  });

  test.each(['api.cluster.test', 'API.cluster.test.'])('with tls-server-name %s', async (name) => {
    const cluster = await tinyCluster();
    expectCompliant(await check(cluster.spec({ 'tls-server-name': name })));
    expect(cluster.handshakes[0].serverName).toBe('api.cluster.test');
  });

  test('with insecure-skip-tls-verify, and a warning', async () => {
    const cluster = await tinyCluster({ tls: tlsOf(await issue(undefined, { names: ['other'] })) });
    const insecure = { 'insecure-skip-tls-verify': true, 'certificate-authority-data': undefined };
    for (const user of Object.values(USERS)) {
      const seen = await check(cluster.spec(insecure, {}, user));
      expectCompliant(seen);
      expect(seen.warnings).toEqual([expect.stringMatching(/verif/)]);
    }
  });

  const ed25519 = String(generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' }));
  test.each([
    ['only HTTP/1.1', async () => ({ http2: false })],
    ['only TLS 1.2', async () => ({ tls: { maxVersion: 'TLSv1.2' as const } })],
    ['only P-384', async () => ({ tls: { ecdhCurve: 'P-384' } })],
    ['an RSA key', async () => ({ tls: tlsOf(await issue(ca, { names, keyType: 'rsa' })) })],
    ['an Ed25519 key', async () => ({ tls: tlsOf(await issue(ca, { names, key: ed25519 })) })],
  ])('that has %s', async (_, options) => {
    const cluster = await tinyCluster(await options());
    for (const user of Object.values(USERS)) expectCompliant(await check(cluster.spec({}, {}, user)));
    expect(cluster.handshakes.map(({ client }) => client)).toContain('watcher');
  });

  test('under an intermediate that is the only CA', async () => {
    const middle = await createCa({ commonName: 'middle', issuer: ca });
    const cluster = await tinyCluster({ tls: tlsOf(await issue(middle, { names })) });
    expectCompliant(await check(cluster.spec({ 'certificate-authority-data': base64(middle.cert) })));
  });

  test('whose CA has changed, until that is among extraCas', async () => {
    const next = await createCa({ commonName: 'next' });
    const cluster = await tinyCluster({ tls: tlsOf(await issue(next, { names })) });
    expect(causes((await check(cluster.spec())).unknown)).toEqual([expect.stringMatching(/CA has changed.*CN=next/)]);
    expect(cluster.heard).toEqual([]);
    expectCompliant(await check(cluster.spec({}, { extraCas: [next.cert] })));
  });

  test('whose certificate has expired', async () => {
    const expired = await issue(ca, { names, notBefore: fromNow(-9 * DAY), notAfter: fromNow(-DAY) });
    const cluster = await tinyCluster({ tls: tlsOf(expired) });
    expect((await check(cluster.spec())).findings).toMatchObject([{ rule: 'certificate-expired', state: 'firing' }]);
    expect(cluster.heard).toEqual([]);
  });
});

test.each(['TLSv1.2', 'TLSv1.3'] as const)('no look resumes a session of %s', async (maxVersion) => {
  const cluster = await tinyCluster({ tls: { maxVersion } });
  for (const user of [USERS.token, USERS.token, USERS.certificate, USERS.certificate])
    expectCompliant(await check(cluster.spec({}, endpointAt([cluster.address]), user)));
  expect(cluster.handshakes.length).toBeGreaterThanOrEqual(8);
  expect(cluster.handshakes.filter(({ resumed }) => resumed)).toEqual([]);
});

test.each([true, false])(
  'a server that freezes after its handshake leaves no socket open (HTTP/2: %s)',
  async (http2) => {
    const cluster = await tinyCluster({ http2 });
    const front = kept(await startProxy({}));
    const freezers: (() => void)[] = [];
    front.inject({
      connection(socket) {
        const backend = passBytes(Object.assign(socket, { allowHalfOpen: true }), cluster.port);
        freezers.push(() => [socket, backend].map((end) => end.unpipe()));
      },
    });
    cluster.inject({ request: () => freezers.splice(0).map((freeze) => freeze()) });
    const seen = await check(cluster.spec({ server: `https://${front.address}` }, { timeout: 2000 }));
    expect(causes(seen.unknown)).toEqual([expect.stringMatching(/within|deadline/)]);
  },
);

describe("a Secret's certificate", () => {
  async function pkcs7(form: string): Promise<Buffer> {
    writeFileSync(join(folder, 'chain.pem'), ca.cert + serving.cert);
    return execFileSync(await program('openssl'), ['crl2pkcs7', '-nocrl', '-certfile', 'chain.pem', '-outform', form], {
      cwd: folder,
    });
  }
  const others = Object.fromEntries(Array.from({ length: 20 }, (_, index) => [`a${index}`, 'text']));

  test.each([
    [
      'under another key',
      async () => ({ ...others, 'ca.crt': ca.cert, 'key.pem': marked(serving.key), 'server.pem': serving.cert }),
    ],
    ['after its key', async () => ({ 'tls.crt': marked(serving.key) + serving.cert })],
    ['as DER', async () => ({ 'tls.crt': new X509Certificate(serving.cert).raw })],
    ['as PKCS#7 in PEM', async () => ({ 'tls.crt': await pkcs7('PEM') })],
    ['as PKCS#7 in DER, under another key', async () => ({ 'chain.p7b': await pkcs7('DER') })],
  ])('%s', async (_, data) => {
    const cluster = await tinyCluster({ objects: { '/secrets/s': secretWith(await data()) } });
    const secret = { namespace: 'n', name: 's', key: 'tls.crt' };
    const seen = await check(cluster.spec({}, endpointAt([cluster.address], { secret })));
    expectCompliant(seen);
    expect(seen.certificates[0].expected.sha256).toBe(serving.sha256);
  });
});
