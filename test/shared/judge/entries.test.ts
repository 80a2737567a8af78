import { describe, expect, test } from '@jest/globals';
import { DAY, HOUR, MINUTE } from '../../../shared/model/time.ts';
import { EntryWorld, SECRET } from './entry-world.ts';
import { BROKEN } from './world.ts';

const PROXIES = ['proxy-0', 'proxy-1'];
const APPS = ['app-0', 'app-1'];
const ALL = [...PROXIES, ...APPS];
const PAST_GRACE = 20 * MINUTE;

function watched(prepare = (_world: EntryWorld) => {}) {
  const world = new EntryWorld();
  prepare(world);
  return world.check();
}

describe('a Secret that two areas find', () => {
  test('is one entry, with one rotation that ends when the servers of both have it', () => {
    const world = watched();
    expect(world.view.certificates).toMatchObject([{ name: SECRET, area: 'ingress' }]);
    expect(world.view.certificates[0].served.map(({ replica, foundIn }) => [replica, foundIn?.area])).toEqual([
      ...PROXIES.map((pod) => [pod, undefined]),
      ...APPS.map((pod) => [pod, 'workloads']),
    ]);
    world.renew(PROXIES);
    expect(world.run(5 * MINUTE).eventsOf('reflected')).toEqual([]);
    world.serve(APPS).run(HOUR);
    expect([world.rotations.length, world.eventsOf('reflected').length, world.sent]).toEqual([1, 1, []]);
    expect(world.pass(5 * MINUTE).check().last.history).toBeUndefined();
  });

  test.each([
    ['ingress', 'workloads'],
    ['workloads', 'ingress'],
  ])('has a finding in each area, and a silence for %s leaves that of %s', (silenced, told) => {
    const world = watched();
    world.silences = [{ id: 's', by: 'me', reason: '', area: [silenced], startsAt: 0, endsAt: world.now + DAY }];
    world.renew(['proxy-0', 'app-0']);
    world.run(PAST_GRACE);
    expect(new Set(world.view.findings.map(({ subject }) => subject)).size).toBe(2);
    expect(world.notices.map(({ finding }) => finding)).toMatchObject([
      { area: told, certificate: SECRET, remedy: [`reload ${told}`] },
    ]);
  });

  test('blames a socket that both ask only once', () => {
    const world = watched(({ groups }) => {
      groups.workloads.serves = groups.ingress.serves;
    });
    world.renew(['proxy-0']);
    expect(world.run(PAST_GRACE).view.findings).toMatchObject([{ area: 'ingress', replicas: ['proxy-1'] }]);
  });

  test('compares the pods of one area with those of the other, where the Secret was never read', () => {
    const world = watched((each) => Object.assign(each, { readable: false }));
    world.renew(PROXIES);
    expect(world.run(PAST_GRACE).findings).toEqual(['firing replicas-disagree app-0,app-1']);
  });

  test('does not take an unrelated certificate of a pod that mounts it for the newest', () => {
    const world = watched((each) => Object.assign(each, { readable: false }));
    world.serve(APPS, world.issue({ age: 0, dnsNames: ['other'] }));
    expect([world.run(PAST_GRACE).findings, world.rotations]).toEqual([[], []]);
  });

  test('keeps its name, its rotation and its finding while the area that names it cannot be read', () => {
    const world = watched((each) => {
      each.groups = { webhooks: { ...each.groups.ingress, name: 'hook.shop.svc' }, workloads: each.groups.workloads };
    });
    world.renew(['proxy-0', ...APPS]);
    world.run(PAST_GRACE);
    const before = world.events.length;
    world.groups.webhooks.listing = BROKEN;
    expect(world.run(10 * MINUTE).findings).toContain('firing rotation-not-reflected proxy-1');
    expect(world.view.certificates).toMatchObject([{ name: 'hook.shop.svc', area: 'webhooks' }]);
    world.groups.webhooks.listing = undefined;
    world.run(5 * MINUTE);
    expect(world.events.slice(before).filter(({ type }) => type !== 'finding' && type !== 'status')).toEqual([]);
    expect(
      world
        .serve(PROXIES)
        .run(5 * MINUTE)
        .eventsOf('reflected'),
    ).toHaveLength(1);
  });

  test('keeps its history and its clocks when an area comes to find it too', () => {
    const world = new EntryWorld();
    const { ingress, workloads } = world.groups;
    world.groups = { workloads };
    world.check().renew(['app-0']);
    world.run(PAST_GRACE);
    world.groups = { ingress, workloads };
    expect(world.serve(PROXIES).run(5 * MINUTE).findings).toEqual(['firing rotation-not-reflected app-1']);
    expect([world.eventsOf('rotation').length, world.sent]).toEqual([2, ['firing rotation-not-reflected']]);
  });
});

