import type { AreaDefinition } from '../area.ts';
import { balancers } from './discover.ts';
import { listenerFaults } from './rules/listener-faults.ts';

export const balancersArea: AreaDefinition = { name: 'balancers', discoverers: [balancers], rules: [listenerFaults] };
