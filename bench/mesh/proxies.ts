import { createServer } from 'node:net';
import { createSecureContext, TLSSocket } from 'node:tls';
import { type Certificate, chain } from '../../test/lab/pki.ts';
import { listen, reserveAddresses } from '../../test/lab/ports.ts';
import type { OnStop } from '../../test/lab/teardown.ts';

const HOSTS_IN_RESERVATION = 254;

/**
 * Gives a function that starts a TLS server on a loopback address of its own, and gives that address. Few of them are
 * ever asked, so a leaf is made only for a handshake.
 */
export function proxyStarter(port: number, onStop: OnStop) {
  const free: string[] = [];
  return async (makeLeaf: () => Promise<Certificate>): Promise<string> => {
    if (free.length === 0) {
      const reserved = await reserveAddresses();
      onStop(reserved.close);
      free.push(...Array.from({ length: HOSTS_IN_RESERVATION }, () => reserved.next()));
    }
    const host = free.pop() as string;
    const server = createServer({ pauseOnConnect: true, noDelay: true }, async (socket) => {
      const leaf = await makeLeaf();
      const secureContext = createSecureContext({ cert: chain(leaf), key: leaf.key });
      new TLSSocket(socket, { isServer: true, secureContext }).on('error', () => {}).resume();
    });
    onStop((await listen(server, port, host)).close);
    return host;
  };
}
