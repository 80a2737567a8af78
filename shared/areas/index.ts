import type { Discoverer } from '../discover/workload.ts';
import { isOn } from '../model/area.ts';
import { type ClusterSpec, possibleAreas } from '../model/cluster.ts';
import type { AreaDefinition } from './area.ts';
import { balancersArea } from './balancers/index.ts';
import { controlPlaneArea } from './control-plane/index.ts';
import { endpointsArea } from './endpoints/index.ts';
import { etcdArea } from './etcd/index.ts';
import { ingressArea } from './ingress/index.ts';
import { meshArea } from './mesh/index.ts';
import { nodesArea } from './nodes/index.ts';
import { webhooksArea } from './webhooks/index.ts';
import { workloadsArea } from './workloads/index.ts';

/** Where two give a certificate the same name, the earlier one keeps it. */
export const ALL_AREAS: readonly AreaDefinition[] = [
  endpointsArea,
  controlPlaneArea,
  etcdArea,
  nodesArea,
  webhooksArea,
  ingressArea,
  meshArea,
  workloadsArea,
  balancersArea,
];

/** Those of the areas that may be on for this cluster. With `auto`, an observation runs those that it may list. */
export function discoverersFor(spec: ClusterSpec, areas = ALL_AREAS): Discoverer[] {
  const cover = possibleAreas(spec);
  return areas.filter(({ name }) => isOn(name, cover)).flatMap(({ discoverers }) => discoverers);
}
