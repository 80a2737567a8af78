import { createServer } from 'node:tls';
import { type Certificate, chain } from '../../test/lab/pki.ts';
import { listen, reserveAddresses } from '../../test/lab/ports.ts';
import type { OnStop } from '../../test/lab/teardown.ts';

const HOSTS_IN_RESERVATION = 254;

export interface Server {
  host: string;
  address: string;
  serve(certificate: Certificate): void;
}

/** At least this many loopback addresses that no other lab has. */
export async function reserveHosts(count: number, onStop: OnStop): Promise<string[]> {
  const hosts: string[] = [];
  while (hosts.length < count) {
    const reserved = await reserveAddresses();
    onStop(reserved.close);
    hosts.push(...Array.from({ length: HOSTS_IN_RESERVATION }, () => reserved.next()));
  }
  return hosts;
}

/**
 * Gives a function that starts up to `count` TLS servers, each on a loopback address of its own. The lab's servers
 * record every handshake, which would take the CPU from the check that is timed.
 */
export async function serverStarter(count: number, port: number, onStop: OnStop) {
  const hosts = await reserveHosts(count, onStop);
  const pairOf = (certificate: Certificate) => ({ cert: chain(certificate), key: certificate.key });

  return async (first: Certificate): Promise<Server> => {
    const host = hosts.pop();
    if (!host) throw new Error(`More than ${count} servers were started.`);
    const server = createServer({ ...pairOf(first), noDelay: true }, (socket) => socket.on('error', () => {}).resume());
    onStop((await listen(server, port, host)).close);
    return { host, address: `${host}:${port}`, serve: (next) => server.setSecureContext(pairOf(next)) };
  };
}
