/** What the setting `cover` can add to the control plane. */
export const OPTIONAL_AREAS = ['nodes', 'etcd', 'webhooks', 'ingress', 'workloads'] as const;
export type OptionalArea = (typeof OPTIONAL_AREAS)[number];

/** The part of a cluster that a certificate belongs to. `endpoints` are those that the configuration lists. */
export const AREAS = ['control-plane', 'endpoints', ...OPTIONAL_AREAS] as const;
export type Area = (typeof AREAS)[number];

export function isOptional(area: Area): area is OptionalArea {
  return area !== 'control-plane' && area !== 'endpoints';
}

/** `all` stands for every area. */
export function areasNamed(names: readonly (OptionalArea | 'all')[]): OptionalArea[] {
  return OPTIONAL_AREAS.filter((area) => names.includes(area) || names.includes('all'));
}

/** Whose a certificate or a finding is. */
export interface Ownership {
  area: Area;
  namespace?: string;
}
