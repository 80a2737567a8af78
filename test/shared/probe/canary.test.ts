import { expect, test } from '@jest/globals';
import { MINUTE } from '../../../shared/model/time.ts';
import { madeUp } from './made-up.ts';

const GATED = { schedulingGates: [{ name: 'example.test/quota' }] };

test.each([
  ['keeps a scheduling gate', GATED, 'SchedulingGated', 'unknown'],
  ['is given to another scheduler', { schedulerName: 'volcano' }, undefined, 'unknown'],
  ['is handled once its gate is lifted', GATED, 'Unschedulable', 'compliant'],
  ['is never handled', {}, undefined, 'violation'],
])('a canary pod that %s', async (_, spec, reason, status) => {
  const pod = {
    metadata: { name: 'canary' },
    spec,
    status: { conditions: reason && [{ type: 'PodScheduled', reason }] },
  };
  const cluster = await madeUp('v1.31.4', () => ({ 'canary=true': { items: [] }, '/pods': pod, '/pods/canary': pod }));
  Object.assign(cluster.spec, { canary: { namespace: 'default' }, timeout: 6000 });
  cluster.spec.policy.rules = { 'scheduler-stalled': { checks: 1 } };
  expect((await cluster.check(MINUTE)).status).toBe(status);
});
