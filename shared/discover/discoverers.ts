import { isOptional } from '../model/area.ts';
import type { ClusterSpec } from '../model/cluster.ts';
import { controlPlaneBundles } from './bundles/control-plane.ts';
import { injectedBundles } from './bundles/injected.ts';
import { workloadBundles } from './bundles/workloads.ts';
import { controlPlane } from './control-plane.ts';
import { endpoints } from './endpoints.ts';
import { etcd } from './etcd/etcd.ts';
import { ingress } from './ingress/index.ts';
import { nodes } from './nodes/nodes.ts';
import { webhooks } from './webhooks.ts';
import type { Discoverer } from './workload.ts';
import { workloads } from './workloads.ts';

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
