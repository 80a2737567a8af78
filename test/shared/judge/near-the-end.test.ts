import { describe, expect, test } from '@jest/globals';
import { API_PROBE } from '../../../shared/model/probe.ts';
import { DAY, HOUR, MINUTE } from '../../../shared/model/time.ts';
import { EntryWorld } from './entry-world.ts';
import { START, World } from './world.ts';

const told = ({ notices }: World) => notices.map(({ kind, finding }) => `${kind} ${finding.rule} ${finding.severity}`);
const severities = ({ view }: World) => view.findings.map(({ rule, severity }) => `${rule} ${severity}`);

function serving(life: number, left: number, policy = {}) {
  const world = new World(policy);
  world.rotate('named', world.apiservers, world.issue({ life, age: life - left }));
  return world.check();
}

/** cert-manager fails to renew the Secret. */
function failing(life: number, left: number, { inUse = true, rules = {} } = {}) {
  const world = new EntryWorld();
  world.managed = true;
  world.renewal = { inUse, failure: { at: START - HOUR, attempts: 1 } };
  world.spec.policy = { ...world.spec.policy, rules };
  world.renew(['proxy-0', 'proxy-1', 'app-0', 'app-1'], world.issue({ life, age: life - left }));
  return world.check();
}

describe.each([
  ['that nothing renews', serving],
  ['that cert-manager fails to renew', failing],
])('a certificate %s', (_, worldWith) => {
  test.each([
    ['a year', 365 * DAY, 7 * DAY],
    ['90 days', 90 * DAY, 4.5 * DAY],
    ['a day', DAY, 72 * MINUTE],
  ])('and that lives for %s turns critical with 7 days or a twentieth left', (_, life, limit) => {
    const world = worldWith(life, limit + 7 * MINUTE).run(5 * MINUTE);
    expect(told(world)).toEqual(['firing renewal-overdue warning']);
    expect(told(world.run(HOUR)).slice(1)).toEqual(['reminder renewal-overdue critical']);
  });

  test('is critical at first sight with two hours left', () => {
    expect(told(worldWith(90 * DAY, 2 * HOUR))).toEqual(['firing renewal-overdue critical']);
  });

  test('reminds every four hours once it is critical', () => {
    expect(worldWith(90 * DAY, DAY).run(9 * HOUR).notices).toHaveLength(3);
  });
});

test('a short-lived certificate that is renewed in time stays silent', () => {
  const world = new World();
  const renew = () => world.rotate('named', world.apiservers, world.issue({ life: HOUR, age: 0 }));
  renew();
  expect(world.check().run(DAY, (index) => index % 8 === 7 && renew()).sent).toEqual([]);
});

test('a failing renewal of a Secret that nothing uses stays a warning', () => {
  const world = failing(90 * DAY, 30 * DAY, { inUse: false });
  for (const group of Object.values(world.groups)) group.serves = {};
  delete world.groups.ingress;
  expect(severities(world.pass(29 * DAY).check())).toEqual(['renewal-overdue warning']);
});

test.each([
  ['a severity that was set stands', { severity: 'warning' }, 2 * HOUR, 'warning'],
  ['a time that was set is not shortened to a share', { criticalWithin: 10 * DAY }, 9 * DAY, 'critical'],
  ['a time that was set replaces the default', { criticalWithin: HOUR }, 2 * HOUR, 'warning'],
])('%s', (_, settings, left, severity) => {
  const world = serving(90 * DAY, left, { rules: { 'renewal-overdue': settings } });
  expect(severities(world)).toEqual([`renewal-overdue ${severity}`]);
});

test('an expired certificate has the severity that was set for certificate-expired', () => {
  const world = failing(90 * DAY, -DAY, { rules: { 'certificate-expired': { severity: 'warning' } } });
  expect(severities(world)).toEqual(['certificate-expired warning']);
});

describe.each([
  [8, 'warning'],
  [6, 'critical'],
])('with %d days of a year left, the severity is %s for', (days, severity) => {
  const left = days * DAY;
  const dates = { notBefore: START + left - 365 * DAY, notAfter: START + left };

  test('a CA that clients trust', () => {
    const world = new World();
    world.cas = [world.issue({ subject: 'CN=ca', isCa: true, ...dates })];
    expect(new Set(severities(world.check()))).toEqual(new Set([`renewal-overdue ${severity}`]));
  });

  test("rotawatch's own credential", () => {
    const world = new World();
    world.extra.credential = { kind: 'token', ...dates };
    expect(severities(world.check())).toEqual([`credential-expiring ${severity}`]);
  });

  test('a kubelet that fails to renew', () => {
    const world = new World();
    world.spec.cover = ['nodes'];
    const client = { count: 9, notAfter: dates.notAfter, grew: { first: START - HOUR, last: START } };
    world.extra.kubelets = { issued: {}, errors: { worker: { client } }, awaitingApproval: [], listedBy: API_PROBE };
    expect(severities(world.check())).toEqual([`renewal-overdue ${severity}`]);
  });

  test('a certificate that only metrics tell of', () => {
    const world = new World();
    world.apiservers[0].metrics.expiries = [{ subject: 'CN=etcd-client', secondsLeft: left / 1000 }];
    expect(severities(world.check())).toEqual([`renewal-overdue ${severity}`]);
  });
});
