import { describe, expect, test } from '@jest/globals';
import { DAY, HOUR, MINUTE } from '../../../shared/model/time.ts';
import { outlookFromHistory } from '../../../shared/store/migrations/outlook.ts';
import { forecastFrom, riskAt, risksIn } from '../report/forecast-of.ts';
import { EntryWorld, SECRET } from './entry-world.ts';
import { BROKEN, NO_ROUTE, watched } from './world.ts';

const PROXIES = ['proxy-0', 'proxy-1'];
const APPS = ['app-0', 'app-1'];
const ALL = [...PROXIES, ...APPS];
const PAST_GRACE = 20 * MINUTE;
const PUBLIC = { hasCtTimestamps: true };
const IN_47_DAYS = { lifetime: 47 * DAY };

function holding(leaf = {}, settings = {}) {
  const world = Object.assign(new EntryWorld(), settings);
  world.renew(ALL, world.issue(leaf));
  return world.check();
}

function renewed(world: EntryWorld, leaf = {}, pods = ALL) {
  const next = world.renew(pods, world.issue({ age: 0, life: 60 * DAY, ...leaf }));
  world.pass(5 * MINUTE).check();
  return next;
}

function replacePods(world: EntryWorld, names = ['app-2', 'app-3']) {
  world.groups.workloads.serves = Object.fromEntries(names.map((name) => [name, world.holds]));
  return world.pass(5 * MINUTE).check();
}

