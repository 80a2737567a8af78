import type { AreaDefinition } from '../area.ts';

export const balancersArea: AreaDefinition = { name: 'balancers', discoverers: [], rules: [] };
