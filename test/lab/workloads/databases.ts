import { chownSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import type { ProgramName } from '../packages.ts';
import type { Certificate } from '../pki.ts';
import { LOOPBACK } from '../ports.ts';
import { run } from '../process.ts';
import { program } from '../programs.ts';
import { type RealServer, type ServerPlace, servedAfterStartTls, startRealServer } from './real-server.ts';

const NOBODY = 65534;
const isRoot = () => userInfo().uid === 0;

function own(path: string): void {
  if (isRoot()) chownSync(path, NOBODY, NOBODY);
}

/** Databases refuse to run as root, so root runs them as nobody. */
async function unprivileged(name: ProgramName): Promise<string[]> {
  const asNobody = ['setpriv', `--reuid=${NOBODY}`, `--regid=${NOBODY}`, '--clear-groups'];
  return [...(isRoot() ? asNobody : []), await program(name)];
}

/** A real PostgreSQL, which logs each connection. */
export function startPostgres(certificate: Certificate): Promise<RealServer> {
  async function prepare({ folder, port, pemFile }: ServerPlace): Promise<string[]> {
    own(folder);
    const data = join(folder, 'data');
    await run(
      [...(await unprivileged('initdb')), '--no-sync', '--no-locale', '--username=lab', '--auth=reject', data],
      {
        cwd: folder,
      },
    );
    const settings = {
      listen_addresses: LOOPBACK,
      port,
      unix_socket_directories: '',
      ssl: 'on',
      ssl_cert_file: pemFile,
      ssl_key_file: pemFile,
      log_connections: 'on',
    };
    return [
      ...(await unprivileged('postgres')),
      '-D',
      data,
      ...Object.entries(settings).map(([key, value]) => `--${key}=${value}`),
    ];
  }
  const served = (port: number) => servedAfterStartTls('postgres', port);
  return startRealServer(
    { name: 'PostgreSQL', prepare, own, served, reloadSignal: 'SIGHUP', stopSignal: 'SIGQUIT' },
    certificate,
  );
}

export function startMysql(certificate: Certificate): Promise<RealServer> {
  async function prepare({ folder, port, pemFile }: ServerPlace): Promise<string[]> {
    own(folder);
    const tls = [`--ssl-cert=${pemFile}`, `--ssl-key=${pemFile}`];
    const mysqld = [...(await unprivileged('mysqld')), '--no-defaults', `--datadir=${join(folder, 'data')}`, ...tls];
    await run([...mysqld, '--initialize'], { cwd: folder });
    const socket = join(folder, 'mysql.sock');
    return [...mysqld, `--bind-address=${LOOPBACK}`, `--port=${port}`, `--socket=${socket}`, '--mysqlx=OFF'];
  }
  const served = (port: number) => servedAfterStartTls('mysql', port);
  return startRealServer({ name: 'MySQL', prepare, own, served, stopSignal: 'SIGKILL' }, certificate);
}
