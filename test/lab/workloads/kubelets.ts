import type { RequestListener } from 'node:http';
import { connectApi, upsert } from '../api.ts';
import type { Lab } from '../index.ts';
import { base64 } from '../kubeconfig.ts';
import { readiness } from '../nodes.ts';
import { approve, bindGroup, KUBELET_SERVING, SIGNING_REQUESTS } from '../objects.ts';
import {
  type Certificate,
  type CertificateOptions,
  createCa,
  DAY,
  fromNow,
  issue,
  signingRequest,
  withChain,
} from '../pki.ts';
import { reserveAddresses } from '../ports.ts';
import { unlessClusterStopped, withTeardown } from '../teardown.ts';
import { startTlsServer } from './tls-server.ts';

const PORT = 10250;
const YEAR = 365 * DAY;

export interface KubeletOptions {
  /** How many, up to 254, from `worker-0` up; or their names, which may be the lab's own `nodes`. */
  nodes?: number | string[];
  /** Each then starts with a certificate from a CSR, in place of one that it signed itself. */
  serverTlsBootstrap?: boolean;
  version?: string;
}

/** Nodes whose kubelets are TLS servers on port 10250 of their own addresses. */
export function startKubelets(lab: Lab, { nodes = 3, serverTlsBootstrap, version = 'v1.34.3' }: KubeletOptions = {}) {
  return withTeardown(async (onStop) => {
    const addresses = await reserveAddresses();
    onStop(addresses.close);
    await bindGroup(lab.api, 'system:nodes', 'system:node-bootstrapper');
    const names = typeof nodes === 'number' ? Array.from({ length: nodes }, (_, index) => `worker-${index}`) : nodes;
    const kubelets: Awaited<ReturnType<typeof startKubelet>>[] = [];
    for (const node of names) {
      const kubelet = await startKubelet(lab, node, addresses.next(), version);
      onStop(kubelet.server.stop);
      if (!lab.nodes.includes(node))
        onStop(() => lab.api('DELETE', `/api/v1/nodes/${node}`).catch(unlessClusterStopped));
      await (serverTlsBootstrap ? kubelet.issue() : kubelet.selfSign());
      kubelets.push(kubelet);
    }
    return { kubelets };
  });
}

async function startKubelet(lab: Lab, node: string, host: string, kubeletVersion: string) {
  const { api, signers } = lab;
  const handler: RequestListener = (request, response) => {
    if (request.url === '/metrics') response.end(kubelet.metrics);
    else response.writeHead(404).end();
  };
  const server = await startTlsServer({ handler, clientCas: [signers.client] }, { host, port: PORT });
  await upsert(api, '/api/v1/nodes', { metadata: { name: node, labels: { 'kubernetes.io/hostname': node } } });
  await api('PATCH', `/api/v1/nodes/${node}/status`, {
    status: {
      conditions: readiness(true),
      addresses: [{ type: 'InternalIP', address: host }],
      daemonEndpoints: { kubeletEndpoint: { Port: PORT } },
      nodeInfo: { kubeletVersion },
    },
  });
  const identity = { commonName: `system:node:${node}`, organizations: ['system:nodes'] };

  const kubelet = {
    node,
    server,
    /** What `/metrics` answers, to any caller. */
    metrics: '',
    /** As a kubelet does by default: a year's leaf from a CA of its own, which it also sends. */
    async selfSign(options: CertificateOptions = {}): Promise<Certificate> {
      const dates = { notBefore: options.notBefore, notAfter: options.notAfter ?? fromNow(YEAR) };
      const now = Math.floor(Date.now() / 1000);
      const ca = await createCa({ commonName: `${node}-ca@${now}`, ...dates });
      const certificate = await issue(ca, { commonName: `${node}@${now}`, names: [node], ...options, ...dates });
      server.serving.certificate = certificate;
      return certificate;
    },
    /** A CSR from this node that is approved and issued. With `serve: false` the kubelet keeps what it had. */
    async issue({ serve = true, ...options }: CertificateOptions & { serve?: boolean } = {}): Promise<Certificate> {
      const wanted = { ...identity, names: [node, host], notAfter: fromNow(YEAR), ...options };
      const certificate = withChain(await issue(signers.client, wanted));
      const asNode = connectApi(() => ({ port: lab.apiserver(0).port }), await issue(signers.client, identity));
      const request = base64(await signingRequest(certificate));
      const spec = { request, signerName: KUBELET_SERVING, usages: ['digital signature', 'server auth'] };
      const { name } = (await asNode('POST', SIGNING_REQUESTS, { metadata: { generateName: 'csr-' }, spec })).metadata;
      await approve(api, name);
      await api('PATCH', `${SIGNING_REQUESTS}/${name}/status`, { status: { certificate: base64(certificate.cert) } });
      if (serve) server.serving.certificate = certificate;
      return certificate;
    },
  };
  return kubelet;
}