describe.each([true, false])("a source that stops being readable, with cert-manager's dates: %s", (managed) => {
  function unreadAfterRenewal(pods: string[]) {
    const world = watched((each) => Object.assign(each, { managed }));
    const old = world.holds;
    const renewed = world.renew(pods);
    world.run(5 * MINUTE).readable = false;
    return { world, old, renewed };
  }

  test('still makes pods stale, which fire in time and resolve only by their repair', () => {
    const { world, renewed } = unreadAfterRenewal([]);
    world.run(DAY);
    expect(world.sent).toEqual(['firing rotation-not-reflected', 'firing rotation-not-reflected']);
    expect(world.view.certificates[0].expected.sha256).toBe(renewed.sha256);
    expect(world.serve(ALL).run(5 * MINUTE).findings).toEqual([]);
    expect(world.notices.slice(2)).toMatchObject([{ kind: 'resolved' }, { kind: 'resolved' }]);
    expect([world.notices.some(({ unrepaired }) => unrepaired), world.rotations.length]).toEqual([false, 1]);
  });

  test('makes the replacements of stale pods stale', () => {
    const { world, old } = unreadAfterRenewal(PROXIES);
    world.run(PAST_GRACE).groups.workloads.serves = { 'app-2': old };
    expect(world.run(10 * MINUTE).findings).toEqual(['firing rotation-not-reflected app-2']);
    expect(world.sent).toEqual(['firing rotation-not-reflected']);
  });

  test('gives way to a renewal that the pods show, and a pod that misses that one is stale', () => {
    const { world, renewed } = unreadAfterRenewal(ALL);
    const next = world.run(HOUR).renew([...PROXIES, 'app-0']);
    expect(world.run(PAST_GRACE).findings).toEqual(['firing replicas-disagree app-1']);
    expect(world.rotations.at(-1)).toBe(`${renewed.serial} ${next.serial}`);
  });

  test('gives way to a rollback that every pod follows', () => {
    const { world, old } = unreadAfterRenewal(ALL);
    world.run(HOUR).renew(ALL, old);
    expect([world.run(HOUR).sent, world.view.findings, world.rotations.length]).toEqual([[], [], 2]);
  });

  test('keeps pods stale through a renewal that reaches none of them', () => {
    const { world } = unreadAfterRenewal([]);
    world.run(PAST_GRACE).renew();
    expect(world.run(HOUR).sent).toEqual(['firing rotation-not-reflected', 'firing rotation-not-reflected']);
  });

  test('keeps its findings open through a read that fails', () => {
    const { world } = unreadAfterRenewal(PROXIES);
    world.run(PAST_GRACE).readable = 'failing';
    world.run(5 * MINUTE).readable = false;
    expect(world.run(HOUR).sent).toEqual(['firing rotation-not-reflected']);
  });

  test('has no rotation when it is read again unchanged', () => {
    const { world } = unreadAfterRenewal(ALL);
    world.run(HOUR).readable = true;
    expect([world.run(HOUR).sent, world.rotations.length]).toEqual([[], 1]);
  });

  test('does not end the finding about an expired certificate that is only stored', () => {
    const world = watched((each) => {
      Object.assign(each, { managed, holds: each.issue({ age: 2 * DAY, life: DAY }) });
      each.groups = { ingress: { ...each.groups.ingress, serves: {} } };
    });
    world.readable = false;
    world.run(HOUR).readable = 'failing';
    expect(world.run(5 * MINUTE).sent).toEqual(['firing certificate-expired']);
  });
});

describe('a key that does not match, in a Secret that can then no longer be read', () => {
  const [FIRING, RESOLVED] = ['firing certificate-unusable', 'resolved certificate-unusable'];
  function unreadAfter(time: number, renewed = true) {
    const world = watched(({ groups }) => delete groups.workloads);
    if (renewed) world.renew();
    world.keyFault = 'mismatch';
    world.run(time).readable = false;
    return world.run(HOUR);
  }

  test.each([5 * MINUTE, HOUR])('stands after %i ms, with its remedy, until a pod loads that certificate', (time) => {
    const world = unreadAfter(time);
    expect(world.told).toEqual([FIRING]);
    expect(world.view.findings).toMatchObject([{ remedy: [expect.stringContaining('its own private key')] }]);
    expect(world.serve(PROXIES).run(5 * MINUTE).told).toEqual([FIRING, RESOLVED]);
  });

  test('is repaired by a later certificate that the pods show', () => {
    const world = unreadAfter(HOUR);
    world.renew(PROXIES);
    expect(world.run(5 * MINUTE).told).toEqual([FIRING, RESOLVED]);
  });

  test('is repaired when the Secret is read again with the right key', () => {
    const world = Object.assign(unreadAfter(HOUR), { readable: true, keyFault: undefined });
    expect(world.run(5 * MINUTE).findings).toEqual(['firing rotation-not-reflected proxy-0,proxy-1']);
  });

  test('is closed if the pods have that certificate already, and so can show no repair', () => {
    expect(unreadAfter(HOUR, false).told).toEqual([FIRING, 'closed certificate-unusable']);
  });
});

