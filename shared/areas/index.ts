import type { Discoverer } from '../discover/workload.ts';
import { isOptional } from '../model/area.ts';
import type { ClusterSpec } from '../model/cluster.ts';
import { controlPlaneBundles } from './control-plane/bundles.ts';
import { controlPlane } from './control-plane/discover.ts';
import { endpoints } from './endpoints/discover.ts';
import { etcd } from './etcd/discover.ts';
import { ingress } from './ingress/discover.ts';
import { nodes } from './nodes/discover.ts';
import { injectedBundles } from './webhooks/bundles.ts';
import { webhooks } from './webhooks/discover.ts';
import { workloadBundles } from './workloads/bundles.ts';
import { workloads } from './workloads/discover.ts';

/** Where two give a certificate the same name, the earlier one keeps it. */
const DISCOVERERS: readonly Discoverer[] = [
  endpoints,
  controlPlane,
  etcd,
  nodes,
  webhooks,
  ingress,
  workloads,
  controlPlaneBundles,
  injectedBundles,
  workloadBundles,
];

/** Those of the areas that are on for this cluster. */
export function discoverersFor({ cover = [] }: ClusterSpec): Discoverer[] {
  return DISCOVERERS.filter(({ area }) => !isOptional(area) || cover.includes(area));
}
