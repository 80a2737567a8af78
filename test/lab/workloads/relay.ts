import { connect, createServer, type Socket } from 'node:net';
import { LOOPBACK, listen } from '../ports.ts';

/** Passes TCP connections to a port. While it is stalled they stay open, and what they carry waits. */
export async function startRelay(port: number) {
  const sockets = new Set<Socket>();
  let stalled = false;

  function pass(from: Socket, to: Socket): void {
    sockets.add(from);
    from.on('data', (bytes) => to.write(bytes)).on('error', () => to.destroy());
    from.on('close', () => {
      sockets.delete(from);
      to.resume().end();
    });
    if (stalled) from.pause();
  }

  const listener = await listen(
    createServer({ noDelay: true }, (client) => {
      const backend = connect({ host: LOOPBACK, port, noDelay: true });
      pass(client, backend);
      pass(backend, client);
    }),
  );
  return {
    ...listener,
    stall(): void {
      stalled = true;
      for (const socket of sockets) socket.pause();
    },
    resume(): void {
      stalled = false;
      for (const socket of sockets) socket.resume();
    },
  };
}
