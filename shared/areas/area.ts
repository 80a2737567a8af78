import type { Discoverer } from '../discover/workload.ts';
import type { AreaRules } from '../judge/condition.ts';
import type { Area } from '../model/area.ts';

/** All that one area adds. Its discoverers declare its permissions and its remedies. */
export interface AreaDefinition extends AreaRules {
  name: Area;
  discoverers: readonly Discoverer[];
}
