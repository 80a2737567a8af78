import { createSecureServer } from 'node:http2';
import { connect } from 'node:tls';
import { afterEach, expect, test } from '@jest/globals';
import * as z from 'zod';
import { apiOf } from '../../../shared/kube/api.ts';
import { startDeadline } from '../../../shared/net/deadline.ts';
import { createCa, issue, MINUTE } from '../../lab/pki.ts';
import { LOOPBACK, listen } from '../../lab/ports.ts';

const endings: (() => unknown)[] = [];
afterEach(() => Promise.all(endings.splice(0).map((end) => end())));

async function apiAnswering(answer) {
  const ca = await createCa();
  const { cert, key } = await issue(ca, { names: [LOOPBACK] });
  const { port, close } = await listen(createSecureServer({ cert, key, maxSessionMemory: 1000 }, answer));
  const dial = () =>
    new Promise((resolve) => {
      const socket = connect({ host: LOOPBACK, port, ca: ca.cert, ALPNProtocols: ['h2'] }, () => resolve(socket));
    });
  const deadline = startDeadline({ timeout: 5 * MINUTE, remaining: 5 * MINUTE, clock: Date.now });
  endings.push(() => deadline.end(), close);
  return apiOf(deadline, { authority: `${LOOPBACK}:${port}`, pathPrefix: '', connect: dial }, { headers: {} });
}

test("one namespace's many large Secrets, read at once, fail no read of another", async () => {
  const secret = Buffer.from(JSON.stringify({ data: 'x'.repeat(2 ** 20) }));
  const api = await apiAnswering((_, response) => response.end(secret));
  const read = (namespace, name) =>
    api.get(`/api/v1/namespaces/${namespace}/secrets/${name}`, z.object({})).then(
      () => 'read',
      ({ message }) => message,
    );
  const crowd = await Promise.all(Array.from({ length: 300 }, (_, index) => read('crowd', index)));
  expect(await read('shop', 'tls')).toBe('read');
  expect([...new Set(crowd)]).toEqual(['read', expect.stringContaining('limit of 128 MiB for one namespace')]);
});

test('readers of one object share a request and each gets its own fields, while a poll asks again', async () => {
  let requests = 0;
  const api = await apiAnswering((_, response) => response.end(JSON.stringify({ name: 'a', request: ++requests })));
  const counted = z.object({ request: z.number() });
  expect(await api.get('/a', z.object({ name: z.string() }))).toEqual({ name: 'a' });
  expect(await api.get('/a', counted)).toEqual({ request: 1 });
  expect(await api.poll('/a', counted)).toEqual({ request: 2 });
});

test('a reply that is too large to keep is shared only by those who wait for it', async () => {
  let requests = 0;
  const data = 'x'.repeat(9 * 2 ** 20);
  const api = await apiAnswering((_, response) => response.end(JSON.stringify({ data, request: ++requests })));
  const read = () => api.get('/a', z.object({ request: z.number() }));
  expect(await Promise.all([read(), read()])).toEqual([{ request: 1 }, { request: 1 }]);
  expect(await read()).toEqual({ request: 2 });
});
