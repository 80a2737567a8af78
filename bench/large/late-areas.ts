import { publishName } from '../../test/lab/dns.ts';
import type { Lab } from '../../test/lab/index.ts';
import { type LoadBalancerLab, loadBalancerLab } from '../../test/lab/load-balancers.ts';
import { startMoto } from '../../test/lab/moto.ts';
import { apply } from '../../test/lab/objects.ts';
import { type Certificate, createCa, DAY, fromNow, issue } from '../../test/lab/pki.ts';
import type { OnStop } from '../../test/lab/teardown.ts';
import { startEtcdMembers } from '../../test/lab/workloads/index.ts';
import { linkerdAnchor, startLinkerd } from '../../test/lab/workloads/linkerd.ts';
import { serverStarter } from './servers.ts';
import { lastOf, type Plant } from './site.ts';

// These areas do not grow with the cluster. They are added only to have a rotation stick in them.

export function controlPlaneOf(lab: Lab): Plant {
  return async () => {
    lab.hold(lab.apiserver(0));
    await lab.rotate('named');
    return { area: 'control-plane', replica: lab.apiserver(0).name };
  };
}

export async function addEtcd(lab: Lab, onStop: OnStop): Promise<Plant> {
  const etcd = await startEtcdMembers(lab);
  onStop(etcd.stop);
  return async () => {
    etcd.hold(lastOf(etcd.members));
    await etcd.rotate();
    return { area: 'etcd', replica: lastOf(etcd.members).name };
  };
}

/** A new anchor reaches every pod of Linkerd but one. */
export async function addMesh(lab: Lab, onStop: OnStop): Promise<Plant> {
  const mesh = await startLinkerd(lab);
  onStop(mesh.stop);
  const web = await mesh.addWorkload('team-0', 'meshed', { pods: 2 });
  return async () => {
    await mesh.setAnchors(mesh.anchor, await linkerdAnchor());
    await mesh.identity.restart();
    await web.restart(web.pods.slice(0, -1));
    return { area: 'mesh', replica: 'Deployment team-0/meshed' };
  };
}

interface Balancer {
  aws: LoadBalancerLab;
  ca: Certificate;
  plant: Plant;
}

/** An ALB on moto with two addresses. ACM's renewal reaches only one of them. */
export async function addBalancer(lab: Lab, onStop: OnStop): Promise<Balancer> {
  const [host, port] = ['store.example.test', 8443];
  const moto = await startMoto();
  onStop(moto.stop);
  Object.assign(process.env, moto.env);
  const aws = loadBalancerLab(moto);
  const ca = await createCa({ commonName: 'public CA', notBefore: fromNow(-365 * DAY) });
  const leafAged = (age: number) =>
    issue(ca, { names: [host], notBefore: fromNow(-age), notAfter: fromNow(198 * DAY - age) });
  const certificate = await aws.certificate(await leafAged(50 * DAY), { type: 'AMAZON_ISSUED' });
  const { dnsName } = await aws.balancer({ listeners: { [port]: [certificate.arn] } });
  const startServer = await serverStarter(2, port, onStop);
  const [healthy, stuck] = [await startServer(certificate.current), await startServer(certificate.current)];
  publishName(dnsName, [healthy.host, stuck.host]);
  await apply(lab, {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'Ingress',
    metadata: {
      namespace: 'team-0',
      name: 'store',
      annotations: { 'alb.ingress.kubernetes.io/listen-ports': JSON.stringify([{ HTTPS: port }]) },
    },
    spec: { ingressClassName: 'alb', rules: [{ host }] },
    status: { loadBalancer: { ingress: [{ hostname: dnsName }] } },
  });
  return {
    aws,
    ca,
    async plant() {
      await certificate.replace(await leafAged(DAY));
      healthy.serve(certificate.current);
      return { area: 'balancers', replica: stuck.address };
    },
  };
}
