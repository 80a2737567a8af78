import type { Permission } from '../kube/permission.ts';
import type { ObjectKey } from '../kube/resources/secrets.ts';
import { APISERVER } from '../model/cluster.ts';
import { groupBy } from '../model/group.ts';
import type { RuleId } from '../model/rules.ts';

/** What most permissions start from. */
export const READ = { tier: 'base' as const, verbs: ['get'], group: '' };

export const FORWARDING_PORTS = {
  tier: 'port-forward' as const,
  // A WebSocket is opened with GET, and from 1.35 the apiserver asks for create as well.
  verbs: ['get', 'create'],
  group: '',
  resource: 'pods/portforward',
  exposes: 'EVERY PORT of every pod in the namespace, since pods change their names',
};

/** The rules that need a component's metrics. */
export function metricsRules(component: string): RuleId[] {
  return component === APISERVER ? ['metrics-unavailable'] : ['client-rejected', 'metrics-unavailable'];
}

export function readingMetrics(components: readonly string[]): Permission[] {
  if (components.length === 0) return [];
  const full: Permission = {
    tier: 'base',
    verbs: ['get'],
    resource: '/metrics',
    purpose: "read each replica's start time, 401s and leadership",
    exposes: 'the metrics of the control plane',
    rules: [...new Set(components.flatMap(metricsRules))],
  };
  const slis: Permission = {
    ...full,
    resource: '/metrics/slis',
    purpose: "read an apiserver's start time without its megabytes of metrics",
    exposes: 'the results of the health checks of the control plane',
    rules: [],
  };
  return components.includes(APISERVER) ? [full, slis] : [full];
}

export function readingPods(namespace: string, purpose: string, rules: RuleId[]): Permission {
  const exposes = 'the specs of all pods in the namespace, with their arguments and plain environment variables';
  return { ...READ, verbs: ['list'], resource: 'pods', namespace, purpose, exposes, rules };
}

type Use = Pick<Permission, 'tier' | 'purpose' | 'exposes' | 'rules' | 'caveat'>;

/** One permission for each namespace, limited to these names. */
export function readingNamed(resource: string, objects: readonly ObjectKey[], use: Use): Permission[] {
  return [...groupBy(objects, ({ namespace }) => namespace)].map(([namespace, own]) => {
    return { ...READ, ...use, resource, namespace, names: [...new Set(own.map(({ name }) => name))] };
  });
}

export function readingCaBundle(configMap: ObjectKey, purpose: string): Permission[] {
  const use: Use = { tier: 'base', purpose, exposes: 'public CA certificates', rules: ['certificate-untrusted'] };
  return readingNamed('configmaps', [configMap], use);
}

export function listingCsrs(purpose: string, rules: RuleId[]): Permission {
  const exposes = 'who asked for which certificate, and no private key';
  return listingEverywhere('certificates.k8s.io', 'certificatesigningrequests', { purpose, exposes, rules });
}

/** Listing one kind in all namespaces. */
export function listingEverywhere(group: string, resource: string, use: Omit<Use, 'tier'>): Permission {
  return { ...READ, verbs: ['list'], group, resource, ...use };
}
