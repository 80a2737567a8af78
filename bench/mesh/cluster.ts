import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startBulkApi } from '../../test/areas/bulk-api.ts';
import type { Json } from '../../test/lab/api.ts';
import type { Lab } from '../../test/lab/index.ts';
import { createKey, DAY, issue } from '../../test/lab/pki.ts';
import { withTeardown } from '../../test/lab/teardown.ts';
import { installedAt } from '../../test/lab/workloads/mesh-pods.ts';
import { ownership } from '../../test/lab/workloads/pod.ts';
import { startDelay } from '../delay.ts';
import type { StartControlPlane } from './control-planes.ts';
import { APPLICATION_PORT, meshedPod } from './pods.ts';
import { proxyStarter } from './proxies.ts';

export const SIZE = { namespaces: 100, workloads: 1000, pods: 5000, nodes: 200 };
export const CLUSTER_NAME = 'meshed';

export type MeshedCluster = Awaited<ReturnType<typeof startMeshedCluster>>;

function serviceOf(namespace: string, name: string): Json {
  const ports = [{ name: 'http', protocol: 'TCP', port: 80, targetPort: APPLICATION_PORT }];
  return { metadata: { namespace, name }, spec: { clusterIP: 'None', selector: { app: name }, ports } };
}

/** A healthy mesh. Its control plane is in the lab, and a proxy adds the meshed pods to the lab's lists. */
export function startMeshedCluster(lab: Lab, startControlPlane: StartControlPlane) {
  return withTeardown(async (onStop) => {
    const namespaces = Array.from({ length: SIZE.namespaces }, (_, index) => `team-${index}`);
    const controlPlane = await startControlPlane(lab, namespaces);
    onStop(controlPlane.stop);
    const { issuer, subjectOf, injection, port } = controlPlane;
    const key = await createKey();
    let notBefore = installedAt();
    const startProxy = proxyStarter(port, onStop);

    const [pods, services]: [Json[], Json[]] = [[], []];
    for (let index = 0; index < SIZE.workloads; index++) {
      const [namespace, workload] = [`team-${index % SIZE.namespaces}`, `app-${index}`];
      const makeLeaf = () => {
        const notAfter = new Date(notBefore.getTime() + DAY);
        return issue(issuer, { ...subjectOf(namespace, workload), usage: 'both', key, notBefore, notAfter });
      };
      const { podName } = ownership('Deployment', workload);
      for (let ordinal = 0; ordinal < SIZE.pods / SIZE.workloads; ordinal++) {
        const [name, node] = [`${podName(ordinal)}${ordinal}`, `worker-${pods.length % SIZE.nodes}`];
        pods.push(meshedPod(workload, { namespace, name, node, host: await startProxy(makeLeaf) }, injection));
      }
      services.push(serviceOf(namespace, workload));
    }
    const api = await startBulkApi(lab);
    onStop(api.stop);
    await api.add('/api/v1/pods', pods);
    await api.add('/api/v1/services', services);

    // This proxy adds no delay, and is there to count.
    const counter = await startDelay(0);
    onStop(async () => counter.close());
    const kubeconfig = JSON.parse(readFileSync(api.kubeconfig, 'utf8'));
    kubeconfig.clusters[0].cluster['proxy-url'] = counter.url;
    writeFileSync(api.kubeconfig, JSON.stringify(kubeconfig));

    return {
      controlPlane,
      folder: lab.folder,
      podBytes: JSON.stringify(pods[0]).length,
      traffic: counter.counts,
      /** Writes a configuration that leaves out Kubernetes' control plane, and so has the least to compare with. */
      configFor(cover: string[]): { config: string; state: string } {
        const stem = join(lab.folder, [controlPlane.name, ...cover].join('-'));
        const [config, state] = [`${stem}.yaml`, `${stem}.db`];
        const cluster = { name: CLUSTER_NAME, kubeconfig: api.kubeconfig, profile: 'none', timeout: '2m' };
        writeFileSync(config, JSON.stringify({ cover, state, clusters: [cluster] }));
        return { config, state };
      },
      expireLeaves(): void {
        notBefore = new Date(notBefore.getTime() - DAY);
      },
    };
  });
}
