import type { AreaDefinition } from '../area.ts';
import { etcd } from './discover.ts';

export const etcdArea: AreaDefinition = {
  name: 'etcd',
  discoverers: [etcd],
  rules: [],
};
