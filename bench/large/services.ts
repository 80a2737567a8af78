import type { Json } from '../../test/lab/api.ts';
import { base64 } from '../../test/lab/kubeconfig.ts';
import { corePath, type Named } from '../../test/lab/objects.ts';
import { createPod } from '../../test/lab/workloads/pod.ts';
import { makeMany } from './bulk-api.ts';
import { type Managed, manage } from './cert-manager.ts';
import { createConvertedDefinition } from './definitions.ts';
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
type Kind = keyof typeof KINDS;

interface Pod extends Server {
  object: Json;
}

interface Service extends Named, Managed {
  serverName: string;
  pods: Pod[];
  /** Starts a server with the first certificate. Its pod is not yet in the cluster. */
  addPod(): Promise<Pod>;
}

export async function buildWorkloads(site: Site, count: number): Promise<Area> {
  const { services } = await startServices(site, 'workloads', count);
  return {
    ...areaOf('workloads', services),
    async plantWithNewObject() {
      const service = services[0] as Service;
      await createByApi(site, await service.addPod());
      return { area: 'workloads', replica: await rotateAllButLast(service), newObject: 'pod' };
    },
  };
}

export async function buildWebhooks(site: Site, count: number): Promise<Area & { services: Named[] }> {
  const { services, startService } = await startServices(site, 'webhooks', count);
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
  return {
    ...areaOf('webhooks', services),
    services,
    // Only the definition says that this Service is a webhook.
    async plantWithNewObject() {
      const service = await startService(count);
      for (const pod of service.pods) await createByApi(site, pod);
      await createConvertedDefinition(site, service);
      return { area: 'webhooks', replica: await rotateAllButLast(service), newObject: 'CRD' };
    },
  };
}

/** Services whose pods mount and serve a Secret of cert-manager. There are addresses for one more. */
async function startServices(site: Site, kind: Kind, count: number) {
  const { prefix, pods: podCount, clusterIP } = KINDS[kind];
  const startServer = await serverStarter((count + 1) * podCount, PORT, site.onStop);
  async function startService(index: number): Promise<Service> {
    const [namespace, name] = [site.namespaceOf(index), `${prefix}-${index}`];
    const serverName = `${name}.${namespace}.svc`;
    const managed = await manage(site, { namespace, name }, serverName);
    await site.api('POST', corePath('services', { namespace }), {
      metadata: { name },
      spec: { clusterIP, selector: { app: name }, ports: [{ name: 'https', port: 443, targetPort: 'https' }] },
    });

    const podOn = deployment({ namespace, name }, { name: 'https', containerPort: PORT }, managed.secret);
    const pods: Pod[] = [];
    async function addPod(): Promise<Pod> {
      const server = await startServer(managed.first);
      pods.push({ ...server, object: podOn(site.nodeOf(index * podCount + pods.length), server.host) });
      return lastOf(pods);
    }
    while (pods.length < podCount) await addPod();
    return { namespace, name, serverName, pods, addPod, ...managed };
  }
  const services = await makeMany(count, startService);
  await storePods(
    site.lab,
    services.flatMap(({ pods }) => pods.map(({ object }) => object)),
  );
  return { services, startService };
}

/** As a controller and a kubelet would, so that the pod has the time and the version of a new one. */
function createByApi({ api }: Site, { host, object: { metadata, spec } }: Pod): Promise<void> {
  const { namespace, name, labels, annotations, ownerReferences } = metadata;
  const template = { metadata: { labels, annotations, ownerReferences }, spec };
  return createPod(api, { namespace, name, host, node: spec.nodeName }, template);
}

/** Gives the name of the pod that keeps the old certificate. */
async function rotateAllButLast({ pods, renew }: Service): Promise<string> {
  const next = await renew();
  for (const pod of pods.slice(0, -1)) pod.serve(next);
  return lastOf(pods).object.metadata.name;
}

function areaOf(area: Kind, services: readonly Service[]): Area {
  return {
    certificates: services.length,
    sockets: services.flatMap(({ pods, serverName }) => pods.map(({ address }) => ({ address, serverName }))),
    plantStuckRotation: async () => ({ area, replica: await rotateAllButLast(lastOf(services)) }),
  };
}
