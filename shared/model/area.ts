/** What the setting `cover` can add to the control plane. */
export const OPTIONAL_AREAS = ['nodes', 'etcd', 'webhooks', 'ingress', 'workloads'] as const;
export type OptionalArea = (typeof OPTIONAL_AREAS)[number];

/** The part of a cluster that a certificate belongs to. `endpoints` are those that the configuration lists. */
export const AREAS = ['control-plane', 'endpoints', ...OPTIONAL_AREAS] as const;
export type Area = (typeof AREAS)[number];

/** Whose a certificate or a finding is. What format 1 stored has neither field. */
export interface Ownership {
  area?: Area;
  namespace?: string;
}
