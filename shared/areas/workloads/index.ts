import type { AreaDefinition } from '../area.ts';
import { workloadBundles } from './bundles.ts';
import { workloads } from './discover.ts';

export const workloadsArea: AreaDefinition = {
  name: 'workloads',
  discoverers: [workloads, workloadBundles],
  rules: [],
};
