import { once } from 'node:events';
import type { Duplex } from 'node:stream';
import type { Endpoint, StartTls } from '../model/cluster.ts';
import type { Route } from './dial.ts';
import { ProbeError } from './failure.ts';

/** What a port expects before the handshake. */
export type Preamble = Pick<Endpoint, 'starttls' | 'proxyProtocol'>;

/** Version 2 with the command LOCAL, which health checks use: it claims to speak for no client. */
const PROXY_HEADER = Buffer.from('\r\n\r\n\0\r\nQUIT\n\x20\0\0\0', 'latin1');

export function withPreamble(route: Route, { starttls, proxyProtocol }: Preamble): Route {
  if (!starttls && !proxyProtocol) return route;
  return {
    label: route.label,
    async open(onCancel) {
      const stream = await route.open(onCancel);
      onCancel(() => stream.destroy());
      if (proxyProtocol) stream.write(PROXY_HEADER);
      if (starttls) await START_TLS[starttls](stream);
      return stream;
    },
  };
}

const POSTGRES_SSL_REQUEST = Buffer.from([0, 0, 0, 8, 4, 210, 22, 47]);
const MYSQL = {
  protocolVersion: 10,
  error: 255,
  longPassword: 1,
  protocol41: 512,
  ssl: 2048,
  secureConnection: 32_768,
  utf8: 33,
};

const START_TLS: Record<StartTls, (stream: Duplex) => Promise<void>> = {
  async postgres(stream) {
    stream.write(POSTGRES_SSL_REQUEST);
    const reply = (await readBytes(stream, 1)).toString('latin1');
    if (reply !== 'S')
      throw refused(reply === 'N' ? 'PostgreSQL has TLS turned off' : 'it did not answer as PostgreSQL does');
  },

  async mysql(stream) {
    const length = (await readBytes(stream, 4)).readUIntLE(0, 3);
    const greeting = length > 0 && length < 1024 ? await readBytes(stream, length) : Buffer.alloc(0);
    if (greeting[0] === MYSQL.error && length >= 3)
      throw refused(`MySQL refused the connection with error ${greeting.readUInt16LE(1)}`);
    // After the server's version come a connection id, a salt and a filler: 13 bytes in all.
    const flagsAt = greeting.indexOf(0) + 14;
    if (greeting[0] !== MYSQL.protocolVersion || flagsAt + 2 > length) throw refused('it did not answer as MySQL does');
    if (!(greeting.readUInt16LE(flagsAt) & MYSQL.ssl)) throw refused('MySQL has TLS turned off');
    const request = Buffer.alloc(36);
    request.set([32, 0, 0, 1]);
    request.writeUInt32LE(MYSQL.longPassword | MYSQL.protocol41 | MYSQL.ssl | MYSQL.secureConnection, 4);
    request.writeUInt32LE(2 ** 24, 8);
    request.writeUInt8(MYSQL.utf8, 12);
    stream.write(request);
  },
};

function refused(cause: string): ProbeError {
  return new ProbeError('broken', cause, { code: 'starttls-refused' });
}

async function readBytes(stream: Duplex, count: number): Promise<Buffer> {
  for (;;) {
    const bytes: Buffer | null = stream.read(count);
    if (bytes?.length === count) return bytes;
    if (bytes || stream.destroyed || stream.readableEnded) throw refused('it closed the connection before TLS began');
    const waiting = new AbortController();
    const events = ['readable', 'close'].map((event) => once(stream, event, { signal: waiting.signal }));
    await Promise.race(events).finally(() => waiting.abort());
  }
}
