import { once } from 'node:events';
import { createServer as createTcpServer } from 'node:net';
import { connect, createSecureContext, createServer, TLSSocket } from 'node:tls';
import { afterEach, describe, expect, test } from '@jest/globals';
import { DAY, MINUTE } from '../../../shared/model/time.ts';
import { startDeadline } from '../../../shared/net/deadline.ts';
import { directRoute } from '../../../shared/net/dial.ts';
import { handshake } from '../../../shared/net/handshake.ts';
import { negotiatedOn } from '../../../shared/net/negotiated.ts';
import { withKnownNegotiated } from '../../../shared/probe/negotiated.ts';
import { issue } from '../../lab/pki.ts';
import { listen } from '../../lab/ports.ts';
import { launch } from '../../lab/process.ts';
import { program } from '../../lab/programs.ts';
import { ca, madeUp } from './made-up.ts';

const HOST = 'app.example.test';
const { cert, key } = await issue(ca, { names: [HOST], keyType: 'rsa' });
const client = await issue(ca, { commonName: 'watcher', keyType: 'rsa' });
const tls12 = (ciphers: string, more = {}) => ({ maxVersion: 'TLSv1.2', ciphers, ...more });
const OLD = tls12('ECDHE-RSA-AES128-GCM-SHA256', { ecdhCurve: 'P-256' });
const NEW = { ciphers: 'TLS_CHACHA20_POLY1305_SHA256', ecdhCurve: 'X25519' };
const AS_OLD = { protocol: 'TLSv1.2', cipher: 'TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256', keyExchange: 'secp256r1' };
const AS_NEW = { protocol: 'TLSv1.3', cipher: 'TLS_CHACHA20_POLY1305_SHA256', keyExchange: 'x25519' };
const DEMANDS_CLIENT = { requestCert: true, rejectUnauthorized: true };

const listeners = [];
afterEach(() => Promise.all(listeners.splice(0).map((listener) => listener.close())));

async function listening(server): Promise<number> {
  listeners.push(await listen(server));
  return listeners.at(-1).port;
}

const pinned = (options) =>
  listening(createServer({ cert, key, ...options }, (socket) => socket.on('error', () => {}).end()));

async function negotiatedWith(port: number, client = undefined) {
  const deadline = startDeadline({ timeout: MINUTE, remaining: MINUTE, clock: Date.now });
  try {
    const route = directRoute({ host: '127.0.0.1', port }, undefined);
    const refusal = client && (() => undefined);
    return (await handshake(deadline, route, { name: HOST, ca: ca.cert, client }, refusal)).answer.negotiated;
  } finally {
    deadline.end();
  }
}

describe('a server that is pinned to', () => {
  const cases = [
    ['TLS 1.3', NEW, AS_NEW],
    ['a group that takes a second hello', { ...NEW, ecdhCurve: 'P-384' }, { ...AS_NEW, keyExchange: 'secp384r1' }],
    ['TLS 1.2', OLD, AS_OLD],
    ['P-521', { ...OLD, ecdhCurve: 'P-521' }, { ...AS_OLD, keyExchange: 'secp521r1' }],
    ['key transport', tls12('AES256-SHA'), { ...AS_OLD, cipher: 'TLS_RSA_WITH_AES_256_CBC_SHA', keyExchange: 'RSA' }],
  ];
  test.each(cases)('%s shows that, also if it refuses us, and with a client certificate', async (_, pin, expected) => {
    expect(await negotiatedWith(await pinned(pin))).toEqual([expected]);
    const demanding = await pinned({ ...pin, ...DEMANDS_CLIENT, ca: ca.cert });
    expect(await negotiatedWith(demanding)).toEqual([expected]);
    expect(await negotiatedWith(demanding, client)).toEqual([expected]);
  });

  // Not every build of Node offers it by default.
  test('Diffie-Hellman shows the size of its group', async () => {
    const pin = tls12('DHE-RSA-AES128-GCM-SHA256', { dhparam: 'auto' });
    const socket = connect({
      host: '127.0.0.1',
      port: await pinned(pin),
      ciphers: pin.ciphers,
      rejectUnauthorized: false,
    });
    await once(socket, 'secureConnect');
    expect(negotiatedOn(socket)).toMatchObject([
      { cipher: 'TLS_DHE_RSA_WITH_AES_128_GCM_SHA256', keyExchange: 'DH-2048' },
    ]);
    socket.destroy();
  });

  test.each([OLD, NEW])('$ciphers shows the same to openssl s_client', async (pin) => {
    const [port, openssl] = [await pinned(pin), await program('openssl')];
    const { stdout, stderr } = await launch([openssl, 's_client', '-brief', '-connect', `127.0.0.1:${port}`]).exited;
    const shown = (label: string) => new RegExp(`${label}: (.*)`).exec(stdout + stderr)[1];
    const names = await launch([openssl, 'ciphers', '-stdname']).exited;
    const [{ protocol, cipher, keyExchange }] = await negotiatedWith(port);
    expect(protocol).toBe(shown('Protocol version'));
    expect(names.stdout).toMatch(new RegExp(`^${cipher} +- ${shown('Ciphersuite')} `, 'm'));
    expect(shown('Temp Key')).toContain({ x25519: 'X25519', secp256r1: 'prime256v1' }[keyExchange]);
  });
});

