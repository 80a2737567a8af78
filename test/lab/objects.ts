import { type Api, ignoring, type Json, upsert } from './api.ts';
import { base64 } from './kubeconfig.ts';
import { type Certificate, chain } from './pki.ts';
import { until } from './wait.ts';

/** A lab, or a node lab. */
export interface Cluster {
  api: Api;
  apiservers?: { api: Api; answering: boolean }[];
}

export interface Named {
  namespace: string;
  name: string;
}

export function corePath(plural: string, { namespace, name }: { namespace: string; name?: string }): string {
  return `/api/v1/namespaces/${namespace}/${plural}${name ? `/${name}` : ''}`;
}

export async function ensureNamespace(api: Api, name: string): Promise<void> {
  await api('POST', '/api/v1/namespaces', { metadata: { name } }).catch(ignoring(409));
}

export interface SecretExtras {
  /** More keys, as plain text. */
  data?: Record<string, string>;
  annotations?: Record<string, string>;
}

/** Creates or changes a Secret of type `kubernetes.io/tls`. */
export function writeTlsSecret(
  api: Api,
  { namespace, name }: Named,
  certificate: Certificate,
  { data = {}, annotations }: SecretExtras = {},
): Promise<Json> {
  const texts = { 'tls.crt': chain(certificate), 'tls.key': certificate.key, ...data };
  return upsert(api, corePath('secrets', { namespace }), {
    metadata: { name, annotations },
    type: 'kubernetes.io/tls',
    data: Object.fromEntries(Object.entries(texts).map(([key, text]) => [key, base64(text)])),
  });
}

export interface Kind {
  group: string;
  kind: string;
  scope: 'Cluster' | 'Namespaced';
  /** The first is stored. */
  versions?: string[];
  subresources?: { status: object };
}

function pluralOf(kind: string): string {
  if (kind.endsWith('Params')) return kind.toLowerCase();
  return `${kind
    .toLowerCase()
    .replace(/s$/, 'se')
    .replace(/([cx])y$/, '$1ie')}s`;
}

/** Defines a custom resource that accepts any content, and waits until every apiserver serves it. */
export async function defineKind(cluster: Cluster, { group, kind, scope, versions = ['v1'], subresources }: Kind) {
  const plural = pluralOf(kind);
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  // Groups under k8s.io need this annotation.
  const annotations = group.endsWith('.k8s.io') ? { 'api-approved.kubernetes.io': 'unapproved, for tests' } : {};
  const served = versions.map((name, index) => ({ name, served: true, storage: index === 0, schema, subresources }));
  await cluster
    .api('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
      metadata: { name: `${plural}.${group}`, annotations },
      spec: { group, scope, names: { kind, plural }, versions: served },
    })
    .catch(ignoring(409));
  for (const { api } of cluster.apiservers?.filter(({ answering }) => answering) ?? [cluster]) {
    await until(`${kind} is served`, () => api('GET', `/apis/${group}/${versions[0]}/${plural}`));
  }
}

export function pathOf({ apiVersion, kind, metadata }: Json): string {
  const base = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
  return `${base}${metadata.namespace ? `/namespaces/${metadata.namespace}` : ''}/${pluralOf(kind)}/${metadata.name}`;
}

/** Creates or replaces any object, with its namespace and its `status`. */
export async function apply({ api }: Cluster, object: Json): Promise<Json> {
  if (object.metadata.namespace) await ensureNamespace(api, object.metadata.namespace);
  // An apiserver delays a POST by 2 s while a definition is new, but not an apply.
  const applied = await api('APPLY', pathOf(object), object);
  if (!object.status) return applied;
  // A kind with no status subresource has taken its status already.
  return (await api('APPLY', `${pathOf(object)}/status`, object).catch(ignoring(404))) ?? applied;
}

/** An object that holds a CA bundle which some controller fills in. */
export interface BundleHolder {
  annotate(annotations: Record<string, string>): Promise<unknown>;
  setCaBundle(...cas: Certificate[]): Promise<unknown>;
}

export function annotator({ api }: Cluster, path: string): BundleHolder['annotate'] {
  return (annotations) => api('PATCH', path, { metadata: { annotations } });
}

export function bindGroup(api: Api, group: string, clusterRole: string): Promise<Json> {
  const apiGroup = 'rbac.authorization.k8s.io';
  return upsert(api, `/apis/${apiGroup}/v1/clusterrolebindings`, {
    metadata: { name: `lab:${clusterRole}` },
    roleRef: { apiGroup, kind: 'ClusterRole', name: clusterRole },
    subjects: [{ apiGroup, kind: 'Group', name: group }],
  });
}

export const SIGNING_REQUESTS = '/apis/certificates.k8s.io/v1/certificatesigningrequests';
export const KUBELET_SERVING = 'kubernetes.io/kubelet-serving';

export function approve(api: Api, request: string): Promise<Json> {
  const conditions = [{ type: 'Approved', status: 'True', reason: 'KubectlApprove' }];
  return api('PATCH', `${SIGNING_REQUESTS}/${request}/approval`, { status: { conditions } });
}
