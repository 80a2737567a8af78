import type { Json } from './api.ts';
import { INTERNAL_HOST, NAMED_SECRET } from './catalog.ts';
import { COMPONENT_NAMES, COMPONENTS, type Component, leaseNamespace } from './components.ts';
import { hostNetworkStatus, IMAGE } from './mirror-pod.ts';
import { apply, defineKind, ensureNamespace, writeTlsSecret } from './objects.ts';
import { createCa, issue, withChain } from './pki.ts';
import type { Replica } from './replica.ts';
import { answeringApiservers, type Site } from './site.ts';

const CONFIG = 'config.openshift.io';
const OPERATOR = 'operator.openshift.io';
const RBAC = 'rbac.authorization.k8s.io';

const plural = (kind: string) => `${kind.toLowerCase()}s`;

export function operatorPath(component: Component): string {
  return `/apis/${OPERATOR}/v1/${plural(COMPONENTS[component].operatorKind)}/cluster`;
}

export async function createNamespaces(site: Site): Promise<void> {
  const { api, settings } = site;
  const own = COMPONENT_NAMES.map((component) => COMPONENTS[component].namespace);
  const names = [...own, 'openshift-config', 'openshift-config-managed', 'openshift-service-ca'];
  await Promise.all(names.map((name) => api('POST', '/api/v1/namespaces', { metadata: { name } })));
  if (settings.release === '1.17.5' && settings.layout === 'openshift') {
    await allowConfigMapLock(site, 'kube-scheduler');
    await allowConfigMapLock(site, 'kube-controller-manager');
  }
}

/** OpenShift's own resources, as plain custom resources on a stock apiserver. */
export async function createResources(site: Site, balancerPort: number): Promise<void> {
  const namedCertificates = [{ names: site.settings.namedHosts, servingCertificate: { name: NAMED_SECRET } }];
  await Promise.all([
    createSingleton(site, CONFIG, 'Infrastructure', {
      spec: { platformSpec: { type: 'None' } },
      status: {
        infrastructureName: 'lab',
        platform: 'None',
        apiServerURL: `https://${COMPONENTS['kube-apiserver'].serverName}:${balancerPort}`,
        apiServerInternalURI: `https://${INTERNAL_HOST}:${balancerPort}`,
        controlPlaneTopology: 'HighlyAvailable',
      },
    }),
    createSingleton(site, CONFIG, 'APIServer', { spec: { servingCerts: { namedCertificates } } }),
    ...COMPONENT_NAMES.map((component) =>
      createSingleton(site, OPERATOR, COMPONENTS[component].operatorKind, {
        spec: { managementState: 'Managed', forceRedeploymentReason: '' },
      }),
    ),
    storeOtherCertificates(site),
    ...site.replicas.flatMap((replica) => [createGuardPod(site, replica), createInstallerPod(site, replica, 1)]),
  ]);
}

/** Secrets that OpenShift has and that no process of the lab reads. The copy of csr-signer lacks the chain. */
async function storeOtherCertificates({ api }: Site): Promise<void> {
  const signer = await createCa({ commonName: 'csr-signer-signer' });
  const csrSigner = await createCa({ commonName: 'kube-csr-signer', issuer: signer });
  const client = (commonName: string) => issue(signer, { commonName });
  const etcd = await client('etcd-client');
  const secrets = [
    ['openshift-kube-apiserver', 'aggregator-client', await client('system:openshift-aggregator')],
    ['openshift-kube-apiserver', 'kubelet-client', await client('system:kube-apiserver')],
    ['openshift-config', 'etcd-client', etcd],
    ['openshift-kube-apiserver', 'etcd-client', etcd],
    ['openshift-kube-controller-manager-operator', 'csr-signer', csrSigner],
    ['openshift-kube-controller-manager', 'csr-signer', withChain(csrSigner)],
  ] as const;
  await ensureNamespace(api, 'openshift-kube-controller-manager-operator');
  await Promise.all(
    secrets.map(([namespace, name, certificate]) => writeTlsSecret(api, { namespace, name }, certificate)),
  );
}

async function createSingleton(site: Site, group: string, kind: string, content: Json): Promise<void> {
  await defineKind({ api: site.api, apiservers: answeringApiservers(site) }, { group, kind, scope: 'Cluster' });
  await apply(site, {
    apiVersion: `${group}/v1`,
    kind,
    metadata: { name: 'cluster' },
    ...content,
  });
}

export function createInstallerPod(site: Site, replica: Replica, revision: number): Promise<void> {
  return createBystander(site, replica, `installer-${revision}-${replica.node}`, 'installer', 'Succeeded');
}

function createGuardPod(site: Site, replica: Replica): Promise<void> {
  const name = `${COMPONENTS[replica.component].podPrefix}-guard-${replica.node}`;
  return createBystander(site, replica, name, 'guard', 'Running');
}

/** A pod that shares a component's namespace, and must not be taken for a replica. */
async function createBystander(
  { api }: Site,
  replica: Replica,
  name: string,
  app: string,
  phase: string,
): Promise<void> {
  const pods = `/api/v1/namespaces/${replica.namespace}/pods`;
  await api('POST', pods, {
    metadata: { name, labels: { app } },
    spec: { nodeName: replica.node, restartPolicy: 'Never', containers: [{ name: app, image: IMAGE }] },
  });
  await api('PATCH', `${pods}/${name}/status`, { status: hostNetworkStatus(phase) });
}

async function allowConfigMapLock({ api }: Site, component: Component): Promise<void> {
  const base = `/apis/${RBAC}/v1/namespaces/${leaseNamespace('openshift', component)}`;
  const metadata = { name: `${component}-lock` };
  const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get', 'create', 'update'] }];
  await api('POST', `${base}/roles`, { metadata, rules });
  await api('POST', `${base}/rolebindings`, {
    metadata,
    roleRef: { apiGroup: RBAC, kind: 'Role', ...metadata },
    subjects: [{ apiGroup: RBAC, kind: 'User', name: `system:${component}` }],
  });
}
