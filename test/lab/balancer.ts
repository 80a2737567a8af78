import { connect, createServer, type Socket } from 'node:net';
import { type Listener, LOOPBACK, listen } from './ports.ts';

export interface Address {
  host?: string;
  port: number;
}

/** Passes each TCP connection to the next of the backends that are healthy at that moment. */
export function startBalancer(healthy: () => Address[], at?: Address): Promise<Listener> {
  let turn = 0;
  const pass = (client: Socket) => {
    const backends = healthy();
    const next = backends[turn++ % backends.length];
    if (!next) return void client.destroy();
    const backend = connect({ host: next.host ?? LOOPBACK, port: next.port, allowHalfOpen: true, noDelay: true });
    client.pipe(backend).pipe(client);
    backend.on('error', () => client.destroy());
    // Ending rather than destroying lets the backend read what the client sent last, so it logs no reset.
    client.on('close', () => backend.resume().end());
  };
  return listen(createServer({ allowHalfOpen: true, noDelay: true }, pass), at?.port, at?.host);
}
