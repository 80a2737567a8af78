import type { Json } from '../../test/lab/api.ts';
import { base64 } from '../../test/lab/kubeconfig.ts';
import { corePath, type Named } from '../../test/lab/objects.ts';
import { makeMany } from './bulk-api.ts';
import { type Managed, manage } from './cert-manager.ts';
import { deployment } from './pods.ts';
import { type Server, serverStarter } from './servers.ts';
import { type Area, lastOf, type Site } from './site.ts';
import { storePods } from './stored-objects.ts';

const PORT = 8443;
const KINDS = {
  // Headless, since the lab has only 254 cluster IPs.
  workloads: { prefix: 'app', pods: 3, clusterIP: 'None' },
  webhooks: { prefix: 'webhook', pods: 2, clusterIP: undefined },
};

interface Service extends Named, Managed {
  serverName: string;
  pods: (Server & { name: string })[];
}

export async function buildWorkloads(site: Site, count: number): Promise<Area> {
  return areaOf('workloads', await startServices(site, 'workloads', count));
}

export async function buildWebhooks(site: Site, count: number): Promise<Area & { services: Named[] }> {
  const services = await startServices(site, 'webhooks', count);
  for (const { namespace, name } of services) {
    await site.api('POST', '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations', {
      metadata: { name },
      webhooks: [
        {
          name: `${name}.lab.test`,
          clientConfig: { service: { namespace, name }, caBundle: base64(site.ca.cert) },
          admissionReviewVersions: ['v1'],
          sideEffects: 'None',
          // No such kind exists, so the apiserver never calls it.
          rules: [{ apiGroups: ['lab.test'], apiVersions: ['v1'], operations: ['CREATE'], resources: ['widgets'] }],
        },
      ],
    });
  }
  return { ...areaOf('webhooks', services), services };
}

/** Services whose pods mount and serve a Secret of cert-manager. */
async function startServices(site: Site, area: keyof typeof KINDS, count: number): Promise<Service[]> {
  const { prefix, pods: podCount, clusterIP } = KINDS[area];
  const startServer = await serverStarter(count * podCount, PORT, site.onStop);
  const objects: Json[] = [];
  const services = await makeMany(count, async (index) => {
    const [namespace, name] = [site.namespaceOf(index), `${prefix}-${index}`];
    const serverName = `${name}.${namespace}.svc`;
    const managed = await manage(site, { namespace, name }, serverName);
    await site.api('POST', corePath('services', { namespace }), {
      metadata: { name },
      spec: { clusterIP, selector: { app: name }, ports: [{ name: 'https', port: 443, targetPort: 'https' }] },
    });

    const newPod = deployment({ namespace, name }, { name: 'https', containerPort: PORT }, managed.secret);
    const pods: Service['pods'] = [];
    for (let ordinal = 0; ordinal < podCount; ordinal++) {
      const server = await startServer(managed.first);
      const pod = newPod(site.nodeOf(index * podCount + ordinal), server.host);
      objects.push(pod);
      pods.push({ ...server, name: pod.metadata.name });
    }
    return { namespace, name, serverName, pods, ...managed };
  });
  await storePods(site.lab, objects);
  return services;
}

function areaOf(area: keyof typeof KINDS, services: readonly Service[]): Area {
  return {
    certificates: services.length,
    sockets: services.flatMap(({ pods, serverName }) => pods.map(({ address }) => ({ address, serverName }))),
    async plantStuckRotation() {
      const { pods, renew } = lastOf(services);
      const next = await renew();
      for (const pod of pods.slice(0, -1)) pod.serve(next);
      return { area, replica: lastOf(pods).name };
    },
  };
}
