import { join } from 'node:path';
import type { Json } from './api.ts';
import type { Lease } from './pool/lease.ts';
import { LOOPBACK } from './ports.ts';
import { program } from './programs.ts';
import { Hopeless, until } from './wait.ts';

export function etcdFlags(dataFolder: string, url: string, peerUrl: string): string[] {
  return [
    `--data-dir=${dataFolder}`,
    `--listen-client-urls=${url}`,
    `--advertise-client-urls=${url}`,
    `--listen-peer-urls=${peerUrl}`,
    `--initial-advertise-peer-urls=${peerUrl}`,
    `--initial-cluster=default=${peerUrl}`,
    // A lone member still waits out one election, and its data is thrown away.
    '--heartbeat-interval=20',
    '--election-timeout=100',
    '--unsafe-no-fsync',
  ];
}

/** Release 3.4 refuses to start on Arm without this. */
export function etcdEnvironment(): NodeJS.ProcessEnv {
  return process.arch === 'arm64' ? { ETCD_UNSUPPORTED_ARCH: 'arm64' } : {};
}

export async function startEtcd(lease: Lease): Promise<string> {
  const urlOf = async (name: string) => `http://${LOOPBACK}:${await lease.port(name)}`;
  const [binary, url, peerUrl] = await Promise.all([program('etcd'), urlOf('etcd'), urlOf('etcd-peer')]);
  const argv = [binary, ...etcdFlags(join(lease.folder, 'etcd'), url, peerUrl)];
  const etcd = await lease.program('etcd', argv, { env: etcdEnvironment() });
  if (lease.reused) return url;
  await until('etcd serves', () => {
    if (!etcd.alive()) throw new Hopeless(`etcd exited:\n${etcd.log()}`);
    return etcd.log().includes('ready to serve client requests');
  });
  return url;
}

/** Keys and values are in base64. */
export async function callEtcd(etcdUrl: string, method: 'range' | 'txn', body: object): Promise<Json> {
  const request = { method: 'POST', body: JSON.stringify(body), signal: AbortSignal.timeout(30_000) };
  const reply = await fetch(`${etcdUrl}/v3/kv/${method}`, request);
  if (!reply.ok) throw new Error(`etcd answered ${reply.status}: ${await reply.text()}`);
  return reply.json();
}
