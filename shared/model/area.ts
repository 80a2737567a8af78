/** What the setting `cover` can add to the control plane. */
export const OPTIONAL_AREAS = ['nodes', 'etcd', 'webhooks', 'ingress', 'workloads', 'mesh', 'balancers'] as const;
export type OptionalArea = (typeof OPTIONAL_AREAS)[number];

/** The part of a cluster that a certificate belongs to. `endpoints` are those that the configuration lists. */
export const AREAS = ['control-plane', 'endpoints', ...OPTIONAL_AREAS] as const;
export type Area = (typeof AREAS)[number];

export function isOptional(area: Area): area is OptionalArea {
  return area !== 'control-plane' && area !== 'endpoints';
}

/** The area of a fault that concerns the cluster as a whole, such as an API that does not answer. */
export const WHOLE_CLUSTER_AREA: Area = 'control-plane';

/** The area in which one pod, a controller's, serves the certificates of many namespaces. */
export const SHARED_SERVERS_AREA: Area = 'ingress';

/** The areas to check besides the control plane. `auto` is each that the credential may list. */
export type Cover = 'auto' | OptionalArea[];

/** What the setting `cover` and the flag `--cover` take. */
export const COVER_WORDS = [...OPTIONAL_AREAS, 'all', 'auto', 'none'] as const;
export type CoverWord = (typeof COVER_WORDS)[number];

export const COVER_WORDS_ALONE = 'auto and none cannot stand beside another word';

/** Undefined if `auto` or `none` stands beside another word. */
export function coverNamed(words: readonly CoverWord[]): Cover | undefined {
  const alone = words.find((word) => word === 'auto' || word === 'none');
  if (!alone) return OPTIONAL_AREAS.filter((area) => words.includes(area) || words.includes('all'));
  if (words.some((word) => word !== alone)) return undefined;
  return alone === 'auto' ? 'auto' : [];
}

/** Those that it turns on if the credential may list everything. */
export function areasIn(cover: Cover): readonly OptionalArea[] {
  return cover === 'auto' ? OPTIONAL_AREAS : cover;
}

/** The areas that `cover` leaves out. */
export function areasOff(cover: readonly OptionalArea[]): OptionalArea[] {
  return OPTIONAL_AREAS.filter((area) => !cover.includes(area));
}

export function isOn(area: Area, cover: readonly OptionalArea[]): boolean {
  return !isOptional(area) || cover.includes(area);
}

/** Whose a certificate or a finding is. */
export interface Ownership {
  area: Area;
  namespace?: string;
}
