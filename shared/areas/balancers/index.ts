import type { AreaDefinition } from '../area.ts';
import { balancers } from './discover.ts';
import { hostStillRefused } from './rules/host-still-refused.ts';
import { listenerFaults } from './rules/listener-faults.ts';
import { revoked } from './rules/revoked.ts';

export const balancersArea: AreaDefinition = {
  name: 'balancers',
  discoverers: [balancers],
  rules: [listenerFaults, hostStillRefused, revoked],
};
