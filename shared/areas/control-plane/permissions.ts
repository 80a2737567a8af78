import { type ConnectedContext, recordProbe } from '../../discover/context.ts';
import { detectByPods } from '../../discover/distributions/detect.ts';
import type { CertificateProfile, ComponentProfile, Profile } from '../../discover/distributions/profile.ts';
import {
  FORWARDING_PORTS,
  listingCsrs,
  metricsRules,
  READ,
  readingCaBundle,
  readingMetrics,
  readingNamed,
  readingPods,
} from '../../discover/permissions.ts';
import type { Permission } from '../../kube/permission.ts';
import { SLICES_FROM } from '../../kube/resources/endpoint-slice.ts';
import type { ObjectKey } from '../../kube/resources/secrets.ts';
import { CANARY_NAMESPACE, type ClusterSpec } from '../../model/cluster.ts';
import { listStaticPods, POD_RULES } from './replicas.ts';

/** What only the cluster can tell. Each is absent where it was not asked, or did not say. */
interface ClusterNames {
  minor?: number;
  /** The certificates that users have added. */
  added?: CertificateProfile[];
  /** The names of each component's pods. */
  pods?: Record<string, string[] | undefined>;
}

export async function controlPlanePermissionsIn(context: ConnectedContext): Promise<Permission[]> {
  const { spec, profile, cluster } = context;
  // A cluster also looks generic to a caller that may not list those pods.
  if (profile.name === 'generic' && spec.profile === 'auto')
    await recordProbe(context, { ref: { kind: 'distribution' } }, detectByPods(context, cluster, 'component'));
  const [added, pods] = await Promise.all([
    profile.addedCertificates?.read(context),
    Promise.all(
      profile.components.map(async (component) => [
        component.name,
        (await listStaticPods(context, component))?.value?.map(({ pod }) => pod),
      ]),
    ),
  ]);
  return controlPlanePermissions(spec, profile, { minor: cluster.minor, added, pods: Object.fromEntries(pods) });
}

/** Every request that a check of this control plane can make. Entries may overlap. */
export function controlPlanePermissions(spec: ClusterSpec, profile: Profile, names: ClusterNames = {}): Permission[] {
  const own = profile.components.flatMap(({ certificates, storedOnly = [] }) => [...certificates, ...storedOnly]);
  const certificates = [...own, ...(names.added ?? [])];
  const secretsOf = ({ source, copies = [] }: CertificateProfile): ObjectKey[] => (source ? [source, ...copies] : []);
  const stored = (usage: CertificateProfile['usage']): ObjectKey[] =>
    certificates.filter((each) => each.usage === usage).flatMap(secretsOf);
  return [
    ...(profile.permissions ?? []),
    ...ofCluster(spec, profile),
    ...profile.components.flatMap((component) => ofComponent(component, names)),
    ...readingNamed('secrets', stored('serving'), {
      tier: 'secrets',
      purpose: 'know which serving certificate is the current one',
      exposes: 'their PRIVATE KEYS, with which someone on the network path can pose as the server',
      rules: ['rotation-not-reflected', 'certificate-unusable'],
      caveat: names.added ? undefined : profile.addedCertificates?.caveat,
    }),
    ...readingNamed('secrets', stored('stored-only'), {
      tier: 'client-secrets',
      purpose: "follow the apiserver's client certificates and the signer of the kubelets' certificates",
      exposes:
        'their PRIVATE KEYS, with which someone can act as any user, and read etcd. This amounts to cluster-admin',
      rules: ['rotation-not-reflected', 'renewal-overdue', 'certificate-expired'],
    }),
    ...readingNamed('secrets', stored('client'), {
      tier: 'client-secrets',
      purpose: "follow the scheduler's and the controller manager's client certificates",
      exposes: "their PRIVATE KEYS. The controller manager's can read every Secret, so this amounts to cluster-admin",
      rules: ['rotation-not-reflected', 'renewal-overdue', 'certificate-expired'],
    }),
    ...profile.components.flatMap((component) => portForward(component, names.pods?.[component.name])),
    canary(spec),
  ];
}

