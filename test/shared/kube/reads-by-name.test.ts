import { createSecureServer } from 'node:http2';
import { connect } from 'node:tls';
import { expect, test } from '@jest/globals';
import * as z from 'zod';
import { apiOf } from '../../../shared/kube/api.ts';
import { startDeadline } from '../../../shared/net/deadline.ts';
import { createCa, issue, MINUTE } from '../../lab/pki.ts';
import { LOOPBACK, listen } from '../../lab/ports.ts';

test("one namespace's many large Secrets, read at once, fail no read of another", async () => {
  const ca = await createCa();
  const { cert, key } = await issue(ca, { names: [LOOPBACK] });
  const secret = Buffer.from(JSON.stringify({ data: 'x'.repeat(2 ** 20) }));
  const server = createSecureServer({ cert, key, maxSessionMemory: 1000 }, (_, response) => response.end(secret));
  const { port, close } = await listen(server);
  const dial = () =>
    new Promise((resolve) => {
      const socket = connect({ host: LOOPBACK, port, ca: ca.cert, ALPNProtocols: ['h2'] }, () => resolve(socket));
    });
  const deadline = startDeadline({ timeout: 5 * MINUTE, remaining: 5 * MINUTE, clock: Date.now });
  const api = apiOf(deadline, { authority: `${LOOPBACK}:${port}`, pathPrefix: '', connect: dial }, { headers: {} });
  const read = (namespace, name) =>
    api.get(`/api/v1/namespaces/${namespace}/secrets/${name}`, z.object({})).then(
      () => 'read',
      ({ message }) => message,
    );
  try {
    const crowd = await Promise.all(Array.from({ length: 300 }, (_, index) => read('crowd', index)));
    expect(await read('shop', 'tls')).toBe('read');
    expect([...new Set(crowd)]).toEqual(['read', expect.stringContaining('limit of 128 MiB for one namespace')]);
  } finally {
    deadline.end();
    await close();
  }
});
