import { afterAll, test } from '@jest/globals';
import { startLab } from '../lab/index.ts';
import { checksLeaveNoTrace } from './harmless.ts';

const lab = await startLab({ apiservers: 2, schedulers: 1 });
afterAll(() => lab.stop());

test(
  'a dozen checks leave no error in the logs and counters of the apiservers, and write only the head',
  () => checksLeaveNoTrace(lab, 12),
  300_000,
);
