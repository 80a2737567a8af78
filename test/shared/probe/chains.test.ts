import { once } from 'node:events';
import { connect } from 'node:tls';
import { afterEach, describe, expect, test } from '@jest/globals';
import { watchClusters } from '../../../shared/commands/wait/watch.ts';
import { DAY, HOUR, MINUTE } from '../../../shared/model/time.ts';
import {
  chain,
  createCa,
  crossSign,
  fromNow,
  issue,
  reissue,
  withChain,
  withNewKey,
  withWrongKey,
} from '../../lab/pki.ts';
import { startTlsServer } from '../../lab/workloads/tls-server.ts';
import { madeUp } from './made-up.ts';

const HOST = 'app.example.test';
const root = await createCa({ commonName: 'root' });
const intermediate = await createCa({ commonName: 'issuing', issuer: root });
const leafOf = (issuer, options = {}) => issue(issuer, { names: [HOST], notAfter: fromNow(90 * DAY), ...options });
const EXPIRED = { notBefore: fromNow(-400 * DAY), notAfter: fromNow(-DAY) };

const servers = [];
afterEach(() => Promise.all(servers.splice(0).map((server) => server.stop())));

/** A cluster with one endpoint, whose replicas serve these. `secrets` can be changed between checks. */
async function endpoint(servings, { secret = undefined, ...settings } = {}) {
  const replicas = await Promise.all(
    servings.map((serving) => startTlsServer(serving.cert ? { certificate: serving } : serving)),
  );
  servers.push(...replicas);
  const secrets = { app: secret };
  const replies = () =>
    Object.fromEntries(
      Object.entries(secrets).map(([name, held]) => [
        `secrets/${name}`,
        held && { data: { 'tls.crt': btoa(chain(held)), 'tls.key': btoa(held.key) } },
      ]),
    );
  const cluster = await madeUp('v1.31.4', replies);
  const addresses = replicas.map(({ address }) => address);
  const source = secret && { secret: { namespace: 'shop', name: 'app', key: 'tls.crt' } };
  cluster.spec.profile = 'none';
  cluster.spec.endpoints = [{ name: 'app', component: 'web', serverName: HOST, addresses, ...source, ...settings }];
  const findings = async (after = 0) => {
    const result = await cluster.check(after);
    expect(result.unknown).toEqual([]);
    return result.findings.map(({ state, rule, replicas }) =>
      `${state} ${rule} ${replicas.map((each) => addresses.indexOf(each)).sort()}`.trim(),
    );
  };
  const wait = async (polls: number) => {
    const stop = new AbortController();
    let left = polls;
    const onPoll = () => --left || stop.abort();
    const options = { goal: {}, interval: 0, openAccess: cluster.openAccess, signal: stop.signal, onPoll };
    return (await watchClusters([cluster.spec], options))[0];
  };
  return { cluster, replicas, secrets, findings, wait, finding: async () => (await cluster.check()).findings[0] };
}

/** What a real client that trusts these CAs makes of a server. */
async function clientAccepts({ address }, ...cas) {
  const [host, port] = address.split(':');
  const socket = connect({
    host,
    port: Number(port),
    servername: HOST,
    ca: cas.map(({ cert }) => cert),
    rejectUnauthorized: false,
  });
  await once(socket, 'secureConnect');
  socket.on('error', () => {}).end();
  return socket.authorized;
}

describe.each([
  ['with ca', { ca: [root.cert] }],
  ['without ca', {}],
])("a 90-day leaf's intermediate, %s", (_, settings) => {
  test.each([
    ['has years left', {}, []],
    [
      'is late in its life but outlasts the leaf',
      { notBefore: fromNow(-3000 * DAY), notAfter: fromNow(120 * DAY) },
      [],
    ],
    ['has one day left', { notBefore: fromNow(-400 * DAY), notAfter: fromNow(DAY) }, ['firing renewal-overdue 0']],
    ['was made just now, for one day', { notAfter: fromNow(DAY) }, ['firing renewal-overdue 0']],
    ['has expired', EXPIRED, ['firing certificate-expired 0']],
  ])('%s', async (__, dates, expected) => {
    const issuer = await reissue(intermediate, dates);
    const app = await endpoint([withChain(await leafOf(intermediate), issuer)], settings);
    expect(await app.findings()).toEqual(expected);
    expect(await clientAccepts(app.replicas[0], root)).toBe(dates !== EXPIRED);
    if (expected.length > 0) expect((await app.finding()).summary).toContain('"CN=issuing"');
  });
});

