import { once } from 'node:events';
import { createServer } from 'node:http';
import { type AddressInfo, connect, isIPv4 } from 'node:net';
import type { Duplex } from 'node:stream';

export interface Delay {
  url: string;
  /** Since it started. */
  counts: { connections: number; sent: number; received: number };
  close(): void;
}

/**
 * A CONNECT proxy to loopback that delays each direction by half a round trip. Its own reply takes one round
 * trip, as TCP's handshake would. It has no slow start and loses nothing.
 */
export async function startDelay(roundTrip: number): Promise<Delay> {
  const counts = { connections: 0, sent: 0, received: 0 };
  const later = (act: () => unknown, by = roundTrip / 2): unknown => setTimeout(act, by);
  const relay = (from: Duplex, to: Duplex, count: 'sent' | 'received'): void => {
    from.on('data', (chunk: Buffer) => {
      counts[count] += chunk.length;
      later(() => to.write(chunk));
    });
    from.on('error', () => {}).once('close', () => later(() => to.end()));
    from.once('end', () => later(() => to.end()));
  };
  const server = createServer().on('connect', ({ url = '' }, client: Duplex) => {
    const [named = ''] = url.split(':');
    const host = isIPv4(named) && named.startsWith('127.') ? named : '127.0.0.1';
    counts.connections++;
    const upstream = connect({ host, port: Number(url.split(':').at(-1)), noDelay: true });
    relay(client, upstream, 'sent');
    relay(upstream, client, 'received');
    later(() => client.write('HTTP/1.1 200 OK\r\n\r\n'), roundTrip);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    counts,
    close: () => void server.close(),
  };
}
