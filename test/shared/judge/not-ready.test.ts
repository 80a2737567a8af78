import { expect, test } from '@jest/globals';
import { HOUR, MINUTE } from '../../../shared/model/time.ts';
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
