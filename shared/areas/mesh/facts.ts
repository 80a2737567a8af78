import type { Area } from '../../model/area.ts';

/** Also the name of its discoverer. */
export const AREA = 'mesh' satisfies Area;
