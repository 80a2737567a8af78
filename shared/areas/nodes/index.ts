import type { AreaDefinition } from '../area.ts';
import { nodes } from './discover.ts';
import { kubeletCsrNotServed } from './rules/csr-not-served.ts';
import { kubeletRenewalFailing } from './rules/renewal-failing.ts';

export const nodesArea: AreaDefinition = {
  name: 'nodes',
  discoverers: [nodes],
  rules: [kubeletCsrNotServed, kubeletRenewalFailing],
};
