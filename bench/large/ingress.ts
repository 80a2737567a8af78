import { type Certificate, until } from '../../test/lab/index.ts';
import { startTraefik } from '../../test/lab/workloads/index.ts';
import { makeMany } from './bulk-api.ts';
import { manage } from './cert-manager.ts';
import { type Area, lastOf, type Site } from './site.ts';

/** Ingresses with a host and a Secret each, on three real Traefik replicas. */
export async function buildIngress(site: Site, count: number): Promise<Area> {
  const traefik = await startTraefik(site.lab, { replicas: 3 });
  site.onStop(traefik.stop);
  const [ip] = traefik.address.split(':');

  // Otherwise each replica would load all certificates again after every few writes.
  for (const pod of traefik.pods) traefik.stall(pod);
  const hosts = await makeMany(count, async (index) => {
    const [namespace, name] = [site.namespaceOf(index), `site-${index}`];
    const host = `${name}.example.test`;
    const managed = await manage(site, { namespace, name }, host);
    const ingresses = `/apis/networking.k8s.io/v1/namespaces/${namespace}/ingresses`;
    await site.api('POST', ingresses, {
      metadata: { name },
      spec: { ingressClassName: 'traefik', tls: [{ hosts: [host], secretName: managed.secret }], rules: [{ host }] },
    });
    await site.api('PATCH', `${ingresses}/${name}/status`, { status: { loadBalancer: { ingress: [{ ip }] } } });
    return { host, ...managed };
  });
  await traefik.resume();

  async function untilServed(pods: typeof traefik.pods, host: string, { sha256 }: Certificate): Promise<void> {
    for (const pod of pods) {
      const serves = async (): Promise<boolean> => (await pod.served(host)).sha256 === sha256;
      await until(`${pod.name} serves ${host}`, serves, { intervalMs: 500 });
    }
  }
  for (const { host, first } of hosts.toReversed()) await untilServed(traefik.pods, host, first);

  return {
    certificates: count,
    sockets: hosts.flatMap(({ host }) => traefik.pods.map(({ address }) => ({ address, serverName: host }))),
    async plantStuckRotation() {
      const [stuck, { host, renew }] = [lastOf(traefik.pods), lastOf(hosts)];
      traefik.stall(stuck);
      await untilServed(traefik.pods.slice(0, -1), host, await renew());
      return { area: 'ingress', replica: stuck.name };
    },
  };
}
