import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { chainServedAt } from '../api.ts';
import { type Certificate, type Identity, identify } from '../pki.ts';
import { LOOPBACK } from '../ports.ts';
import { program } from '../programs.ts';
import { type RealServer, type ServerPlace, startRealServer } from './real-server.ts';

/** A real HAProxy that drops a caller who sends no PROXY header. It logs each request and each failed handshake. */
export function startHaproxy(certificate: Certificate): Promise<RealServer> {
  return startRealServer(
    { name: 'HAProxy', prepare, served, reloadSignal: 'SIGUSR2', stopSignal: 'SIGKILL' },
    certificate,
  );
}

async function prepare({ folder, port, pemFile }: ServerPlace): Promise<string[]> {
  const config = join(folder, 'haproxy.cfg');
  writeFileSync(
    config,
    `global
  maxconn 100
  nbthread 1
frontend https
  mode http
  log stdout format raw local0
  option httplog
  option http-ignore-probes
  timeout client 30s
  bind ${LOOPBACK}:${port} accept-proxy ssl crt ${pemFile}
  http-request return status 200
`,
  );
  return [await program('haproxy'), '-W', '-db', '-f', config];
}

async function served(port: number): Promise<Identity> {
  const socket = connect(port, LOOPBACK);
  await once(socket, 'connect');
  await new Promise((resolve) => socket.write('PROXY UNKNOWN\r\n', resolve));
  return identify(await chainServedAt({ socket }, 'localhost'));
}
