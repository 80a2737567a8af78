import { afterAll, test } from '@jest/globals';
import { startLab } from '../lab/index.ts';
import { checksLeaveNoTrace } from './harmless.ts';

const lab = await startLab();
afterAll(() => lab.stop());

test(
  'a hundred checks leave no error in the logs and counters of the apiservers, and write only the head',
  () => checksLeaveNoTrace(lab, 100),
  300_000,
);