describe('no-known-renewer', () => {
  test.each([
    [89, true],
    [91, false],
  ])('a certificate with %d days left is a risk: %s', (left, isRisk) => {
    const world = holding({ age: (365 - left) * DAY });
    expect(risksIn(world.last)).toEqual(isRisk ? [riskAt('no-known-renewer', SECRET, world.holds.notAfter)] : []);
    expect(risksIn(world.last, { within: 92 * DAY })).toHaveLength(1);
    expect(risksIn(world.last, { within: 88 * DAY })).toEqual([]);
  });

  test.each([
    ['cert-manager keeps it', {}, { managed: true }, 0],
    ['its Certificate is never renewed', {}, { managed: true, renewal: { renewalIsOff: true } }, 1],
    ["cert-manager's webhook made it", { issuer: 'CN=cert-manager-webhook-ca' }, {}, 0],
    ['the service CA made it', { issuer: 'CN=openshift-service-serving-signer@1700000000' }, {}, 0],
    ['its Secret is unread', {}, { readable: false }, 1],
  ])('where %s', (_, leaf, settings, count) => {
    expect(risksIn(holding({ life: 60 * DAY, ...leaf }, settings).last)).toHaveLength(count);
  });

  test('a Secret that is mounted and that nothing serves is none', () => {
    const world = new EntryWorld();
    delete world.groups.ingress;
    world.serve(APPS, world.issue({ dnsNames: ['other'], subject: 'CN=other' }));
    world.holds = world.issue({ life: 40 * DAY });
    expect(risksIn(world.check().last)).toEqual([]);
  });

  test('one that was seen to be renewed is none, until its next renewal is overdue', () => {
    const world = holding({ life: 60 * DAY, age: 20 * DAY });
    const next = renewed(world);
    expect(risksIn(world.last)).toEqual([]);
    expect(risksIn(world.pass(55 * DAY).check().last)).toEqual([riskAt('no-known-renewer', SECRET, next.notAfter)]);
  });

  test('a renewal by cert-manager counts for nothing once its Certificate is deleted', () => {
    const world = holding({ life: 60 * DAY, age: 20 * DAY }, { managed: true });
    const next = renewed(world);
    world.managed = false;
    expect(risksIn(world.run(HOUR).last)).toEqual([riskAt('no-known-renewer', SECRET, next.notAfter)]);
  });

  test("the replacement of a placeholder is no renewal, and loses none of the placeholder's names", () => {
    const world = holding({ life: 40 * DAY, dnsNames: ['ingress.local'] });
    const next = renewed(world);
    expect(risksIn(world.last)).toEqual([riskAt('no-known-renewer', SECRET, next.notAfter)]);
  });

  test.each([
    ['shop', 0],
    ['bank', 1],
  ])(
    'a server of %s that has no source, and shows the leaf of a Secret that is renewed in shop',
    (namespace, count) => {
      const world = new EntryWorld();
      world.managed = true;
      world.renew(ALL, world.issue({ life: 60 * DAY }));
      const observation = world.observation();
      Object.assign(observation.certificates[1], {
        name: 'app',
        namespace,
        expected: { from: 'peers' },
        renewer: { kind: 'unknown' },
      });
      world.observation = () => observation;
      expect(risksIn(world.check().last)).toHaveLength(count);
    },
  );

  test.each([
    ['its own', {}, 0],
    ['a public one', PUBLIC, 1],
  ])("an add-on's pods serve %s", (_, leaf, count) => {
    const world = new EntryWorld();
    world.renew(ALL, world.issue({ life: 60 * DAY, ...leaf }));
    const observation = world.observation();
    for (const each of observation.certificates)
      each.renewer = { kind: 'add-on', name: 'Strimzi', life: 365 * DAY, leftAtRenewal: DAY };
    world.observation = () => observation;
    expect(risksIn(world.check().last)).toHaveLength(count);
  });

  test('a certificate that was replaced only after it had ended shows no renewer', () => {
    const world = holding({ life: 60 * DAY, age: 61 * DAY });
    expect(risksIn(world.last)).toEqual([]);
    const next = renewed(world);
    expect(risksIn(world.last)).toEqual([riskAt('no-known-renewer', SECRET, next.notAfter)]);
  });

  test('one that has ended since the last check is still told', () => {
    const world = holding({ life: 60 * DAY });
    const [{ summary }] = forecastFrom(world.last, { now: world.now + 70 * DAY }).risks;
    expect(summary).toContain('ended on');
  });

  test.each([
    [
      'its areas cannot list',
      (world) => Object.values(world.groups).map((group) => Object.assign(group, { listing: BROKEN })),
    ],
    ['its Secret cannot be read', (world) => Object.assign(world, { readable: 'failing' })],
    [
      'its pods do not answer',
      (world) => Object.values(world.groups).map((group) => Object.assign(group, { unreachable: true })),
    ],
  ])('it stays while %s, and the forecast says what was not seen', (_, blind) => {
    const world = holding({ life: 60 * DAY });
    const before = risksIn(world.last);
    blind(world);
    world.run(HOUR);
    expect([before.length, risksIn(world.last)]).toEqual([1, before]);
    expect(forecastFrom(world.last).limits.join()).toContain('could not see');
  });

  test("on kubeadm, each apiserver's own is a risk until that node is renewed, and none is where the distribution renews", () => {
    const prepare = (lifetimes) => (world) => {
      Object.assign(world, { layout: 'kubeadm', extra: { lifetimes } });
      for (const [index, { serves }] of world.apiservers.entries())
        serves.named = world.issue({ age: (280 + index) * DAY });
    };
    expect(risksIn(watched({}, prepare({ renews: 'leaves' })).last)).toEqual([]);
    const world = watched({}, prepare({}));
    const ends = world.apiservers.map(({ serves }) => serves.named.notAfter);
    expect(risksIn(world.last)).toEqual([riskAt('no-known-renewer', 'named', ends[2])]);
    world.apiservers[2].serves.named = world.issue({ age: 0 });
    expect(risksIn(world.pass(HOUR).check().last)).toEqual([riskAt('no-known-renewer', 'named', ends[1])]);
    world.api = NO_ROUTE;
    expect(risksIn(world.run(HOUR).last)).toEqual([riskAt('no-known-renewer', 'named', ends[1])]);
  });
});

describe('--lifetime', () => {
  test('shortens public certificates alone', () => {
    const [ofPublicCa, ofOwnCa] = [holding({ ...PUBLIC, age: 7 * DAY }), holding({ age: 7 * DAY })];
    expect(risksIn(ofPublicCa.last)).toEqual([]);
    expect(risksIn(ofPublicCa.last, IN_47_DAYS)).toEqual([
      riskAt('no-known-renewer', SECRET, ofPublicCa.now + 40 * DAY),
    ]);
    expect(risksIn(ofOwnCa.last, IN_47_DAYS)).toEqual([]);
    expect(risksIn(holding(PUBLIC, { managed: true }).last, IN_47_DAYS)).toEqual([]);
  });

  test.each([
    ['once a year', 340, 365, 1],
    ['every two months', 60, 90, 0],
  ])('does not rely on a renewal that came %s only if that is too slow', (_, age, life, count) => {
    const world = holding({ ...PUBLIC, age: age * DAY, life: life * DAY });
    renewed(world, { ...PUBLIC, life: life * DAY });
    expect([risksIn(world.last), risksIn(world.last, IN_47_DAYS).length]).toEqual([[], count]);
  });

  test('finds the pods that frequent deploys hide today', () => {
    const world = holding(PUBLIC, { managed: true });
    const next = renewed(world, { ...PUBLIC, life: 365 * DAY }, PROXIES);
    replacePods(world.run(PAST_GRACE));
    expect(risksIn(world.last)).toEqual([]);
    expect(risksIn(world.last, IN_47_DAYS)).toEqual([riskAt('restart-only', SECRET, next.notBefore + 47 * DAY)]);
  });
});

