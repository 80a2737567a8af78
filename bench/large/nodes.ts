import { createHash, randomUUID } from 'node:crypto';
import type { Json } from '../../test/lab/api.ts';
import { timestamp } from '../../test/lab/mirror-pod.ts';
import { readiness } from '../../test/lab/nodes.ts';
import { type Certificate, createCa, DAY, fromNow, issue, withChain } from '../../test/lab/pki.ts';
import { startKubelets } from '../../test/lab/workloads/index.ts';
import { makeMany } from './bulk-api.ts';
import { serverStarter } from './servers.ts';
import { type Area, lastOf, type Site } from './site.ts';
import { storeNodes } from './stored-objects.ts';

const PORT = 10250;
const SELF_SIGNED_EVERY = 10;
const IMAGES_ON_NODE = 50;
const IMAGES_ON_EVERY_NODE = 15;
const OTHER_IMAGES = 1000;

function imageOf(number: number) {
  const repository = `registry.example.test/platform/team-${number % 50}/service-${number}`;
  const digest = createHash('sha256').update(repository).digest('hex');
  return {
    names: [`${repository}@sha256:${digest}`, `${repository}:v1.${number % 40}.3`],
    sizeBytes: 20e6 + number * 123_457,
  };
}

/** Images are most of a Node's size. If all nodes had the same ones, a list would compress better than a real one. */
function imagesOf(node: number) {
  return Array.from({ length: IMAGES_ON_NODE }, (_, index) =>
    imageOf(index < IMAGES_ON_EVERY_NODE ? OTHER_IMAGES + index : (node * 389 + index * 7) % OTHER_IMAGES),
  );
}

function nodeObject(name: string, index: number, host: string) {
  const resources = { cpu: '16', memory: '64932056Ki', pods: '110', 'ephemeral-storage': '104845292Ki' };
  const [ready] = readiness(true);
  const pressures = ['MemoryPressure', 'DiskPressure', 'PIDPressure'].map((type) => ({
    ...ready,
    type,
    status: 'False',
    reason: `KubeletHasNo${type}`,
  }));
  return {
    metadata: {
      name,
      labels: {
        'kubernetes.io/hostname': name,
        'kubernetes.io/arch': 'amd64',
        'kubernetes.io/os': 'linux',
        'topology.kubernetes.io/zone': `zone-${index % 3}`,
      },
    },
    status: {
      capacity: resources,
      allocatable: resources,
      conditions: [...pressures, ready],
      addresses: [{ type: 'InternalIP', address: host }],
      daemonEndpoints: { kubeletEndpoint: { Port: PORT } },
      nodeInfo: { kubeletVersion: 'v1.34.3', machineID: randomUUID(), systemUUID: randomUUID(), bootID: randomUUID() },
      images: imagesOf(index),
    },
  };
}

/** Of a node and its certificate. */
const ageOf = (index: number): number => (10 + (index % 200)) * DAY;

/** As from a CSR that the cluster has since deleted or, for some, self-signed. */
async function certificateOf({ lab, key }: Site, node: string, index: number): Promise<Certificate> {
  const age = ageOf(index);
  const common = { key, notBefore: fromNow(-age), notAfter: fromNow(365 * DAY - age) };
  if (index % SELF_SIGNED_EVERY === SELF_SIGNED_EVERY - 1) {
    const ca = await createCa({ ...common, commonName: `${node}-ca@1`, key: undefined });
    return issue(ca, { ...common, commonName: `${node}@1`, names: [node] });
  }
  const identity = { commonName: `system:node:${node}`, organizations: ['system:nodes'], names: [node] };
  return withChain(await issue(lab.signers.client, { ...common, ...identity }));
}

/** The simulated clock does not move the age in a node's row, so a young node would seem to be made anew in each check. */
function aged({ metadata: { resourceVersion: _version, ...metadata }, ...node }: Json, index: number): Json {
  return { ...node, metadata: { ...metadata, creationTimestamp: timestamp(fromNow(-ageOf(index))) } };
}

/** The control plane's node and one worker have the lab's kubelets, which can go through a real CSR. */
export async function buildNodes(site: Site, count: number): Promise<Area> {
  const { kubelets, stop } = await startKubelets(site.lab, {
    nodes: [...site.lab.nodes, site.nodeOf(0)],
    serverTlsBootstrap: true,
  });
  site.onStop(stop);
  const startServer = await serverStarter(count, PORT, site.onStop);
  const nodes: Json[] = [];
  const servers = await makeMany(count - kubelets.length, async (index) => {
    const node = site.nodeOf(index + 1);
    const server = await startServer(await certificateOf(site, node, index));
    nodes.push(aged(await site.api('POST', '/api/v1/nodes', nodeObject(node, index, server.host)), index));
    return server;
  });
  await storeNodes(site.lab, nodes);
  return {
    certificates: count,
    sockets: [...kubelets.map(({ server }) => server), ...servers].map(({ address }) => ({ address })),
    async plantStuckRotation() {
      const stuck = lastOf(kubelets);
      await stuck.issue({ serve: false });
      return { area: 'nodes', replica: stuck.node };
    },
  };
}
