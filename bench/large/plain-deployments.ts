import type { Json } from '../../test/lab/api.ts';
import { corePath, type Named } from '../../test/lab/objects.ts';
import { makeMany } from './bulk-api.ts';
import { filler } from './filler.ts';
import { deployment } from './pods.ts';
import { reserveHosts } from './servers.ts';
import type { Site } from './site.ts';
import { storePods } from './stored-objects.ts';

const MOST_REPLICAS = 9;
const SERVICE_EVERY = 3;

/** This many pods that serve no TLS, in the namespaces of those that do. Some are behind a Service. */
export async function buildPlainDeployments(site: Site, count: number): Promise<void> {
  const hosts = await reserveHosts(count, site.onStop);
  const fill = filler('plain');
  const pods: Json[] = [];
  const services: Named[] = [];
  for (let index = 0; pods.length < count; index++) {
    const named = { namespace: site.namespaceOf(index), name: `${fill.words(1)}-api-${index}` };
    const newPod = deployment(named, { name: 'http', containerPort: 8080 });
    const end = Math.min(count, pods.length + fill.number(1, MOST_REPLICAS));
    while (pods.length < end) pods.push(newPod(site.nodeOf(pods.length), hosts[pods.length] as string));
    if (index % SERVICE_EVERY === 0) services.push(named);
  }
  await storePods(site.lab, pods);
  await makeMany(services.length, (index) => {
    const { namespace, name } = services[index] as Named;
    return site.api('POST', corePath('services', { namespace }), {
      metadata: { name },
      spec: { clusterIP: 'None', selector: { app: name }, ports: [{ name: 'http', port: 80, targetPort: 'http' }] },
    });
  });
}
