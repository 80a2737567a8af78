import { describe, expect, test } from '@jest/globals';
import { SCHEDULER } from '../../../shared/model/cluster.ts';
import { DAY, formatInstant, HOUR, MINUTE } from '../../../shared/model/time.ts';
import { START, World, watched } from './world.ts';

describe('renewal-overdue and certificate-expired', () => {
  test('a client Secret that nothing renews is overdue, then expired, and never called resolved', () => {
    const world = watched();
    world.rotate('scheduler-client', [], world.issue({ age: 0, life: 100 * MINUTE }));
    expect(world.run(85 * MINUTE).sent).toEqual([]);
    expect(world.run(15 * MINUTE).sent).toEqual(['firing renewal-overdue', 'reminder renewal-overdue']);
    world.run(HOUR, () => {
      for (const { metrics } of world.schedulers) metrics.unauthorized += 10;
    });
    expect(world.sent.slice(2)).toEqual(['firing certificate-expired']);
    expect(world.view.findings).toMatchObject([{ component: SCHEDULER, remedy: ['renew it'] }]);
    expect(world.view.findings[0].evidence.join()).toContain('Also client-rejected');
  });

  test('certificates that live for hours and are renewed on time say nothing', () => {
    const world = watched();
    for (let round = 0; round < 10; round++) {
      world.rotate('named', world.apiservers, world.issue({ age: 0, life: 2 * HOUR }));
      world.run(95 * MINUTE);
    }
    expect(world.sent).toEqual([]);
  });

  test("a scheduler's self-signed certificate is overdue and then expired after a year of uptime, until it restarts", () => {
    const world = watched({}, (each) => {
      each.layout = 'kubeadm';
      for (const { serves } of each.schedulers) serves['serving-cert'] = each.issue({ life: 3650 * DAY });
      for (const { serves } of each.apiservers) serves.named = each.issue({ life: 3650 * DAY });
      each.schedulers[1].serves['serving-cert'] = each.issue({ age: 0 });
    });
    expect(world.pass(311 * DAY).check().findings).toEqual(['firing renewal-overdue scheduler-1']);
    expect(world.pass(55 * DAY).check().findings).toEqual(['firing certificate-expired scheduler-1']);
    world.schedulers[1].serves['serving-cert'] = world.issue();
    expect(world.run(5 * MINUTE).sent.at(-1)).toBe('resolved certificate-expired');
  });

  test('a stale certificate has a successor, so it is not overdue; once it expires that is the one finding', () => {
    const world = new World();
    world.rotate('named', world.apiservers, world.issue({ age: 80 * HOUR, life: 100 * HOUR }));
    world.check().rotate('named', [world.apiservers[0]]);
    world.run(21 * HOUR);
    expect(world.findings).toEqual(['firing certificate-expired api-1,api-2']);
    expect(world.view.findings[0].remedy).toEqual(['redeploy']);
    expect(world.sent.filter((each) => !each.startsWith('reminder'))).toEqual([
      'firing rotation-not-reflected',
      'firing certificate-expired',
    ]);
  });

  test.each([
    [4 * MINUTE, []],
    [6 * MINUTE, ['firing certificate-expired api-0,api-1,api-2']],
  ])('a certificate that is valid in %d ms gives %j', (wait, findings) => {
    const world = watched();
    world.rotate('named', world.apiservers, world.issue({ age: -wait }));
    expect(world.check().findings).toEqual(findings);
  });

  test("expiry is by the cluster's clock", () => {
    const world = new World({ rules: { 'renewal-overdue': { enabled: false } } });
    world.rotate('named', world.apiservers, world.issue({ age: DAY, life: DAY - 10 * MINUTE }));
    world.skew = -HOUR;
    expect(world.check().findings).toEqual([]);
    expect(world.pass(HOUR).check().view.findings).toMatchObject([{ since: formatInstant(START + 50 * MINUTE) }]);
  });

  test('an expired apiserver that rotawatch will not talk to is expired, with its dates, and not unreachable', () => {
    const world = watched();
    world.shown = world.issue({ age: 2 * DAY, life: DAY });
    world.api = { kind: 'unverified', cause: 'its certificate has expired' };
    expect(world.run(HOUR).sent).toEqual(['firing certificate-expired']);
    expect(world.view.findings[0].evidence[0]).toContain(formatInstant(world.shown.notAfter));
  });

  test('a replaced certificate and the certificate of a removed node are never reported as expired', () => {
    const world = new World();
    world.rotate('named', world.apiservers, world.issue({ age: 0, life: 10 * MINUTE }));
    world.check().rotate('named', world.apiservers.slice(0, 2));
    world.replicas = world.replicas.filter(({ node }) => node !== 'master-2');
    expect([world.run(2 * HOUR).view.status, world.sent]).toEqual(['compliant', []]);
    expect(JSON.stringify(world.last.state.memory.replicas)).not.toContain('master-2');
  });

  test.each([
    ['overdue', 90, false, ['firing renewal-overdue']],
    ['succeeded', 90, true, []],
    ['young', 80, false, []],
    ['expired', 101, true, ['firing certificate-expired']],
  ])('a CA in use that is %s', (_, age, succeeded, findings) => {
    const world = new World();
    const certificate = world.issue({ age: age * DAY, life: 100 * DAY, isCa: true, subject: 'CN=ca' });
    world.cas = [certificate, ...(succeeded ? [world.issue({ isCa: true, subject: 'CN=ca' })] : [])];
    expect(world.check().findings).toEqual(findings);
  });

  test("a leaf that kubeadm gave its CA's notBefore is judged by its last year", () => {
    const world = new World();
    const ca = world.issue({ age: 7 * 365 * DAY, life: 10 * 365 * DAY, isCa: true, subject: 'CN=ca' });
    world.cas = [ca];
    world.rotate('named', world.apiservers, world.issue({ age: 7 * 365 * DAY, life: 7 * 365 * DAY + 60 * DAY }));
    expect(world.check().findings).toEqual([]);
    expect(world.pass(10 * DAY).check().findings).toEqual(['firing renewal-overdue api-0,api-1,api-2']);
  });
});