function ofCluster(spec: ClusterSpec, { name, components, csrs }: Profile): Permission[] {
  const found: Permission[] = [];
  // Without this list, kubeadm and its relatives are taken for generic.
  if (name === 'generic' && spec.profile === 'auto')
    found.push(readingPods('kube-system', 'tell which distribution this is', POD_RULES));
  found.push(
    ...readingMetrics(components.filter(({ pods, endpointSlice }) => pods || endpointSlice).map((each) => each.name)),
  );
  if (components.some(({ pods }) => pods)) {
    found.push({
      ...READ,
      resource: 'nodes',
      purpose: 'give more time to a node that is being updated',
      exposes: 'the labels, addresses and conditions of any node whose name is known',
      rules: [],
    });
  }
  if (csrs) found.push(listingCsrs('find the requests of nodes that nobody has approved', ['csr-pending']));
  return found;
}

function ofComponent(component: ComponentProfile, { minor }: ClusterNames): Permission[] {
  const { name, pods, lease, endpointSlice, metricsPath, certificates, permissions = [] } = component;
  const found: Permission[] = [];
  const add = (permission: Omit<Permission, 'tier' | 'verbs'>): void => void found.push({ ...READ, ...permission });
  if (pods) {
    found.push(readingPods(pods.namespace, 'find the replicas and their restarts', POD_RULES));
  } else if (endpointSlice) {
    const addresses = {
      namespace: 'default',
      names: ['kubernetes'],
      purpose: 'find the apiservers',
      exposes: "the apiservers' addresses",
      rules: ['certificate-expired' as const, 'certificate-untrusted' as const],
    };
    add({ ...addresses, group: 'discovery.k8s.io', resource: 'endpointslices' });
    if (!minor || minor < SLICES_FROM) add({ ...addresses, resource: 'endpoints' });
  }
  found.push(...permissions);
  if (lease) {
    const lock = { namespace: lease.namespace, names: [lease.name], exposes: `which replica of ${name} leads` };
    const use = { ...lock, rules: ['leader-lost' as const] };
    add({ ...use, group: 'coordination.k8s.io', resource: 'leases', purpose: 'see that there is a leader' });
    if (lease.orConfigMap) add({ ...use, resource: 'configmaps', purpose: 'find the leader where there is no Lease' });
  }
  for (const { trust } of certificates) {
    if (typeof trust !== 'object') continue;
    found.push(...readingCaBundle(trust, 'verify replicas against the CAs that their clients use'));
  }
  if (metricsPath) {
    const [, , group, , resource, object = '', subresource] = metricsPath.split('/');
    add({
      group,
      resource: `${resource}/${subresource}`,
      names: [object],
      purpose: `read the 401s of ${name}`,
      exposes: `the metrics of ${name}`,
      rules: metricsRules(name),
    });
  }
  return found;
}

function portForward({ name, pods }: ComponentProfile, names: string[] | undefined): Permission[] {
  if (!pods || names?.length === 0) return [];
  return [
    {
      ...FORWARDING_PORTS,
      namespace: pods.namespace,
      names,
      purpose: 'reach a replica whose port is firewalled or bound to loopback',
      exposes: 'EVERY LOOPBACK PORT of the control-plane nodes, since these pods use the host network',
      rules: ['certificate-expired', 'certificate-untrusted', ...metricsRules(name)],
      caveat: names
        ? undefined
        : 'Port-forward is granted to every pod of those namespaces, since only the cluster can name the replicas. Run this without --profile to limit it.',
    },
  ];
}

function canary(spec: ClusterSpec): Permission {
  return {
    tier: 'canary',
    verbs: ['create', 'get', 'list', 'delete'],
    group: '',
    resource: 'pods',
    namespace: spec.canary?.namespace ?? CANARY_NAMESPACE,
    purpose: 'prove that the scheduler works, with a pod that never runs',
    exposes: 'running any pod that the namespace admits, with its Secrets and service accounts',
    rules: ['scheduler-stalled'],
  };
}