describe('restart-only', () => {
  function late() {
    const world = holding({ life: 60 * DAY, age: 30 * DAY }, { managed: true });
    const [old, next] = [world.holds, renewed(world, {}, PROXIES)];
    expect(risksIn(world.last)).toEqual([]);
    return { world: world.run(PAST_GRACE), old, next };
  }

  test('is dated by what the pods hold, and names the workload that did not reload', () => {
    const { world, old, next } = late();
    expect(risksIn(world.last)).toEqual([riskAt('restart-only', SECRET, old.notAfter)]);
    expect(forecastFrom(world.last).risks[0].cure).toContain('reload workloads');
    replacePods(world).run(HOUR);
    expect(world.findings).toEqual([]);
    expect(forecastFrom(world.last).risks).toMatchObject([
      { risk: 'restart-only', at: next.notAfter, component: 'shop/app', area: 'workloads', namespace: 'shop' },
    ]);
    expect(risksIn(replacePods(world, ['app-4']).last)).toEqual([riskAt('restart-only', SECRET, next.notAfter)]);
  });

  test('is none if the pods reload late, if one of them reloads, or if new pods come in time', () => {
    expect(risksIn(late().world.serve(APPS).run(HOUR).last)).toEqual([]);

    const oneStuck = holding({ life: 60 * DAY }, { managed: true });
    renewed(oneStuck, {}, [...PROXIES, 'app-0']);
    expect(risksIn(oneStuck.run(PAST_GRACE).last)).toEqual([]);
    expect(risksIn(replacePods(oneStuck, ['app-0', 'app-2']).last)).toEqual([]);

    const rolled = holding({ life: 60 * DAY }, { managed: true });
    renewed(rolled, {}, PROXIES);
    expect(risksIn(replacePods(rolled).run(HOUR).last)).toEqual([]);
  });

  test('is none for servers that are known only by their addresses', () => {
    const world = watched({}, (each) => {
      const source = each.issue({ life: 60 * DAY });
      each.endpoints.web = { source, serves: { 'a:443': source } };
    });
    world.endpoints.web.source = world.issue({ life: 60 * DAY, age: 0 });
    expect([world.run(HOUR).findings, risksIn(world.last)]).toEqual([['firing rotation-not-reflected a:443'], []]);
  });

  test('is none if the pods could not have loaded the pair', () => {
    const world = holding({ life: 60 * DAY }, { managed: true });
    world.keyFault = 'mismatch';
    renewed(world, {}, []);
    expect(risksIn(world.run(PAST_GRACE).last)).toEqual([]);
  });

  test.each([
    ['reload', (world) => world.serve(APPS).pass(MINUTE).check()],
    ['are replaced in time', (world) => replacePods(world, ['app-8'])],
  ])('ends when, at the next rotation, the pods %s', (_, takeUp) => {
    const { world, next } = late();
    replacePods(world, ['app-2']).groups.workloads.serves = { 'app-0': next, 'app-1': next };
    world.run(HOUR);
    renewed(world, {}, PROXIES);
    expect(risksIn(world.last)).toEqual([riskAt('restart-only', SECRET, next.notAfter)]);
    expect(risksIn(takeUp(world).last)).toEqual([]);
  });

  test('outlasts a time with no pod at all, and a time in which its area cannot list', () => {
    const { world, next } = late();
    replacePods(world, []);
    replacePods(world);
    world.groups.workloads.listing = BROKEN;
    expect(risksIn(world.run(HOUR).last)).toEqual([riskAt('restart-only', SECRET, next.notAfter)]);
    world.groups.workloads.listing = undefined;
    expect(risksIn(world.run(HOUR).last)).toEqual([riskAt('restart-only', SECRET, next.notAfter)]);
  });

  test.each([
    ['restarts under its name', true],
    ['reloads', false],
  ])('a late replica that %s', (_, restarts) => {
    const world = watched({}, (each) => Object.assign(each, { extra: { lifetimes: { renews: 'leaves' } } }));
    const next = world.rotate('named', [], world.issue({ life: 60 * DAY }));
    world.run(HOUR);
    if (restarts) for (const replica of world.apiservers) world.restart(replica);
    world.load('named', world.apiservers);
    expect(risksIn(world.run(HOUR).last)).toEqual(restarts ? [riskAt('restart-only', 'named', next.notAfter)] : []);
  });
});

