import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { createServer, type Server } from 'node:tls';
import pLimit from 'p-limit';
import { type Lab, startLab } from '../test/lab/index.ts';
import { readiness } from '../test/lab/nodes.ts';
import { chain, createCa, DAY, fromNow, issue } from '../test/lab/pki.ts';
import { LOOPBACK } from '../test/lab/ports.ts';
import { atMost, CLI, ensure, figure, measured } from './measure.ts';

const NODES = 2000;
const EXPIRED = 300;

/** A kubelet reports 50 images, which are most of a Node's size. */
const IMAGES = Array.from({ length: 50 }, (_, index) => ({
  names: [`@sha256:${'0'.repeat(64)}`, ':v1.2.3'].map(
    (tail) => `registry.example/${'team/'.repeat(12)}${index}${tail}`,
  ),
  sizeBytes: 123_456_789,
}));

async function startNode(lab: Lab, index: number): Promise<Server> {
  const name = `worker-${index}`;
  const age = index < EXPIRED ? 400 : 100;
  const dates = { notBefore: fromNow(-age * DAY), notAfter: fromNow((365 - age) * DAY) };
  const ca = await createCa({ commonName: `${name}-ca@1`, ...dates });
  const leaf = await issue(ca, { commonName: `${name}@1`, names: [name], ...dates });
  const server = createServer({ cert: chain(leaf), key: leaf.key }, (socket) => socket.on('error', () => {}).resume());
  await once(server.listen(0, LOOPBACK), 'listening');
  await lab.api('POST', '/api/v1/nodes', {
    metadata: { name },
    status: {
      conditions: readiness(true),
      addresses: [{ type: 'InternalIP', address: LOOPBACK }],
      daemonEndpoints: { kubeletEndpoint: { Port: (server.address() as AddressInfo).port } },
      images: IMAGES,
    },
  });
  return server;
}

/** The area `nodes` on a real apiserver, with a TLS server and a self-signed certificate for each kubelet. */
export async function kubelets(folder: string): Promise<void> {
  const lab = await startLab({ layout: 'plain', apiservers: 1, schedulers: 0 });
  await lab.api('DELETE', '/api/v1/nodes/master-0');
  const servers = await pLimit(8).map(Array(NODES).keys(), (index) => startNode(lab, index));
  const config = join(folder, 'kubelets.yaml');
  const clusters = [{ name: 'lab', kubeconfig: lab.kubeconfig, profile: 'none' }];
  writeFileSync(config, JSON.stringify({ cover: ['nodes'], state: 'kubelets.db', clusters }));
  for (const which of ['the first check, which looks twice to confirm', 'a later check']) {
    const { stdout, wall, cpu, megabytes } = await measured([CLI, 'check', '--config', config, '--format', 'json']);
    const [{ findings, unknown }] = JSON.parse(stdout).clusters;
    figure(
      `${NODES} kubelets, of which ${EXPIRED} have expired: ${which}`,
      `${(wall / 1000).toFixed(1)} s, ${(cpu / 1000).toFixed(1)} s of CPU, ${Math.round(megabytes)} MB`,
      atMost(wall / 1000, 30, ' s'),
    );
    ensure(unknown.length === 0, `${unknown.length} things are unknown: ${unknown[0]?.cause}`);
    ensure(findings.length === 1 && findings[0].replicas.length === EXPIRED, 'the expired ones are not one finding');
  }
  for (const server of servers) server.close();
  await lab.stop();
}
