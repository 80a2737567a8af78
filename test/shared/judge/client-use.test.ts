import { expect, test } from '@jest/globals';
import { DAY, HOUR, MINUTE } from '../../../shared/model/time.ts';
import { World } from './world.ts';

/** The scheduler's client certificate is replaced by one of 30 days, with this much of its life left. */
function replacedWith(left: number) {
  const world = new World({ rules: { 'renewal-overdue': { enabled: false } } });
  const old = world.rotate('scheduler-client', [], world.issue({ age: 15 * DAY, life: 15 * DAY + left }));
  world.check().pass(MINUTE);
  const next = world.rotate('scheduler-client', [], world.issue({ age: 0, life: 30 * DAY }));
  return { world, old, next };
}

test('warns, as possible, of an old certificate with hours left that is still in use after grace', () => {
  const { world, old, next } = replacedWith(5 * HOUR);
  expect(world.run(10 * MINUTE, () => world.call(old)).sent).toEqual([]);
  world.run(5 * MINUTE, () => world.call(old));
  expect(world.view.findings).toMatchObject([
    { rule: 'rotation-not-reflected', stage: 'client', severity: 'warning', state: 'firing' },
  ]);
  expect(world.view.findings[0].evidence[0]).toMatch(/^Possible/);
  expect(world.run(10 * MINUTE, () => world.call(next)).sent).toEqual([
    'firing rotation-not-reflected',
    'resolved rotation-not-reflected',
  ]);
});

test('warns, as likely, a week before the outage, when a quiet bucket turns busy as the old certificate enters it', () => {
  const { world, old } = replacedWith(7 * DAY + 2 * HOUR);
  expect(world.run(2 * HOUR - 5 * MINUTE, () => world.call(old)).sent).toEqual([]);
  expect(world.run(15 * MINUTE, () => world.call(old)).view.findings[0].evidence[0]).toMatch(/^Likely/);
});

test('is not misled by kubelets whose certificates share its buckets, and stops following it at the first quiet one', () => {
  const { world, next } = replacedWith(7 * DAY + 2 * HOUR);
  const everyone = () => {
    world.call(next);
    for (const days of [3, 5, 20]) world.call(world.issue({ age: 0, life: days * DAY }));
  };
  world.run(4 * DAY, everyone);
  const { state } = world.last;
  expect(world.run(HOUR, everyone).last.state).toEqual(state);
  world.run(2 * DAY, everyone);
  expect([world.sent, world.last.state.memory.clients]).toEqual([[], { superseded: [] }]);
});

test('says nothing of a certificate that was reloaded within grace', () => {
  const { world, old, next } = replacedWith(5 * HOUR);
  expect(world.run(6 * HOUR, (index) => world.call(index < 2 ? old : next)).sent).toEqual([]);
});

test("says nothing when the controller manager's current certificate is in the same bucket", () => {
  const { world, old } = replacedWith(5 * HOUR);
  const other = world.rotate('manager-client', [], world.issue({ age: 0, life: old.notAfter - world.now }));
  expect(world.run(2 * HOUR, () => world.call(other)).sent).toEqual([]);
});

test('is not called resolved when the old certificate expires, and gives way to client-rejected', () => {
  const { world, old } = replacedWith(HOUR);
  world.run(2 * HOUR, () => world.call(old));
  world.run(HOUR, () => {
    world.call(old);
    world.schedulers[0].metrics.unauthorized += 10;
  });
  expect(world.sent).toEqual(['firing rotation-not-reflected', 'firing client-rejected']);
  expect(world.view.findings[0].evidence.join()).toContain(old.serial);
});
