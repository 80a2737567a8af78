import type { AreaDefinition } from '../area.ts';

export const meshArea: AreaDefinition = { name: 'mesh', discoverers: [], rules: [] };
