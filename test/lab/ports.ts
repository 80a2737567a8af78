import { randomInt } from 'node:crypto';
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';

export const LOOPBACK = '127.0.0.1';

// Below the range from which the kernel picks ports, so no outgoing connection can take one.
const FIRST_PORT = 20_000;
const PAIRS = 6_000;

export interface Listener {
  port: number;
  close(): Promise<void>;
}

/** Listens on loopback. Closing also drops the open connections, so it never waits for a client. */
export async function listen(server: Server, port = 0, host = LOOPBACK): Promise<Listener> {
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => {
    sockets.add(socket);
    socket.on('error', () => socket.destroy()).on('close', () => sockets.delete(socket));
  });
  await new Promise<void>((resolve, reject) => server.once('error', reject).listen(port, host, resolve));
  return {
    port: (server.address() as AddressInfo).port,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        for (const socket of sockets) socket.destroy();
      }),
  };
}

/**
 * Reserves a free port until `close`, also while nothing listens on it. The claim is a listener on the odd
 * port above it: other labs respect that, and the kernel releases it if this process dies.
 */
export async function reservePort(): Promise<Listener> {
  for (let attempt = 0; attempt < 200; attempt++) {
    const port = FIRST_PORT + 2 * randomInt(PAIRS);
    const claim = await listen(createServer().unref(), port + 1).catch(() => undefined);
    const trial = claim && (await listen(createServer(), port).catch(() => undefined));
    await trial?.close();
    if (claim && trial) return { port, close: claim.close };
    await claim?.close();
  }
  throw new Error(`Found no free port on ${LOOPBACK} from ${FIRST_PORT} up`);
}

/** The first three bytes of the loopback addresses that belong to whoever has reserved this port. */
export function addressPrefix(reservedPort: number): string {
  return `127.${reservedPort >> 8}.${reservedPort & 255}`;
}

/** Reserves a port, and with it 254 loopback addresses on which every port is free. Only Linux has those. */
export async function reserveAddresses(): Promise<Listener & { next(): string }> {
  const claim = await reservePort();
  let used = 0;
  return {
    ...claim,
    next() {
      if (++used > 254) throw new Error(`All addresses of ${addressPrefix(claim.port)}.0/24 have been used.`);
      return `${addressPrefix(claim.port)}.${used}`;
    },
  };
}

/** A port that accepts connections and never answers, like one behind a firewall that drops packets. */
export function silentPort(): Promise<Listener> {
  return listen(createServer((socket) => socket.resume()));
}
