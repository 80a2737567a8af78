import type { AreaDefinition } from '../area.ts';
import { ingress } from './discover.ts';
import { certificateRefused } from './rules/certificate-refused.ts';

export const ingressArea: AreaDefinition = {
  name: 'ingress',
  discoverers: [ingress],
  rules: [certificateRefused],
};
