import { afterEach, expect, test } from '@jest/globals';
import { fromNow, HOUR, type Lab, MINUTE, SECOND, startLab, until } from '../lab/index.ts';
import { watch } from './watch.ts';

const leaderElection = { leaseSeconds: 6, renewSeconds: 4, retrySeconds: 1 };
const LONG = 10 * MINUTE;

let lab: Lab;
afterEach(() => lab?.stop());

test(
  'a scheduler that loses its lease because its apiserver restarted is no certificate finding',
  async () => {
    lab = await startLab({ apiservers: 1, schedulers: 1, leaderElection });
    const rotawatch = await watch(lab, { kubeconfig: lab.kubeconfigs.token });
    await lab.apiserver(0).stop();
    await until('the scheduler exits', () => lab.scheduler(0).lastExit);
    await rotawatch.check();
    await lab.apiserver(0).start();
    await until('all is well', () => rotawatch.check().then(() => rotawatch.result.status === 'compliant'), {
      intervalMs: 2000,
    });
    expect([await rotawatch.check(HOUR), rotawatch.sent]).toEqual([[], []]);
    expect(await rotawatch.events('restart')).toContainEqual(
      expect.objectContaining({ component: 'kube-scheduler', cause: 'apiserver-outage' }),
    );
  },
  LONG,
);

test(
  'a leader that gives up its lease as it stops sends nothing, unless no other replica takes over',
  async () => {
    lab = await startLab({ apiservers: 1, autoRestart: false });
    const rotawatch = await watch(lab);
    await (await lab.leader()).stop();
    await rotawatch.check();
    const next = await lab.leader();
    expect([(await rotawatch.check()).join(), rotawatch.sent]).toEqual([
      expect.not.stringContaining('leader-lost'),
      [],
    ]);

    await next.stop();
    const impatient = await watch(lab, { policy: { rules: { 'leader-lost': { after: SECOND } } } });
    await until('a notice is sent', () => impatient.check().then(() => impatient.sent.length > 0), { intervalMs: 500 });
    expect(impatient.sent).toEqual(['firing leader-lost']);
  },
  LONG,
);

test(
  'a client Secret that nothing renews is renewal-overdue, then certificate-expired, and nothing else',
  async () => {
    lab = await startLab({ apiservers: 1, schedulers: 1, leaderElection });
    const rotawatch = await watch(lab);
    await lab.rotate('scheduler-client', { notBefore: fromNow(-HOUR), notAfter: fromNow(20 * SECOND) });
    await lab.scheduler(0).restart();
    await until('the scheduler exits', () => rotawatch.check().then(() => lab.scheduler(0).restartCount > 1), {
      intervalMs: 2000,
    });
    expect(await rotawatch.check(6 * MINUTE)).toEqual(['firing certificate-expired']);
    expect(rotawatch.sent).toEqual(['firing renewal-overdue', 'firing certificate-expired']);
  },
  LONG,
);

test(
  'an upgrade that reboots three nodes in turn, for 20 minutes each, sends nothing',
  async () => {
    lab = await startLab({ schedulers: 3 });
    const rotawatch = await watch(lab);
    for (const node of lab.nodes) {
      await lab.cordon(node);
      await lab.shutDown(node);
      await lab.rotate('named');
      for (let each = 0; each < 5; each++) await rotawatch.check(each && 5 * MINUTE);
      await lab.boot(node);
      await rotawatch.check();
      await lab.uncordon(node);
      await lab.release(...lab.replicas);
      await until('all is well', () => rotawatch.check().then(() => rotawatch.result.status === 'compliant'), {
        intervalMs: 1000,
      });
    }
    expect(rotawatch.sent).toEqual([]);
    expect((await rotawatch.events('restart')).map(({ cause }) => cause)).toEqual(Array(6).fill('upgrade'));
  },
  LONG,
);
