import { createAccess } from './access.ts';
import { auditLog } from './audit.ts';
import { startBalancer } from './balancer.ts';
import { beginCaRotation, type CaRotationOptions } from './ca-rotation.ts';
import { COMPONENT_NAMES, type Component } from './components.ts';
import { controllerVerbs } from './controllers.ts';
import { rotateFrontProxyClient } from './front-proxy.ts';
import { leaderOf } from './leader.ts';
import { createNodes, nodeNames, nodeVerbs } from './nodes.ts';
import { createNamespaces, createResources } from './openshift.ts';
import { DEFAULTS, type LabOptions, type Settings } from './options.ts';
import type { CertificateOptions } from './pki.ts';
import { LOOPBACK, silentPort } from './ports.ts';
import { prepareSite } from './prepare.ts';
import type { Replica } from './replica.ts';
import { shareApiserver } from './reuse.ts';
import { createRollouts } from './rollout.ts';
import { createRotation } from './rotation.ts';
import { createServiceCa } from './service-ca.ts';
import type { Site } from './site.ts';
import { type OnStop, withTeardown } from './teardown.ts';

export type { CertificateName } from './catalog.ts';
export type { Component } from './components.ts';
export type { LabOptions } from './options.ts';
export { type Certificate, DAY, fromNow, HOUR, MINUTE, SECOND } from './pki.ts';
export type { Replica } from './replica.ts';
export { REASONS, type Rollout } from './rollout.ts';
export { until } from './wait.ts';

export type Lab = Awaited<ReturnType<typeof startLab>>;

/** Starts a control plane of real processes on loopback. README.md beside this file describes it. */
export function startLab(options: LabOptions = {}) {
  return withTeardown((onStop) => build({ ...DEFAULTS, ...options }, onStop));
}

async function build(settings: Settings, onStop: OnStop) {
  if (settings.apiservers < 1) throw new Error('A lab needs at least one apiserver.');
  const site = await prepareSite(settings, onStop);
  const replicasOf = (component: Component) => site.replicas.filter((replica) => replica.component === component);
  const apiservers = replicasOf('kube-apiserver');
  const controllers = site.replicas.filter((replica) => !apiservers.includes(replica));

  const rotation = await createRotation(site);
  if (settings.layout === 'kubeadm') for (const node of nodeNames(site)) await rotation.verbs.renewNode(node);
  else site.replicas.forEach(rotation.installAll);

  await Promise.all(apiservers.map((replica) => replica.start()));
  if (site.lease.pooled) await shareApiserver(site, replicaAt(site, 'kube-apiserver', 0), rotation);
  const balancer = await startBalancer(() => apiservers.filter(({ answering }) => answering));
  onStop(balancer.close);
  const server = `https://${LOOPBACK}:${balancer.port}`;

  const rollouts = createRollouts(site, rotation);
  const serviceCa = createServiceCa(site, rotation);
  const access = await createAccess(site, server);
  const layOut = async () => {
    await createNodes(site);
    if (settings.layout !== 'kubeadm') await Promise.all([rotation.storeAll(), serviceCa.store()]);
    if (settings.layout !== 'openshift') return;
    await createResources(site, balancer.port);
    for (const component of COMPONENT_NAMES) await rollouts.beginRollout(component, 'configmap "config-0" not found');
  };
  if (settings.layout !== 'kubeadm') await createNamespaces(site);
  await Promise.all([layOut(), ...controllers.map((replica) => replica.start())]);
  await Promise.all(site.replicas.map(({ mirror }) => mirror.restore()));
  await Promise.all([...new Set(controllers.map(({ component }) => component))].map((name) => leaderOf(site, name)));

  return {
    settings,
    /** Removed when the lab stops, so also a place for a story's own files. */
    folder: site.folder,
    server,
    balancerPort: balancer.port,
    closedPort: site.closedPort,
    etcdUrl: site.etcdUrl,
    signers: site.signers,
    caBundle: site.caBundle,
    api: site.api,
    nodes: nodeNames(site),
    replicas: site.replicas,
    apiservers,
    schedulers: replicasOf('kube-scheduler'),
    controllerManagers: replicasOf('kube-controller-manager'),
    apiserver: (index: number) => replicaAt(site, 'kube-apiserver', index),
    scheduler: (index: number) => replicaAt(site, 'kube-scheduler', index),
    controllerManager: (index: number) => replicaAt(site, 'kube-controller-manager', index),
    leader: (component: Component = 'kube-scheduler') => leaderOf(site, component),
    frontProxyCa: site.frontProxyCa,
    rotateFrontProxyClient: (options?: CertificateOptions) => rotateFrontProxyClient(site, options),
    auditLog: () => auditLog(site),
    beginCaRotation: (options?: CaRotationOptions) => beginCaRotation(site, rotation, access, options),
    ...access,
    ...serviceCa.verbs,
    ...rotation.verbs,
    ...rollouts,
    ...nodeVerbs(site),
    ...controllerVerbs(site),
    ...(await hidingVerbs(site)),
  };
}

function replicaAt({ replicas }: Site, component: Component, index: number): Replica {
  const replica = replicas.filter((candidate) => candidate.component === component)[index];
  if (!replica) throw new Error(`The lab has no ${component} number ${index}.`);
  return replica;
}

async function hidingVerbs(site: Site) {
  const silent = await silentPort();
  site.onStop(silent.close);
  const declare = async (replicas: Replica[], port?: number) => {
    for (const replica of replicas) replica.declaredPort = port ?? replica.port;
    await Promise.all(replicas.map(({ mirror }) => mirror.publish()));
  };
  return {
    silentPort: silent.port,
    /** Makes pods declare a port that leads nowhere, as a firewall would. The balancer still reaches them. */
    hide: (how: 'closed' | 'silent' = 'closed', replicas = site.replicas) =>
      declare(replicas, how === 'closed' ? site.closedPort : silent.port),
    reveal: () => declare(site.replicas),
  };
}
