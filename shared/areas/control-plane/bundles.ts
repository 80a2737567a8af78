import {
  type BundlePlace,
  findingBundles,
  probeBundle,
  ROOT_CA,
  ROOT_CA_REMEDY,
  readingBundles,
  refOfBundle,
  SERVICE_CA,
  SERVICE_CA_REMEDY,
} from '../../discover/config-map-bundles.ts';
import type { ConnectedContext } from '../../discover/context.ts';
import type { Profile } from '../../discover/distributions/profile.ts';
import type { Discoverer } from '../../discover/workload.ts';
import { qualifiedName } from '../../kube/resources/secrets.ts';
import { APISERVER, CONTROLLER_MANAGER } from '../../model/cluster.ts';
import { API_PROBE, probeId } from '../../model/probe.ts';
import { command } from '../../model/remedy.ts';
import type { BundleObservation, StoredBundle } from '../../model/trust.ts';

interface KnownBundle extends Pick<BundleObservation, 'name' | 'component' | 'role' | 'remedy'> {
  source?: BundlePlace;
  copies: BundlePlace[];
}

const PUBLISHED = 'extension-apiserver-authentication';

const EVERYWHERE: KnownBundle[] = [
  {
    name: ROOT_CA.name,
    component: CONTROLLER_MANAGER,
    role: 'verifies-apiservers',
    source: ROOT_CA,
    copies: [],
    remedy: ROOT_CA_REMEDY,
  },
  {
    name: PUBLISHED,
    component: APISERVER,
    role: 'published-by-apiservers',
    copies: [{ namespace: 'kube-system', name: PUBLISHED, keys: ['client-ca-file', 'requestheader-client-ca-file'] }],
    remedy: [
      'Each apiserver adds its client CAs to it, and the scheduler and aggregated APIs take theirs from it. See in the log of an apiserver why it cannot write it.',
    ],
  },
];

const MANAGED = 'openshift-config-managed';
const inOpenshift = (namespace: string, name: string): BundlePlace => ({ namespace, name, keys: ['ca-bundle.crt'] });
const BY_OPERATORS = [
  'Operators make these copies. See which is degraded, and why:',
  command`oc describe clusteroperator kube-apiserver kube-controller-manager`,
];

const ON_OPENSHIFT: KnownBundle[] = [
  {
    name: 'client-ca',
    component: APISERVER,
    source: inOpenshift('openshift-kube-apiserver', 'client-ca'),
    copies: [
      inOpenshift(MANAGED, 'kube-apiserver-client-ca'),
      inOpenshift('openshift-kube-controller-manager', 'client-ca'),
    ],
    remedy: BY_OPERATORS,
  },
  {
    name: 'aggregator-client-ca',
    component: APISERVER,
    source: inOpenshift(MANAGED, 'kube-apiserver-aggregator-client-ca'),
    copies: [APISERVER, CONTROLLER_MANAGER].map((name) => inOpenshift(`openshift-${name}`, 'aggregator-client-ca')),
    remedy: BY_OPERATORS,
  },
  {
    name: 'service-ca',
    component: 'service-ca',
    source: SERVICE_CA,
    copies: [inOpenshift(MANAGED, 'service-ca')],
    remedy: SERVICE_CA_REMEDY,
  },
];

function bundlesOf({ name }: Profile): KnownBundle[] {
  if (name === 'none') return [];
  return name === 'openshift' ? [...EVERYWHERE, ...ON_OPENSHIFT] : EVERYWHERE;
}

/** The trust bundles of the control plane itself. */
export const controlPlaneBundles: Discoverer = {
  name: 'bundles',
  area: 'control-plane',
  kind: 'trusted',
  permissions: (_, profile) =>
    readingBundles(bundlesOf(profile).flatMap(({ source, copies }) => (source ? [source, ...copies] : copies))),
  ...findingBundles(readBundles),
};

async function readBundles(context: ConnectedContext): Promise<BundleObservation[]> {
  const known = bundlesOf(context.profile);
  if (known.length === 0) return [];
  // They are granted together, so a cluster that has not opted in gets one refused request and no more.
  const failure = (await probeBundle(context, ROOT_CA))?.certificates.failure;
  const read = async (place: BundlePlace): Promise<StoredBundle | undefined> =>
    failure?.kind === 'forbidden'
      ? { location: qualifiedName(place), certificates: { probe: probeId(refOfBundle(place)), failure } }
      : probeBundle(context, place);
  return Promise.all(
    known.map(async (bundle): Promise<BundleObservation> => {
      const [source, ...copies] = await Promise.all([bundle.source && read(bundle.source), ...bundle.copies.map(read)]);
      return {
        ...bundle,
        id: `control-plane/${bundle.name}`,
        area: 'control-plane',
        source,
        copies: copies.filter((copy) => copy !== undefined),
        copiesFoundBy: 'name',
        dependsOn: [API_PROBE],
      };
    }),
  );
}
