import { afterEach, expect, test } from '@jest/globals';
import { fromNow, type Lab, MINUTE, SECOND, startLab, until } from '../lab/index.ts';
import { watch } from './watch.ts';

/** These wait for Kubernetes' own timers: five minutes for a client certificate, and one for 1.17.5's poll. */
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
