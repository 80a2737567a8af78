import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Server } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import { expect, test } from '@jest/globals';
import { startDeadline } from '../../../shared/net/deadline.ts';
import { directRoute } from '../../../shared/net/dial.ts';
import { ProbeError } from '../../../shared/net/failure.ts';
import { handshake } from '../../../shared/net/handshake.ts';
import { mint } from '../../lab/pki.ts';

function withLength(bytes: Buffer, size: number): Buffer {
  const length = Buffer.alloc(size);
  length.writeUIntBE(bytes.length, 0, size);
  return Buffer.concat([length, bytes]);
}

/** A record of TLS 1.2 with the message `Certificate`. */
function certificateRecord(pem: string): Buffer {
  const message = withLength(withLength(withLength(new X509Certificate(pem).raw, 3), 3), 3);
  return Buffer.concat([Buffer.from([22, 3, 3]), withLength(Buffer.concat([Buffer.from([11]), message]), 2)]);
}

async function listening(server: Server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { host: '127.0.0.1', port: (server.address() as AddressInfo).port };
}

test.each([
  ['a full check', undefined],
  ['a check that has stored facts', () => undefined],
])('in %s, a peer is judged by the certificate whose key it has, and not by one that it adds', async (_, described) => {
  const [own, other, client] = await Promise.all(['own', 'other', 'client'].map((name) => mint({ names: [name] })));
  const server = createTlsServer({ cert: own.cert, key: own.key, maxVersion: 'TLSv1.2', requestCert: true });
  const behind = await listening(server);
  const front = createServer((caller) => {
    const inner = connect(behind).on('error', () => {});
    caller.on('error', () => inner.destroy()).pipe(inner);
    inner.once('data', (flight) => caller.write(Buffer.concat([flight, certificateRecord(other.cert)])));
  });
  const route = directRoute(await listening(front), undefined);
  const deadline = startDeadline({ timeout: 30_000, remaining: 30_000, clock: Date.now });
  try {
    const refuse = ({ answer }) => new ProbeError('unverified', `it showed ${answer.chain[0].dnsNames}`);
    const options = { name: 'own', ca: undefined, client: { cert: client.cert, key: client.key }, described };
    await expect(handshake(deadline, route, options, refuse)).rejects.toThrow('it showed own');
  } finally {
    deadline.end();
    for (const each of [front, server]) each.close();
  }
});
