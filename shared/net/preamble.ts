import type { Duplex } from 'node:stream';
import type { Endpoint } from '../model/cluster.ts';
import type { Route } from './dial.ts';
import { MYSQL_DIALOGUE } from './mysql.ts';
import { readBytes, startTlsRefused } from './starttls-bytes.ts';

/** What a port expects before the handshake. */
export type Preamble = Pick<Endpoint, 'starttls' | 'proxyProtocol'>;

/** Version 2 with the command LOCAL, which health checks use: it claims to speak for no client. */
const PROXY_HEADER = Buffer.from('\r\n\r\n\0\r\nQUIT\n\x20\0\0\0', 'latin1');

export function withPreamble(route: Route, { starttls, proxyProtocol }: Preamble): Route {
  if (!starttls && !proxyProtocol) return route;
  return {
    label: route.label,
    dialogue: starttls === 'mysql' ? MYSQL_DIALOGUE : undefined,
    async open(onCancel) {
      const stream = await route.open(onCancel);
      onCancel(() => stream.destroy());
      if (proxyProtocol) stream.write(PROXY_HEADER);
      if (starttls === 'postgres') await askPostgresForTls(stream);
      return stream;
    },
  };
}

const POSTGRES_SSL_REQUEST = Buffer.from([0, 0, 0, 8, 4, 210, 22, 47]);

/** PostgreSQL neither counts nor logs as an error a connection that ends before its startup message. */
async function askPostgresForTls(stream: Duplex): Promise<void> {
  stream.write(POSTGRES_SSL_REQUEST);
  const reply = (await readBytes(stream, 1)).toString('latin1');
  if (reply !== 'S')
    throw startTlsRefused(reply === 'N' ? 'PostgreSQL has TLS turned off' : 'it did not answer as PostgreSQL does');
}
