import { afterAll, test } from '@jest/globals';
import { MINUTE, startLab } from '../lab/index.ts';
import { rotatesClusterCa } from './whole-ca-rotation.ts';

const lab = await startLab({ layout: 'kubeadm', apiservers: 3, schedulers: 1, controllerManagers: 1 });
afterAll(() => lab.stop());

test(
  'in a whole rotation to a CA with a new subject, each gate opens only with the last party, and nothing is refused or sent',
  () => rotatesClusterCa(lab, { sameSubject: false }),
  10 * MINUTE,
);
