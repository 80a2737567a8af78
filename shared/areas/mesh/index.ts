import type { AreaDefinition } from '../area.ts';
import { meshes } from './discover.ts';
import { AREA } from './facts.ts';
import { faultyLeaves } from './rules/leaves.ts';
import { unprovenRoots } from './rules/unproven-root.ts';

export const meshArea: AreaDefinition = {
  name: AREA,
  discoverers: [meshes],
  rules: [faultyLeaves, unprovenRoots],
};