/** An endpoint at one address, where each connection gets the next of `pins`. */
async function endpoint(pins: object[], { starttls = undefined } = {}) {
  const address = { pins, connections: 0 };
  const contexts = new Map([OLD, NEW].map((pin) => [pin, createSecureContext({ cert, key, ...pin })]));
  const server = createTcpServer(async (socket) => {
    const secureContext = contexts.get(address.pins[address.connections++ % address.pins.length]);
    if (starttls) await once(socket, 'data').then(() => socket.write('S'));
    new TLSSocket(socket, { isServer: true, secureContext }).on('error', () => {}).resume();
  });
  const addresses = [`127.0.0.1:${await listening(server)}`];
  const cluster = await madeUp('v1.31.4');
  const endpoints = [{ name: 'app', component: 'web', serverName: HOST, addresses, starttls }];
  Object.assign(cluster.spec, { profile: 'none', cover: [], endpoints });
  // Noon, so that no test spans two days.
  await cluster.check(DAY + DAY / 2 - (Date.now() % DAY));
  const check = async (after = 0) => {
    const before = cluster.stored().state;
    const { certificates, status, findings } = await cluster.check(after);
    expect({ status, findings }).toEqual({ status: 'compliant', findings: [] });
    const [{ negotiated }, ...others] = certificates.find(({ name }) => name === 'app').served;
    expect(others).toEqual([]);
    return { negotiated, wroteState: cluster.stored().state !== before };
  };
  return Object.assign(address, { check, cluster });
}

describe('a check', () => {
  test.each([undefined, 'postgres'])(
    'with starttls %s takes up a change at once, and is quiet again',
    async (starttls) => {
      const app = await endpoint([OLD], { starttls });
      expect(await app.check()).toEqual({ negotiated: [AS_OLD], wroteState: false });
      const { memory } = app.cluster.stored().state;
      app.pins = [NEW];
      expect(await app.check()).toEqual({ negotiated: [AS_NEW], wroteState: true });
      // The judge has seen no rotation, nor anything else.
      expect(app.cluster.stored().state.memory).toEqual(memory);
      expect(await app.check()).toEqual({ negotiated: [AS_NEW], wroteState: false });
    },
  );

  test('of servers that differ behind one address is quiet, whichever it reaches, and makes no more handshakes', async () => {
    const handshakesOf = async (app) => {
      const before = app.connections;
      await app.check();
      return app.connections - before;
    };
    const app = await endpoint([OLD, NEW]);
    expect(await handshakesOf(app)).toBe(await handshakesOf(await endpoint([NEW])));
    for (const pins of [[NEW, OLD], [OLD], [NEW], [OLD, OLD, NEW]]) {
      app.pins = pins;
      expect(await app.check()).toEqual({ negotiated: [AS_OLD, AS_NEW], wroteState: false });
    }
  });

  test('that meets them only one at a time is quiet once the first has come back, and forgets one that stays away', async () => {
    const app = await endpoint([OLD]);
    for (const pin of [NEW, OLD]) {
      app.pins = [pin];
      await app.check();
    }
    app.pins = [NEW];
    expect(await app.check()).toEqual({ negotiated: [AS_OLD, AS_NEW], wroteState: false });
    expect((await app.check(DAY)).negotiated).toEqual([AS_OLD, AS_NEW]);
    expect((await app.check(DAY)).negotiated).toEqual([AS_NEW]);
  });
});

describe('an answer from the cache', () => {
  const kubelets = (negotiated, count = 1) => [
    {
      id: 'nodes/kubelet',
      served: Array.from({ length: count }, (_, index) => ({
        key: `node-${index}`,
        answers: { value: [{ chain: [{ sha256: `${index}` }], negotiated }] },
      })),
    },
  ];

  test('has what its handshake negotiated, at a few bytes for each of 2,000 kubelets', () => {
    const asked = withKnownNegotiated(kubelets([AS_NEW], 2000), undefined, 0);
    expect(withKnownNegotiated(kubelets(undefined, 2000), asked.memory, 9 * DAY)).toEqual(asked);
    expect(JSON.stringify(asked.memory).length).toBeLessThan(2000 * 12);
  });

  test('of an earlier release has nothing', () => {
    expect(withKnownNegotiated(kubelets(undefined), undefined, 0).certificates).toEqual(kubelets(undefined));
  });
});