describe('certificate-untrusted', () => {
  const distrust = { kind: 'chain' } as const;

  test('is the one finding when the service CA rotates and a scheduler keeps its old leaf', () => {
    const world = watched();
    world.rotate('serving-cert', world.schedulers.slice(1));
    world.schedulers[0].distrust = distrust;
    expect(world.run(45 * MINUTE).findings).toEqual(['pending certificate-untrusted scheduler-0']);
    expect(world.run(HOUR).sent).toEqual(['firing certificate-untrusted']);
  });

  test('says nothing while the rollout that restores trust advances', () => {
    const world = watched();
    world.rotate('serving-cert');
    for (const scheduler of world.schedulers) scheduler.distrust = distrust;
    for (const scheduler of world.schedulers) {
      world.run(30 * MINUTE).roll(scheduler);
      scheduler.distrust = undefined;
    }
    expect([world.run(HOUR).view.status, world.sent]).toEqual(['compliant', []]);
  });

  test('fires for a current certificate that lacks the name, but not for a stale one', () => {
    const world = watched();
    world.apiservers[1].distrust = { kind: 'name' };
    expect(world.run(50 * MINUTE).findings).toEqual(['firing certificate-untrusted api-1']);
    world.rotate('named', [world.apiservers[0]]);
    expect(world.run(5 * MINUTE).findings).toEqual(['pending rotation-not-reflected api-1,api-2']);
  });
});

describe('restart-needed', () => {
  const kubeadm = () =>
    watched({}, (world) => {
      world.layout = 'kubeadm';
    });

  test('fires when the files were renewed and nobody restarted the scheduler', () => {
    const world = kubeadm();
    world.apiservers[1].serves.named = world.issue();
    expect(world.run(45 * MINUTE).findings).toEqual(['pending restart-needed scheduler-1']);
    expect(world.run(5 * MINUTE).view.findings).toMatchObject([
      { state: 'firing', severity: 'warning', component: SCHEDULER },
    ]);
    world.restart(world.schedulers[1]);
    expect(world.run(5 * MINUTE).sent).toEqual(['firing restart-needed', 'resolved restart-needed']);
  });

  test.each([
    [HOUR, 'firing'],
    [10 * MINUTE, 'pending'],
  ])('is dated on a first check by a certificate younger than the process: %d ms is %s', (age, state) => {
    const world = new World();
    world.layout = 'kubeadm';
    world.apiservers[0].serves.named = world.issue({ age });
    expect(world.check().findings).toEqual([`${state} restart-needed scheduler-0`]);
  });

  /** As kubeadm makes it: backdated, and ending a year after it was made. */
  const renewed = (world: World) => world.issue({ age: 5 * MINUTE, life: 365 * DAY + 5 * MINUTE });

  test.each([
    ["kubeadm's dates", renewed],
    ['dates that say nothing', (world) => world.issue()],
  ])('says nothing when a check lands between the restart and a slow reload, with %s', (_, issue) => {
    const world = kubeadm().pass(MINUTE);
    const certificate = issue(world);
    world.pass(5000).restart(world.schedulers[1]);
    world.pass(30_000).check().apiservers[1].serves.named = certificate;
    expect(world.run(2 * HOUR).sent).toEqual([]);
  });

  test('fires for a restart shortly before the renewal, also when one check sees both', () => {
    const world = kubeadm();
    world.pass(HOUR).restart(world.schedulers[1]);
    world.apiservers[1].serves.named = renewed(world.pass(MINUTE));
    expect(world.every(DAY, 2 * DAY).findings).toEqual(['firing restart-needed scheduler-1']);
  });

  test('says nothing when the restart follows', () => {
    const world = kubeadm();
    world.pass(MINUTE).apiservers[1].serves.named = world.issue();
    world.restart(world.schedulers[1]);
    expect(world.run(2 * HOUR).events.filter(({ type }) => type === 'finding')).toEqual([]);
  });
});

describe('credential-expiring', () => {
  test.each([
    [84, []],
    [86, ['firing credential-expiring']],
  ])('at %d%% of its life gives %j', (age, findings) => {
    const world = new World();
    world.extra.credential = { kind: 'token', notBefore: START - age * DAY, notAfter: START + (100 - age) * DAY };
    expect(world.check().findings).toEqual(findings);
  });
});