describe('usage-lost', () => {
  const BOTH = { usages: ['server', 'client'], dnsNames: ['leaf', 'a.shop.test', 'b.shop.test'], life: 365 * DAY };
  const after = (next) => {
    const world = holding(BOTH, { managed: true });
    renewed(world, { ...BOTH, ...next });
    return world;
  };

  test.each([
    [{ usages: ['server'] }, 'dropped the usage client auth.'],
    [{ dnsNames: ['leaf', 'a.shop.test'] }, 'dropped the name b.shop.test.'],
    [{}, undefined],
    [{ dnsNames: ['leaf', '*.shop.test', 'new.test'] }, undefined],
  ])('a renewal with %j: %s', (next, says) => {
    const world = after(next);
    const { risks } = forecastFrom(world.run(HOUR).last);
    expect(risks).toMatchObject(says ? [{ risk: 'usage-lost', summary: expect.stringContaining(says) }] : []);
  });

  test('is found in a renewal that came while nothing could be listed, and ends with the next renewal or in 90 days', () => {
    const world = holding(BOTH, { managed: true });
    for (const group of Object.values(world.groups)) group.listing = BROKEN;
    renewed(world, { ...BOTH, usages: ['server'] });
    for (const group of Object.values(world.groups)) group.listing = undefined;
    expect(risksIn(world.run(HOUR).last)).toEqual([riskAt('usage-lost', SECRET, world.now)]);
    expect(risksIn(world.last, { now: world.now + 91 * DAY })).toEqual([]);
    renewed(world, BOTH);
    expect(risksIn(world.last)).toEqual([]);
  });
});

test('a check that finds nothing new leaves the outlook as it is, with every kind of hazard', () => {
  const world = holding({ life: 60 * DAY, usages: ['server', 'client'] });
  renewed(world, { life: 50 * DAY, usages: ['server'] }, PROXIES);
  const { state } = world.run(HOUR).last;
  expect(risksIn(world.last).map((risk) => risk.split(' ')[0])).toEqual([
    'usage-lost',
    'no-known-renewer',
    'restart-only',
  ]);
  expect(world.run(HOUR).last.state.outlook).toEqual(state.outlook);
});

describe('a state that was stored with no outlook', () => {
  async function upgraded(world: EntryWorld) {
    const { outlook, ...state } = world.last.state;
    expect(forecastFrom({ ...world.last, state })).toMatchObject({
      risks: [],
      limits: [expect.stringContaining('next check')],
    });
    async function* history(_key, from, to) {
      yield* world.rows.filter(({ at }) => from <= at && at <= to);
    }
    world.last.state = { ...state, outlook: await outlookFromHistory({ history }, 'prod', state.memory, world.now) };
    return risksIn(world.pass(5 * MINUTE).check().last);
  }

  test.each([
    ['only new pods took up, late', (world) => replacePods(world.run(PAST_GRACE)), ['restart-only']],
    ['no pod has taken up', (world) => world.run(PAST_GRACE), ['restart-only']],
    ['the pods loaded late', (world) => world.run(PAST_GRACE).serve(APPS).run(HOUR), []],
    ['new pods took up in time', (world) => replacePods(world), []],
  ])('learns from its history of a renewal that %s', async (_, takeUp, expected) => {
    const world = new EntryWorld();
    delete world.groups.ingress;
    world.renew(APPS, world.issue({ life: 80 * DAY }));
    renewed(world.check(), { life: 85 * DAY }, []);
    takeUp(world)
      .pass(25 * DAY)
      .check();
    const withOutlook = risksIn(world.last);
    expect(withOutlook.map((risk) => risk.split(' ')[0])).toEqual(expected);
    expect(await upgraded(world)).toEqual(withOutlook);
  });
});