describe('a chain that differs from the Secret', () => {
  test('names the replica that keeps the old intermediate, and wait does not pass', async () => {
    const leaf = await leafOf(intermediate);
    const [old, next] = [withChain(leaf, intermediate), withChain(leaf, await reissue(intermediate))];
    const app = await endpoint([old, old], { secret: old });
    expect(await app.findings()).toEqual([]);
    app.secrets.app = next;
    app.replicas[0].serving = { certificate: next };
    expect(await app.findings()).toEqual(['pending rotation-not-reflected 1']);
    expect(await app.findings(11 * MINUTE)).toEqual(['firing rotation-not-reflected 1']);
    expect((await app.wait(2)).done).toBe(false);
    app.replicas[1].serving = { certificate: next };
    expect([await app.findings(), app.cluster.sent.length]).toEqual([[], 2]);
  });

  test.each([
    ['a Secret', true, 'rotation-not-reflected'],
    ['its sibling', false, 'replicas-disagree'],
  ])('a short chain is found by comparing it with %s', async (_, stored, rule) => {
    const leaf = await leafOf(intermediate);
    const app = await endpoint([leaf, withChain(leaf)], { secret: stored ? leaf : undefined });
    expect(await app.findings()).toEqual([`pending ${rule} 1`]);
    expect(await clientAccepts(app.replicas[1], root)).toBe(false);
  });

  test('another order, a root, a stray certificate or an added intermediate is no difference', async () => {
    const leaf = await leafOf(intermediate);
    const crossSigned = await crossSign(root, await createCa());
    const served = [
      [intermediate],
      [root, intermediate],
      [intermediate, await createCa()],
      [intermediate, crossSigned],
    ];
    const app = await endpoint(
      served.map((rest) => withChain(leaf, ...rest)),
      { secret: leaf },
    );
    expect([await app.findings(), await app.findings(HOUR)]).toEqual([[], []]);
  });

  test('a replica whose chain was wrong keeps its clock when the leaf rotates too', async () => {
    const [leaf, next] = [await leafOf(intermediate), await leafOf(intermediate)];
    const app = await endpoint([withChain(leaf)], { secret: leaf });
    await app.findings();
    app.secrets.app = next;
    expect(await app.findings(11 * MINUTE)).toEqual(['firing rotation-not-reflected 0']);
  });
});

describe('the path that a client would build', () => {
  test.each([
    ['with ca', { ca: [root.cert] }],
    ['without ca', {}],
  ])('does not need an expired cross-signed CA at the end of the chain, %s', async (_, settings) => {
    const oldRoot = await createCa({ commonName: 'old root', ...EXPIRED });
    const served = withChain(
      await leafOf(intermediate),
      intermediate,
      await crossSign(root, oldRoot, EXPIRED),
      oldRoot,
    );
    const app = await endpoint([served], settings);
    expect([await app.findings(), await clientAccepts(app.replicas[0], root)]).toEqual([[], true]);
  });

  test('does need that CA where clients trust only the old root', async () => {
    const oldRoot = await createCa({ commonName: 'old root' });
    const served = withChain(await leafOf(intermediate), intermediate, await crossSign(root, oldRoot, EXPIRED));
    const app = await endpoint([served], { ca: [oldRoot.cert] });
    expect([await app.findings(), await clientAccepts(app.replicas[0], oldRoot)]).toEqual([
      ['firing certificate-expired 0'],
      false,
    ]);
  });

  test.each([
    ['another key', withNewKey, ['firing certificate-expired']],
    ['the same key', reissue, []],
  ])('an expired CA beside a new one with its subject and %s', async (_, renew, expected) => {
    const ca = await createCa(EXPIRED);
    const renewed = await renew(ca, { notBefore: fromNow(-DAY), notAfter: fromNow(3000 * DAY) });
    const app = await endpoint([withChain(await leafOf(ca))], { ca: [renewed.cert, ca.cert] });
    expect([await app.findings(), await clientAccepts(app.replicas[0], renewed, ca)]).toEqual([
      expected,
      expected.length === 0,
    ]);
  });

  test.each([
    ['another CA of the same name', async () => withChain(await leafOf(await withNewKey(root))), 'another key'],
    ['no intermediate', async () => withChain(await leafOf(intermediate)), 'not among the CAs'],
    ['a certificate for clients only', () => leafOf(intermediate, { usage: 'client' }), 'TLS server'],
    ['another name', () => leafOf(intermediate, { names: ['other.test'] }), `lacks the name ${HOST}`],
  ])('fails with %s', async (_, make, why) => {
    const app = await endpoint([await make()], { ca: [root.cert] });
    expect([await app.findings(), await clientAccepts(app.replicas[0], root)]).toEqual([
      ['pending certificate-untrusted 0'],
      false,
    ]);
    expect((await app.finding()).summary).toContain(why);
  });
});

