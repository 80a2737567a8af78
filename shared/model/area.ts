/** What the setting `cover` can add to the control plane. */
export const OPTIONAL_AREAS = ['nodes', 'etcd', 'webhooks', 'ingress', 'workloads'] as const;
export type OptionalArea = (typeof OPTIONAL_AREAS)[number];

/** The part of a cluster that a certificate belongs to. `endpoints` are those that the configuration lists. */
export const AREAS = ['control-plane', 'endpoints', ...OPTIONAL_AREAS] as const;
export type Area = (typeof AREAS)[number];

export function isOptional(area: Area): area is OptionalArea {
  return area !== 'control-plane' && area !== 'endpoints';
}

/** The area of a fault that concerns the cluster as a whole, such as an API that does not answer. */
export const WHOLE_CLUSTER_AREA: Area = 'control-plane';

/** The areas that `cover` leaves out. */
export function areasOff(cover: readonly OptionalArea[] = []): OptionalArea[] {
  return OPTIONAL_AREAS.filter((area) => !cover.includes(area));
}

export function isOn(area: Area, cover: readonly OptionalArea[] = []): boolean {
  return !isOptional(area) || cover.includes(area);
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
