import { afterEach, expect, test } from '@jest/globals';
import { fromNow, HOUR, type Lab, MINUTE, SECOND, startLab, until } from '../lab/index.ts';
import { watch } from './watch.ts';

const leaderElection = { leaseSeconds: 6, renewSeconds: 4, retrySeconds: 1 };
const LONG = 10 * MINUTE;

let lab: Lab;
afterEach(() => lab?.stop());

test(
  'a client certificate that is reloaded live, leaving at most one 401, sends nothing',
  async () => {
    lab = await startLab({ apiservers: 1 });
    const old = await lab.rotate('scheduler-client', { notBefore: fromNow(0), notAfter: fromNow(6 * MINUTE) });
    await Promise.all(lab.schedulers.map((each) => each.restart()));
    const rotawatch = await watch(lab);
    await lab.rotate('scheduler-client');
    const wellPastExpiry = () => rotawatch.check().then(() => Date.now() > old.notAfter.getTime() + 45 * SECOND);
    await until('the old certificate has expired', wellPastExpiry, { timeoutMs: LONG, intervalMs: 20 * SECOND });
    expect([rotawatch.result.status, rotawatch.sent, lab.schedulers.map(({ restartCount }) => restartCount)]).toEqual([
      'compliant',
      [],
      [1, 1],
    ]);
    expect(
      (await rotawatch.store.load('lab')).state.memory.clients.superseded.filter(
        ({ old: { sha256 } }) => sha256 === old.sha256,
      ),
    ).toEqual([]);
  },
  LONG,
);

test(
  'incident C on 1.17.5, which polls its files and records no write time',
  async () => {
    lab = await startLab({ release: '1.17.5', apiservers: 2, schedulers: 1 });
    const rotawatch = await watch(lab);
    expect(rotawatch.result).toMatchObject({ status: 'compliant', replicas: Array(3).fill({ metrics: true }) });
    lab.hold(lab.apiserver(1));
    await lab.rotate('named');
    expect(await rotawatch.check()).toEqual([`pending rotation-not-reflected ${lab.apiserver(1).name}`]);
    expect(await rotawatch.check(11 * MINUTE)).toEqual([`firing rotation-not-reflected ${lab.apiserver(1).name}`]);
  },
  LONG,
);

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
