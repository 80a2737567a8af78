import { describe, expect, test } from '@jest/globals';
import { SCHEDULER } from '../../../shared/model/cluster.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../../../shared/model/time.ts';
import { NO_ROUTE, type World, watched } from './world.ts';

const fired = (world: World) => world.sent.filter((each) => !each.startsWith('reminder'));

describe.each([15 * SECOND, MINUTE, 5 * MINUTE, HOUR, DAY])('with a check every %d ms', (interval) => {
  const length = Math.max(20 * MINUTE, 3 * interval);

  test.each([
    [40 * SECOND, ['firing client-rejected']],
    [7.5 * MINUTE, []],
  ])('one 401 every %d ms gives %j', (period, sent) => {
    const world = watched({ interval });
    world.every(interval, length, (elapsed) => {
      world.schedulers[1].metrics.unauthorized = Math.floor(elapsed / period);
    });
    expect(fired(world)).toEqual(sent);
  });

  test.each([
    [160 * SECOND, []],
    [Infinity, ['firing scheduler-stalled']],
  ])('a scheduler that stalls for %d ms gives %j', (stall, sent) => {
    const world = watched({ interval });
    world.every(interval, length, (elapsed) => {
      world.extra.canary = { value: { handled: elapsed > stall } };
    });
    expect(fired(world)).toEqual(sent);
  });

  test('an upgrade whose reason names a certificate is not restart-on-rotation', () => {
    const world = watched({ interval });
    world.rotate('scheduler-client');
    world.newRevision(SCHEDULER, 'required secret/scheduler-client has changed');
    const waiting = [...world.schedulers];
    world.every(interval, length, (elapsed) => {
      if (elapsed >= 2 * MINUTE) for (const scheduler of waiting.splice(0)) world.roll(scheduler, 'v2');
    });
    expect(world.sent).toEqual([]);
  });
});

test('a container that is starting after its third restart is not looping, and one that is briefly ready still is', () => {
  const world = watched();
  const [scheduler] = world.schedulers;
  const restart = (notReadyFor: number, readyFor: number) => {
    world.restart(scheduler);
    scheduler.container.ready = false;
    world.every(10 * SECOND, notReadyFor);
    scheduler.container.ready = true;
    world.every(10 * SECOND, readyFor);
  };
  for (const _ of [1, 2, 3]) restart(20 * SECOND, 3 * MINUTE);
  expect(world.sent).toEqual([]);
  for (const _ of [1, 2, 3]) restart(70 * SECOND, 20 * SECOND);
  expect(world.sent).toEqual(['firing crash-looping']);
});

test('daily restarts are not put down to daily rotations by a check that sees both', () => {
  const world = watched({ interval: DAY });
  for (let day = 0; day < 5; day++) {
    for (const scheduler of world.pass(HOUR).schedulers) world.restart(scheduler);
    world.pass(12 * HOUR).rotate('scheduler-client');
    world.pass(11 * HOUR).check();
  }
  expect(world.sent).toEqual([]);
});

describe('every extension has a cap', () => {
  test("a stuck replica fires although its node's Ready condition moves every 40 minutes", () => {
    const world = watched();
    world.rotate('serving-cert', world.schedulers.slice(0, 2));
    world.run(4 * HOUR, (index) => {
      if (index % 8 === 0) world.nodes['master-2'].changedAt = world.now;
    });
    expect(world.findings).toEqual(['firing rotation-not-reflected scheduler-2']);
  });

  test('a lost leader fires although the API fails at every other check', () => {
    const world = watched();
    world.leaseEnds[SCHEDULER] = world.now;
    world.run(4 * HOUR, (index) => {
      world.api = index % 2 ? undefined : NO_ROUTE;
    });
    expect(world.sent).toEqual(['firing leader-lost']);
  });
});

describe('a cluster that sleeps each night and is checked twice a day', () => {
  /** `awake` is how long it has been up at the day's check. With no value, the cluster does not show that. */
  function days(world: World, count: number, awake?: number, atWake = () => {}) {
    for (let day = 0; day < count; day++) {
      world.api = NO_ROUTE;
      world.pass(12 * HOUR).check().api = undefined;
      world.pass(12 * HOUR - (awake ?? 0));
      for (const node of awake ? Object.keys(world.nodes) : []) world.boot(node);
      atWake();
      world.pass(awake ?? 0).check();
    }
    return world;
  }
  const sleeper = () => watched({ hibernates: true, interval: 12 * HOUR });

  test.each([
    [4 * HOUR, 1],
    [5 * MINUTE, 2],
    [undefined, 2],
  ])('has its stuck replica fire, if it has been up %s ms at the check, on day %d', (awake, day) => {
    const world = sleeper();
    world.rotate('named', world.apiservers.slice(0, 2));
    expect(days(world.check(), day - 1, awake).sent).toEqual([]);
    expect(days(world, 1, awake).sent).toEqual(['firing rotation-not-reflected']);
  });

  test('has a replica that never answers fire, and stay open through the night', () => {
    const world = sleeper();
    world.schedulers[0].failure = NO_ROUTE;
    expect(fired(days(world, 6))).toEqual(['firing not-observable']);
    world.api = NO_ROUTE;
    expect(world.pass(12 * HOUR).check().view.findings[0].repairedAt).toBeUndefined();
  });

  test('is silent although each check comes before it has a leader again', () => {
    const world = sleeper();
    days(world, 5, 10 * MINUTE, () => {
      world.leaseEnds[SCHEDULER] = world.now - 14 * HOUR;
    });
    expect(world.sent).toEqual([]);
  });
});

test("a check with a fast clock changes no certificate's dates, and leaves no time of ours in the future", () => {
  const world = watched();
  const { notAfter } = world.secrets.named.source;
  world.skew = -100 * DAY;
  world.pass(100 * DAY).rotate('named', world.apiservers.slice(0, 2));
  world.rotate('scheduler-client');
  world.restart(world.schedulers[0]);
  world.schedulers[0].metrics.unauthorized = 1;
  world.check().pass(MINUTE - 100 * DAY).skew = 0;
  world.apiservers[2].failure = NO_ROUTE;
  const { memory } = world.check().last.state;

  expect(
    memory.certificates['control-plane/named'].servers['control-plane/named'].locations['kube-apiserver/master-2'].held,
  ).toMatchObject([{ notAfter }]);
  const future = new Set();
  JSON.stringify(memory, (key, value) => {
    if (typeof value === 'number' && value > world.now + DAY) future.add(key);
    return value;
  });
  expect([[...future], world.sent]).toEqual([['notAfter'], []]);
});
