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
