import { timestamp } from './mirror-pod.ts';
import { createCa, DAY, fromNow, issue } from './pki.ts';
import { LOOPBACK } from './ports.ts';
import type { Site } from './site.ts';
import { startTlsServer } from './workloads/tls-server.ts';

export function nodeNames({ replicas }: Site): string[] {
  return [...new Set(replicas.map(({ node }) => node))];
}

export function readiness(ready: boolean) {
  const [status, reason] = ready ? ['True', 'KubeletReady'] : ['Unknown', 'NodeStatusUnknown'];
  return [{ type: 'Ready', status, reason, lastHeartbeatTime: timestamp(), lastTransitionTime: timestamp() }];
}

/** One TLS server stands for the kubelets of all nodes. It has a CA of its own, and refuses every request. */
export async function createNodes(site: Site): Promise<void> {
  const notAfter = fromNow(3650 * DAY);
  const certificate = await issue(await createCa({ commonName: 'kubelet-ca', notAfter }), {
    commonName: 'kubelet',
    notAfter,
  });
  const kubelet = await startTlsServer({ certificate, handler: (_, response) => void response.writeHead(404).end() });
  site.onStop(kubelet.stop);
  const labels = { 'node-role.kubernetes.io/master': '', 'node-role.kubernetes.io/control-plane': '' };
  const creating = nodeNames(site).map((name) =>
    site.api('POST', '/api/v1/nodes', {
      metadata: { name, labels: { ...labels, 'kubernetes.io/hostname': name } },
      spec: { taints: [{ key: 'node-role.kubernetes.io/master', effect: 'NoSchedule' }] },
      status: {
        conditions: readiness(true),
        addresses: [{ type: 'InternalIP', address: LOOPBACK }],
        // Without this, a port-forward would go to whatever listens on this machine's port 10250.
        daemonEndpoints: { kubeletEndpoint: { Port: kubelet.port } },
      },
    }),
  );
  await Promise.all(creating);
}

export function nodeVerbs({ api, replicas }: Site) {
  const on = (node: string) => replicas.filter((replica) => replica.node === node);
  const setUnschedulable = async (node: string, unschedulable: boolean) => {
    await api('PATCH', `/api/v1/nodes/${node}`, { spec: { unschedulable } });
  };
  const setReady = (node: string, ready: boolean) =>
    api('PATCH', `/api/v1/nodes/${node}/status`, { status: { conditions: readiness(ready) } });
  return {
    cordon: (node: string) => setUnschedulable(node, true),
    uncordon: (node: string) => setUnschedulable(node, false),
    /** The first half of a reboot: the node is not ready and its replicas are down. */
    async shutDown(node: string): Promise<void> {
      await setReady(node, false);
      for (const replica of on(node).toReversed()) await replica.stop();
    },
    async boot(node: string): Promise<void> {
      for (const replica of on(node)) await replica.start();
      await setReady(node, true);
    },
  };
}
