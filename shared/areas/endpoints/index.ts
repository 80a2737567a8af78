import type { AreaDefinition } from '../area.ts';
import { endpoints } from './discover.ts';

export const endpointsArea: AreaDefinition = {
  name: 'endpoints',
  discoverers: [endpoints],
  rules: [],
};