describe('a fault that comes to be found under another id', () => {
  /** The finding goes on in silence, and ends with the repair. */
  function expectOneFinding(world: EntryWorld, move: () => void, repair: () => void) {
    const [{ id }] = world.run(HOUR).view.findings;
    move();
    expect(world.run(HOUR).view.findings).toMatchObject([{ id, state: 'firing' }]);
    repair();
    expect(world.run(5 * MINUTE).notices).toMatchObject([{ kind: 'firing' }, { kind: 'resolved', finding: { id } }]);
    expect(world.notices[1].unrepaired).toBeUndefined();
  }

  test('is one finding when a new area renames an expired certificate', () => {
    const world = watched(({ groups }) => delete groups.ingress);
    const { workloads } = world.groups;
    world.renew(APPS, world.issue({ age: 2 * DAY, life: DAY }));
    const turnOn = () => Object.assign(world, { groups: { webhooks: { ...workloads, name: 'hook' }, workloads } });
    expectOneFinding(world, turnOn, () => world.renew(APPS));
  });

  function withWrongBundle() {
    const world = new EntryWorld();
    const hook = { ...world.groups.workloads, name: 'hook', area: 'webhooks', trusts: [], refuses: [world.holds] };
    world.groups = { hook };
    const repairFirst = () => {
      world.groups = { hook: { ...hook, refuses: [] }, second: { ...hook, name: 'hook for second' } };
    };
    return { world, hook, repairFirst };
  }

  test('is one finding when the first of two caBundles is repaired', () => {
    const { world, hook, repairFirst } = withWrongBundle();
    expectOneFinding(world, repairFirst, () => Object.assign(world, { groups: { hook: { ...hook, refuses: [] } } }));
  });

  test('keeps its deadline while it is pending', () => {
    const { world, repairFirst } = withWrongBundle();
    const [{ id, deadline }] = world.check().view.findings;
    repairFirst();
    expect(world.run(5 * MINUTE).view.findings).toMatchObject([{ id, deadline }]);
  });

  function withTwoProxies() {
    const world = new EntryWorld();
    const outer = { ...world.groups.ingress, area: 'ingress' };
    const inner = { ...outer, component: 'edge/inner', serves: { 'inner-0': world.holds } };
    const order = (first, second) => {
      world.groups = { first: { ...first, name: SECRET }, second: { ...second, name: `${SECRET} again` } };
    };
    order(outer, inner);
    return { world: world.check(), outer, swap: () => order(inner, outer) };
  }

  test('is one finding when two proxies change places', () => {
    const { world, swap } = withTwoProxies();
    world.renew(['proxy-0', 'inner-0']);
    expectOneFinding(world, swap, () => world.serve(PROXIES));
  });

  test('stays with its proxy when both are stale', () => {
    const { world, swap } = withTwoProxies();
    world.renew(['proxy-0']);
    const { id } = world.run(HOUR).view.findings.find(({ component }) => component === 'edge/inner');
    swap();
    world
      .run(HOUR)
      .serve(['inner-0'])
      .run(5 * MINUTE);
    expect(world.notices.slice(2)).toMatchObject([{ kind: 'resolved', finding: { id, replicas: ['inner-0'] } }]);
  });

  test('is not resolved for a proxy whose stale pod is not ready when they change places', () => {
    const { world, outer, swap } = withTwoProxies();
    world.renew(['proxy-0']);
    world.run(HOUR);
    Object.assign(outer, { serves: { 'proxy-0': world.holds }, notReady: ['proxy-1'] });
    swap();
    expect(world.run(HOUR).notices.filter(({ kind }) => kind === 'resolved')).toEqual([]);
  });

  test('is not the fault of another workload that begins as this one is repaired', () => {
    const world = watched();
    const old = world.holds;
    world.renew([...APPS, 'proxy-0']);
    world.run(HOUR).serve(['proxy-1']).serve(['app-0'], old);
    expect(
      world
        .run(HOUR)
        .notices.map(({ kind, finding }) => `${kind} ${finding.replicas}`)
        .sort(),
    ).toEqual(['firing app-0', 'firing proxy-1', 'resolved proxy-1']);
  });
});

test('an expired certificate on one pod does not hide that clients refuse the valid one of another', () => {
  const world = watched(({ groups }) => delete groups.workloads);
  const expired = world.issue({ age: 2 * DAY, life: DAY });
  Object.assign(world.groups.ingress, { trusts: [], refuses: [expired] });
  expect(world.serve(['proxy-0'], expired).run(HOUR).sent).toEqual(['firing certificate-expired']);
  world.groups.ingress.refuses.push(world.holds);
  expect(world.run(HOUR).sent).toEqual(['firing certificate-expired', 'firing certificate-untrusted']);
});
