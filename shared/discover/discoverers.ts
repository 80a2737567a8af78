import { isOptional } from '../model/area.ts';
import type { ClusterSpec } from '../model/cluster.ts';
import { controlPlane } from './control-plane.ts';
import { endpoints } from './endpoints.ts';
import { etcd } from './etcd/etcd.ts';
import type { Discoverer } from './workload.ts';

/** Where two give a certificate the same name, the earlier one keeps it. */
const DISCOVERERS: readonly Discoverer[] = [endpoints, controlPlane, etcd];

/** Those of the areas that are on for this cluster. */
export function discoverersFor({ cover = [] }: ClusterSpec): Discoverer[] {
  return DISCOVERERS.filter(({ area }) => !isOptional(area) || cover.includes(area));
}
