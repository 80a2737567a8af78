import { once } from 'node:events';
import { createServer } from 'node:tls';
import { expect, test } from '@jest/globals';
import { clusterOf, daysAgo } from '../../areas/made-up-proxy.ts';
import { issue } from '../../lab/pki.ts';
import { ca } from './made-up.ts';

const names = ['store.test'];
const pair = (...leaves) => ({ cert: leaves.map(({ cert }) => cert), key: leaves.map(({ key }) => key) });

test('a request for the other kind of key that does not get through resolves nothing, and a refused one does', async () => {
  const [ecdsa, expired] = await Promise.all([
    issue(ca, { names }),
    issue(ca, { names, keyType: 'rsa', notBefore: daysAgo(30), notAfter: daysAgo(1) }),
  ]);
  const server = createServer(pair(ecdsa, expired), (socket) => socket.on('error', () => {}).resume());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  try {
    const cluster = await clusterOf([], {});
    const addresses = [`127.0.0.1:${port}`];
    cluster.spec.endpoints = [{ name: 'store', component: 'store', serverName: names[0], addresses }];
    expect(await cluster.told(1)).toEqual(['firing certificate-expired']);

    server.once('connection', () => server.close());
    expect(await cluster.told(1)).toEqual([]);
    await once(server.listen(port, '127.0.0.1'), 'listening');
    expect(await cluster.told(1)).toEqual([]);

    server.setSecureContext(pair(ecdsa));
    await cluster.told(1);
    expect(cluster.result).toMatchObject({ status: 'compliant', findings: [] });
  } finally {
    server.close();
  }
});
