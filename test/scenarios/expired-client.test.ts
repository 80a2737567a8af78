import { afterAll, expect, test } from '@jest/globals';
import { fromNow, type Lab, MINUTE, SECOND, startLab, until } from '../lab/index.ts';
import { watch } from './watch.ts';

let lab: Lab;
afterAll(() => lab?.stop());

test('incident D on 1.17.5: a leader keeps its old client certificate past expiry, exits, and recovers', async () => {
  lab = await startLab({
    release: '1.17.5',
    apiservers: 1,
    schedulers: 1,
    autoRestart: false,
    leaderElection: { leaseSeconds: 6, renewSeconds: 4, retrySeconds: 1 },
  });
  const scheduler = lab.scheduler(0);
  const rules = { 'renewal-overdue': { enabled: false } };
  const rotawatch = await watch(lab, { policy: { rules }, skip: ['port-forward'] });
  const old = await lab.rotate('scheduler-client', { notAfter: fromNow(25 * SECOND) });
  await scheduler.restart();
  await lab.leader();
  await rotawatch.check();
  await lab.rotate('scheduler-client');
  await rotawatch.check();

  await until('the scheduler exits', () => scheduler.lastExit?.code === 255);
  await until(
    'it is seen to be down',
    () => rotawatch.check().then(() => rotawatch.result.findings[0]?.evidence.join().includes('leader-lost')),
    { intervalMs: 1000 },
  );
  expect(await rotawatch.check(20 * MINUTE)).toEqual([`firing client-rejected ${scheduler.name}`]);
  expect(rotawatch.result.findings[0]).toMatchObject({
    component: 'kube-scheduler',
    certificate: 'kube-scheduler-client-cert-key',
  });
  expect(rotawatch.result.findings[0].evidence.join()).toContain(old.serial.toUpperCase());

  const rulesOff = { 'client-rejected': { enabled: false }, 'leader-lost': { after: 0 } };
  const symptomsOnly = await watch(lab, { policy: { rules: rulesOff }, skip: ['port-forward'] });
  expect(symptomsOnly.sent).toEqual(['firing leader-lost']);

  await scheduler.start();
  await lab.leader();
  await until('it leads again', () =>
    rotawatch.check().then(() => rotawatch.result.replicas.some(({ leader }) => leader)),
  );
  expect(await rotawatch.check(11 * MINUTE)).toEqual([]);
  expect(rotawatch.sent).toEqual(['firing client-rejected', 'resolved client-rejected']);
}, 240_000);
