import type { Permission } from '../kube/permission.ts';
import type { ObjectKey } from '../kube/resources/secrets.ts';
import { APISERVER } from '../model/cluster.ts';
import type { RuleId } from '../model/rules.ts';

/** What most permissions start from. */
export const READ = { tier: 'base' as const, verbs: ['get'], group: '' };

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

/** One permission for each namespace, limited to these names. */
export function readingSecrets(
  secrets: readonly ObjectKey[],
  use: Pick<Permission, 'tier' | 'purpose' | 'exposes' | 'rules' | 'caveat'>,
): Permission[] {
  return [...new Set(secrets.map(({ namespace }) => namespace))].map((namespace) => {
    const names = secrets.filter((each) => each.namespace === namespace).map(({ name }) => name);
    return { ...READ, ...use, resource: 'secrets', namespace, names: [...new Set(names)] };
  });
}
