import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { type Lab, startLab } from '../../test/lab/index.ts';
import { apply, ensureNamespace } from '../../test/lab/objects.ts';
import { createCa, createKey, DAY, fromNow } from '../../test/lab/pki.ts';
import { run } from '../../test/lab/process.ts';
import { withTeardown } from '../../test/lab/teardown.ts';
import { ETCD_NAMESPACES } from '../../test/lab/workloads/etcd-pod.ts';
import type { NamedSocket } from '../blackbox.ts';
import { type CheckFiles, checkFiles } from '../check-files.ts';
import { CLI, sum } from '../measure.ts';
import { bulkApi, makeMany } from './bulk-api.ts';
import { defineCertManager } from './cert-manager.ts';
import { buildDefinitions } from './definitions.ts';
import { buildIngress } from './ingress.ts';
import { buildNodes } from './nodes.ts';
import { buildPlainDeployments } from './plain-deployments.ts';
import { buildWebhooks, buildWorkloads } from './services.ts';
import type { Area, Site } from './site.ts';
import type { Sizes } from './sizes.ts';

export const CLUSTER_NAME = 'large';

export interface LargeCluster {
  lab: Lab;
  /** Has what `rbac --cover all` grants, and so reads no Secret of these areas. */
  kubeconfig: string;
  areas: Area[];
  /** Outside the control plane. Each kubelet has one. */
  certificates: number;
  sockets: NamedSocket[];
  /** Writes a configuration with `cover: all`, whose database is empty. */
  newConfig(): CheckFiles;
  stop(): Promise<void>;
}

/** Installs rotawatch as the manual says, and gives its kubeconfig. */
async function install(lab: Lab): Promise<string> {
  const rotawatch = (...args: string[]): Promise<string> =>
    run([process.execPath, CLI, ...args, '--kubeconfig', lab.kubeconfig], { cwd: lab.folder });
  // The members start later, and rbac grants nothing in a namespace that is not there.
  await ensureNamespace(lab.api, ETCD_NAMESPACES.openshift);
  const manifest = await rotawatch('rbac', '--cover', 'all', '--secrets-in', ETCD_NAMESPACES.openshift);
  for (const document of parseAllDocuments(manifest)) await apply(lab, document.toJS());
  const kubeconfig = join(lab.folder, 'rotawatch.kubeconfig');
  await rotawatch('credential', '-o', kubeconfig);
  return kubeconfig;
}

/** A healthy cluster on one real apiserver. */
export function startLargeCluster(sizes: Sizes): Promise<LargeCluster> {
  return withTeardown(async (onStop) => {
    const lab = await startLab({ apiservers: 1, schedulers: 0 });
    onStop(lab.stop);
    const site: Site = {
      lab,
      api: bulkApi(lab),
      ca: await createCa({ commonName: 'issuer', notBefore: fromNow(-365 * DAY) }),
      key: await createKey(),
      namespaceOf: (index) => `team-${index % sizes.namespaces}`,
      nodeOf: (index) => `worker-${index % (sizes.nodes - lab.nodes.length)}`,
      onStop,
    };
    await defineCertManager(site);
    await makeMany(sizes.namespaces, (index) => ensureNamespace(site.api, site.namespaceOf(index)));
    const nodes = await buildNodes(site, sizes.nodes);
    const workloads = await buildWorkloads(site, sizes.workloads);
    const webhooks = await buildWebhooks(site, sizes.webhooks);
    await buildPlainDeployments(site, sizes.pods - workloads.sockets.length - webhooks.sockets.length);
    await buildDefinitions(site, sizes.definitions, webhooks.services);
    // Traefik watches Secrets and Services, so it starts when the others have been written.
    const areas = [nodes, workloads, webhooks, await buildIngress(site, sizes.hosts)];
    const kubeconfig = await install(lab);

    return {
      lab,
      kubeconfig,
      areas,
      certificates: sum(areas.map(({ certificates }) => certificates)),
      sockets: areas.flatMap(({ sockets }) => sockets),
      newConfig: () => checkFiles(lab.folder, { name: CLUSTER_NAME, kubeconfig, cover: 'all' }),
    };
  });
}
