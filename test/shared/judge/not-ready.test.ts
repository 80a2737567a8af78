import { describe, expect, test } from '@jest/globals';
import { DAY, HOUR, MINUTE } from '../../../shared/model/time.ts';
import { EntryWorld } from './entry-world.ts';
import { watched } from './world.ts';

/** Two pods, of which `b` keeps the old certificate. */
function stalePod(notReady: string[] = []) {
  const world = watched({}, (each) => {
    const source = each.issue();
    each.endpoints.shop = { pods: true, source, serves: { a: source, b: source }, notReady };
  });
  const { shop } = world.endpoints;
  shop.source = shop.serves.a = world.issue();
  return { world, shop };
}

const told = ({ notices }) => notices.map(({ kind, unrepaired }) => (unrepaired ? 'closed' : kind));

test.each([
  ['the pod is not ready', ['b']],
  ['its replacement is not ready', ['c']],
])('a finding stays open for hours while %s, and resolves with the repair', (_, notReady) => {
  const { world, shop } = stalePod();
  world.run(HOUR);
  Object.assign(shop, { serves: { a: shop.source }, notReady });
  expect([told(world.run(3 * HOUR)), world.view.status]).toEqual([['firing'], 'violation']);
  Object.assign(shop, { serves: { a: shop.source, [notReady[0]]: shop.source }, notReady: [] });
  expect(told(world.run(5 * MINUTE))).toEqual(['firing', 'resolved']);
});

test('a pod that was never ready holds up neither a rotation nor the end of a finding', () => {
  const { world, shop } = stalePod(['x']);
  world.run(HOUR);
  shop.serves = { a: shop.source, c: shop.source };
  expect([told(world.run(5 * MINUTE)), world.eventsOf('reflected').length]).toEqual([['firing', 'resolved'], 1]);
});

test('a rollout whose new pods take longer than the grace to start is silent', () => {
  const { world, shop } = stalePod();
  world.run(5 * MINUTE);
  Object.assign(shop, { serves: { a: shop.source }, notReady: ['c'] });
  world.run(HOUR);
  Object.assign(shop, { serves: { a: shop.source, c: shop.source }, notReady: [] });
  expect([told(world.run(5 * MINUTE)), world.view.status]).toEqual([[], 'compliant']);
});

test('a workload with no pod may be being recreated, and is later closed without a repair', () => {
  const { world, shop } = stalePod();
  world.run(HOUR);
  shop.serves = {};
  expect(told(world.run(10 * MINUTE))).toEqual(['firing']);
  expect(told(world.run(20 * MINUTE))).toEqual(['firing', 'closed']);
});

describe('with no Secret to read, while only the pod a has the new certificate', () => {
  function disagreeing() {
    const world = watched({}, (each) => {
      const leaf = each.issue();
      each.endpoints.shop = { pods: true, serves: { a: leaf, b: leaf } };
    });
    const { shop } = world.endpoints;
    const [old, renewed] = [shop.serves.b, world.issue({ age: 0 })];
    shop.serves.a = renewed;
    const become = (serves: object, notReady: string[] = []) =>
      Object.assign(shop, { serves, notReady }) && world.run(HOUR);
    const rotations = () => world.eventsOf('rotation').filter(({ from, component }) => from && component === 'web');
    return { world: world.run(HOUR), become, rotations, old, renewed };
  }

  test.each(['a', 'c'])('the finding outlasts a time in which %s is not ready, and only b is blamed', (pod) => {
    const { world, become, rotations, old, renewed } = disagreeing();
    expect([told(become({ b: old }, [pod])), world.view.status]).toEqual([['firing'], 'violation']);
    expect(become({ [pod]: renewed, b: old }).findings).toEqual(['firing replicas-disagree b']);
    expect([told(become({ [pod]: renewed, b: renewed })), rotations().length]).toEqual([['firing', 'resolved'], 1]);
  });

  test.each(['that', 'a later'])('b is repaired by %s certificate, though a is never ready again', (which) => {
    const { world, become, old, renewed } = disagreeing();
    become({ b: old }, ['a']);
    become({ b: which === 'that' ? renewed : world.issue({ age: 0 }) }, ['a']);
    expect([told(world), world.view.status]).toEqual([['firing', 'resolved'], 'compliant']);
    expect(world.last.state.memory.certificates['endpoints/shop'].rotation).toBeUndefined();
  });

  test('a stale pod that is replaced at every check gets no new grace', () => {
    const { world, become, old, renewed } = disagreeing();
    become({ a: renewed, b: renewed });
    const { shop } = world.endpoints;
    world.run(HOUR, (index) => Object.assign(shop, { serves: { a: renewed, [`b-${index}`]: old } }));
    expect(told(world)).toEqual(['firing', 'resolved', 'firing']);
  });

  test('a rollback that replaces a resolves it', () => {
    const { become, rotations, old } = disagreeing();
    expect(told(become({ b: old }, ['c']))).toEqual(['firing']);
    expect([told(become({ b: old, c: old })), rotations().length]).toEqual([['firing', 'resolved'], 2]);
  });

  test('a scale-down that removes a closes it, and b is blamed again beside the next new pod', () => {
    const { become, old, renewed } = disagreeing();
    expect(told(become({ b: old }))).toEqual(['firing', 'closed']);
    expect(become({ b: old, c: renewed }).findings).toEqual(['firing replicas-disagree b']);
  });
});

describe.each([
  ['an expired Secret', 'certificate-expired', (world) => Object.assign(world, { holds: expired(world) })],
  ['a key that does not match', 'certificate-unusable', (world) => Object.assign(world, { keyFault: 'mismatch' })],
  ['an expired caBundle', 'certificate-expired', (world) => world.groups.webhooks.trusts.push(expired(world))],
])('%s of a webhook that no route leads to', (_, rule, damage) => {
  function firing() {
    const world = new EntryWorld();
    world.spec.policy = { ...world.spec.policy, accept: [{ area: ['webhooks'], reason: 'no route' }] };
    const hook = { name: 'hook', component: 'shop/hook', serves: { a: world.holds }, unreachable: true, trusts: [] };
    world.groups = { webhooks: hook };
    damage(world);
    const repair = () => {
      Object.assign(world, { holds: world.issue(), keyFault: undefined });
      hook.trusts = [];
      return world.run(5 * MINUTE);
    };
    return { world: world.run(HOUR), hook, repair };
  }

  test.each(['a', 'b'])('stays open while the only pod, %s, is not ready, and resolves with the repair', (pod) => {
    const { world, hook, repair } = firing();
    Object.assign(hook, { serves: {}, notReady: [pod] });
    expect([world.run(HOUR).told, world.view.status]).toEqual([[`firing ${rule}`], 'violation']);
    expect(repair().told).toEqual([`firing ${rule}`, `resolved ${rule}`]);
  });

  test('is closed when the webhook has no pod left', () => {
    const { world, hook } = firing();
    hook.serves = {};
    expect(world.run(HOUR).told).toEqual([`firing ${rule}`, `closed ${rule}`]);
  });

  test('raises nothing if no pod was ever ready', () => {
    const world = new EntryWorld();
    world.groups = { webhooks: { name: 'hook', component: 'shop/hook', serves: {}, notReady: ['a'], trusts: [] } };
    damage(world);
    expect(world.run(HOUR).told).toEqual([]);
  });
});

function expired(world: EntryWorld) {
  return world.issue({ age: 2 * DAY, life: DAY });
}
