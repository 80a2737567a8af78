import type { ClusterSpec } from '../model/cluster.ts';
import { controlPlane } from './control-plane.ts';
import { endpoints } from './endpoints.ts';
import type { Discoverer } from './workload.ts';

/** Where two give a certificate the same name, the earlier one keeps it. */
const DISCOVERERS: readonly Discoverer[] = [endpoints, controlPlane];

export function discoverersFor(_spec: ClusterSpec): Discoverer[] {
  return [...DISCOVERERS];
}