describe('an RSA and an ECDSA certificate on one socket', () => {
  const pair = async (rsaOptions = {}) => [await leafOf(root, { keyType: 'rsa', ...rsaOptions }), await leafOf(root)];

  test.each([0, 1, 'both', 'neither'])('are silent with the Secret of %s', async (which) => {
    const both = await pair();
    const app = await endpoint([{ certificate: both }, { certificate: both }], {
      secret: both[which === 'both' ? 0 : which],
    });
    if (which === 'both') {
      const [first] = app.cluster.spec.endpoints;
      app.secrets.other = both[1];
      app.cluster.spec.endpoints.push({ ...first, name: 'other', secret: { ...first.secret, name: 'other' } });
    }
    expect([await app.findings(), await app.findings(HOUR)]).toEqual([[], []]);
    const { certificates } = await app.cluster.check();
    const served = certificates.filter(({ component }) => component === 'web').map(({ served }) => served[0].sha256);
    expect(served.sort()).toEqual(both.map(({ sha256 }) => sha256).sort());
  });

  test('only the one that has expired is named', async () => {
    const both = await pair(EXPIRED);
    const app = await endpoint([{ certificate: both }], { secret: both[1] });
    expect(await app.findings()).toEqual(['firing certificate-expired 0']);
    expect((await app.finding()).summary).toContain(both[0].serial.toUpperCase());
  });

  test('a replica that keeps the old one of either is named', async () => {
    const [rsa, ecdsa] = await pair({ notBefore: fromNow(-DAY) });
    const app = await endpoint(
      [{ certificate: [await leafOf(root, { keyType: 'rsa' }), ecdsa] }, { certificate: [rsa, ecdsa] }],
      { secret: ecdsa },
    );
    expect(await app.findings()).toEqual(['pending replicas-disagree 1']);
  });

  test('a rotation from one family to the other is still a rotation', async () => {
    const [rsa, ecdsa] = await pair();
    const app = await endpoint([ecdsa, rsa, { atRandom: [rsa, ecdsa] }], { secret: ecdsa });
    expect(await app.findings()).toEqual(['pending rotation-not-reflected 1,2']);
  });
});

describe('an address that gives the old or the new certificate at random', () => {
  test.each([
    ['a Secret', true, 'rotation-not-reflected'],
    ['no Secret', false, 'replicas-disagree'],
  ])('with %s is never compliant, and gives one notice', async (_, stored, rule) => {
    const [old, next] = [await leafOf(root, { notBefore: fromNow(-DAY) }), await leafOf(root)];
    const app = await endpoint([{ atRandom: [old, next] }], { secret: stored ? next : undefined });
    for (let check = 0; check < 8; check++) expect((await app.cluster.check(5 * MINUTE)).status).not.toBe('compliant');
    if (stored) expect((await app.wait(4)).done).toBe(false);

    app.replicas[0].serving = { certificate: next };
    expect(await app.findings(5 * MINUTE)).toEqual([`firing ${rule} 0`]);
    await app.findings(5 * MINUTE);
    expect([await app.findings(5 * MINUTE), app.cluster.sent]).toEqual([[], [`firing ${rule}`, `resolved ${rule}`]]);
  });

  test('with shared: false only dates count', async () => {
    const leaves = [await leafOf(root), await leafOf(root), await leafOf(root, EXPIRED)];
    const app = await endpoint([{ inTurn: leaves.slice(0, 2) }, { inTurn: leaves }], { shared: false });
    expect(await app.findings()).toEqual(['firing certificate-expired 1']);
  });
});

test.each(['TLSv1.2', 'TLSv1.3'])(
  'a %s server that refuses a caller with no client certificate is judged',
  async (maxVersion) => {
    const serving = (certificate) => ({ certificate, maxVersion, clientCertificate: 'require', clientCas: [root] });
    const app = await endpoint([serving(await leafOf(intermediate)), serving(await leafOf(intermediate, EXPIRED))], {
      ca: [root.cert],
      shared: false,
    });
    expect([await app.findings(), await app.findings(HOUR)]).toEqual(Array(2).fill(['firing certificate-expired 1']));
  },
);

describe("a Secret's key that does not match", () => {
  test.each(['the old certificate', 'a placeholder'])('is the one finding while replicas serve %s', async (what) => {
    const old = await leafOf(root);
    const app = await endpoint([old, old], { secret: old, ca: [root.cert] });
    await app.findings();
    const next = await leafOf(root);
    app.secrets.app = await withWrongKey(next);
    if (what === 'a placeholder')
      for (const replica of app.replicas)
        replica.serving = { certificate: await issue(undefined, { names: ['placeholder'] }) };
    expect(await app.findings()).toEqual(['pending certificate-unusable 0,1']);
    expect(await app.wait(100)).toMatchObject({ done: false, unusable: true });
    for (const after of [11 * MINUTE, HOUR])
      expect(await app.findings(after)).toEqual(['firing certificate-unusable 0,1']);
    expect((await app.finding()).remedy).not.toMatch(/restart|redeploy|\$ /i);
    expect(JSON.stringify(app.cluster.stored())).not.toContain(app.secrets.app.key.split('\n')[1]);

    app.secrets.app = next;
    for (const replica of app.replicas) replica.serving = { certificate: next };
    expect([await app.findings(), app.cluster.sent]).toEqual([
      [],
      ['firing certificate-unusable', 'resolved certificate-unusable'],
    ]);
  });

  test('a key that rotawatch cannot read is no fault while replicas serve its certificate', async () => {
    const leaf = await leafOf(root);
    const app = await endpoint([leaf], { secret: { ...leaf, key: 'a handle of a key in hardware' } });
    expect(await app.findings()).toEqual([]);
  });
});

test('a port that is not TLS is unknown, and the cause says so', async () => {
  const { cluster } = await endpoint([{ plain: true }]);
  expect((await cluster.check()).unknown).toMatchObject([
    { cause: expect.stringContaining('did not speak TLS'), cure: expect.stringContaining('starttls') },
  ]);
});
