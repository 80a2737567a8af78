import {
  asksForServiceCa,
  FOLLOWING_BUNDLES,
  findingBundles,
  probeSource,
  ROOT_CA,
  ROOT_CA_REMEDY,
  readingBundles,
  SERVICE_CA,
  SERVICE_CA_REMEDY,
} from '../../discover/config-map-bundles.ts';
import type { ConnectedContext } from '../../discover/context.ts';
import { listBundleMaps, mayList, storedIn } from '../../discover/namespace-copies.ts';
import { listingEverywhere } from '../../discover/permissions.ts';
import type { Discoverer } from '../../discover/workload.ts';
import { CONTROLLER_MANAGER } from '../../model/cluster.ts';
import type { BundleObservation } from '../../model/trust.ts';
import { AREA } from './names.ts';
import { LISTING_BUNDLES, trustManagerBundles } from './trust-manager.ts';

const LISTING_CONFIG_MAPS = listingEverywhere('', 'configmaps', {
  ...FOLLOWING_BUNDLES,
  exposes: 'EVERY CONFIGMAP of the cluster, with whatever settings people keep there',
});

/** The copies of trust bundles that controllers keep in namespaces. */
export const workloadBundles: Discoverer = {
  name: 'workload-bundles',
  area: 'workloads',
  kind: 'untrusted',
  permissions: (_, { cli }) => [
    ...readingBundles(cli === 'oc' ? [ROOT_CA, SERVICE_CA] : [ROOT_CA]),
    LISTING_CONFIG_MAPS,
    LISTING_BUNDLES,
  ],
  ...findingBundles(readBundles),
};

async function readBundles(context: ConnectedContext): Promise<BundleObservation[]> {
  if (!(await mayList(context, AREA, LISTING_CONFIG_MAPS, 'the CA bundles in namespaces'))) return [];
  const found = await Promise.all([
    rootCaCopies(context),
    context.profile.cli === 'oc' ? serviceCaCopies(context) : [],
    trustManagerBundles(context),
  ]);
  return found.flat();
}

async function rootCaCopies(context: ConnectedContext): Promise<BundleObservation> {
  const [source, listed] = await Promise.all([
    probeSource(context, ROOT_CA),
    listBundleMaps(context, {
      area: AREA,
      selector: { fieldSelector: `metadata.name=${ROOT_CA.name}` },
      keep: ({ metadata }) => metadata.namespace !== ROOT_CA.namespace,
    }),
  ]);
  return {
    id: `workloads/${ROOT_CA.name}`,
    name: `${ROOT_CA.name} in namespaces`,
    component: CONTROLLER_MANAGER,
    area: 'workloads',
    source,
    copies: listed.items.map((map) => storedIn(context, listed, map, ROOT_CA.keys)),
    copiesFoundBy: 'list',
    dependsOn: listed.dependsOn(),
    remedy: ROOT_CA_REMEDY,
  };
}

/** An annotation asks for it, and no selector finds those, so all ConfigMaps are listed. */
async function serviceCaCopies(context: ConnectedContext): Promise<BundleObservation> {
  const key = 'service-ca.crt';
  const [source, listed] = await Promise.all([
    probeSource(context, SERVICE_CA),
    listBundleMaps(context, { area: AREA, key, keep: ({ metadata }) => asksForServiceCa(metadata.annotations) }),
  ]);
  return {
    id: 'workloads/service-ca',
    name: 'service-ca in namespaces',
    component: 'service-ca',
    area: 'workloads',
    source,
    copies: listed.items.map((map) => storedIn(context, listed, map, [key])),
    copiesFoundBy: 'list',
    dependsOn: listed.dependsOn(),
    remedy: SERVICE_CA_REMEDY,
  };
}
