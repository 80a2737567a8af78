import { describe, expect, test } from '@jest/globals';
import { SCHEDULER } from '../../../shared/model/cluster.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../../../shared/model/time.ts';
import { BROKEN, FORBIDDEN, NO_ROUTE, START, type World, watched } from './world.ts';

const refuse = (world: World) => {
  for (const { metrics } of world.schedulers) metrics.unauthorized += 10;
};

function withDeadScheduler() {
  const world = watched();
  world.schedulers[2].failure = NO_ROUTE;
  return world;
}

describe('a finding that is open', () => {
  test('does not make a blip of the API, or a lease that has just run out, fire at once', () => {
    const world = withDeadScheduler().run(30 * MINUTE);
    world.api = NO_ROUTE;
    world.run(5 * MINUTE).api = undefined;
    world.pass(20 * MINUTE).leaseEnds[SCHEDULER] = world.now - 2 * SECOND;
    world.check().leaseEnds = {};
    expect(world.run(HOUR).sent).toEqual(['firing not-observable']);
  });

  test('is not followed by a new one for the 401s that it had absorbed', () => {
    const world = watched({ rules: { 'renewal-overdue': { enabled: false } } });
    world.rotate('scheduler-client', [], world.issue({ age: DAY, life: DAY }));
    world.run(HOUR, () => refuse(world)).rotate('scheduler-client');
    expect(world.run(HOUR).sent).toEqual(['firing certificate-expired', 'resolved certificate-expired']);
  });

  test.each([
    ['lasts', BROKEN, ['firing metrics-unavailable']],
    ['is absent', undefined, []],
  ])('keeps its grace through causes that come and go without firing, when the fault %s', (_, failure, sent) => {
    const world = watched({ interval: MINUTE });
    world.schedulers[2].metricsFailure = failure;
    world.every(MINUTE, 15 * MINUTE, (elapsed) => {
      world.leaseEnds = elapsed % (4 * MINUTE) === 0 ? { [SCHEDULER]: world.now - 30 * SECOND } : {};
    });
    expect(world.sent).toEqual(sent);
  });

  test('is not announced again after a reminder for which its pods could not be listed', () => {
    const world = watched();
    world.leaseEnds[SCHEDULER] = world.now;
    world.run(HOUR).listing = BROKEN;
    world.pass(4 * HOUR).check().listing = undefined;
    expect(world.run(HOUR).sent).toEqual(['firing leader-lost', 'reminder leader-lost']);
  });

  test('stays the one finding when a lost leader goes on to crash', () => {
    const world = watched();
    world.leaseEnds[SCHEDULER] = world.now;
    world.run(HOUR, (index) => {
      if (index < 3) return;
      world.restart(world.schedulers[0]);
      world.schedulers[0].container.ready = false;
    });
    expect(world.sent).toEqual(['firing leader-lost']);
  });

  test('is not called resolved when access to the Secret makes it another rule', () => {
    const world = watched({}, (each) => {
      each.secrets.named.failure = FORBIDDEN;
    });
    world.rotate('named', [world.apiservers[0]]);
    world.run(20 * MINUTE).secrets.named.failure = undefined;
    expect(world.run(HOUR).sent).toEqual(['firing replicas-disagree', 'firing rotation-not-reflected']);
  });

  test('is not called resolved when a route opens to every replica but the stale one', () => {
    const world = watched({}, (each) => {
      each.balancer = [0, 1, 2];
    });
    world.rotate('named', world.apiservers.slice(0, 2));
    world.run(20 * MINUTE).balancer = undefined;
    world.apiservers[2].failure = NO_ROUTE;
    expect(world.run(10 * MINUTE).sent).toEqual(['firing rotation-not-reflected']);
    world.load('named', world.apiservers);
    world.apiservers[2].failure = undefined;
    expect(world.run(5 * MINUTE).sent.at(-1)).toBe('resolved rotation-not-reflected');
  });
});

describe('silencing one rule', () => {
  const silence = (rule: string) => ({
    id: 's',
    by: 'me',
    reason: 'known',
    startsAt: START,
    endsAt: START + DAY,
    rules: [rule],
  });

  test('does not hide the outage that follows', () => {
    const world = watched({}, (each) => each.silences.push(silence('rotation-not-reflected')));
    const { copy } = world.secrets['scheduler-client'];
    world.rotate('scheduler-client');
    world.secrets['scheduler-client'].copy = copy;
    expect(world.run(HOUR).run(HOUR, () => refuse(world)).sent).toEqual(['firing client-rejected']);
  });

  test('does not let loose what its alert already told of', () => {
    const world = watched();
    world.leaseEnds[SCHEDULER] = world.now;
    world.run(20 * MINUTE, () => refuse(world)).silences.push(silence('client-rejected'));
    expect(world.run(HOUR, () => refuse(world)).sent).toEqual(['firing client-rejected']);
  });
});

describe('healthy twins', () => {
  test('a single node that reboots has five minutes from the return of its API to elect a leader', () => {
    const world = watched();
    world.api = NO_ROUTE;
    world.leaseEnds[SCHEDULER] = world.now + MINUTE;
    world.run(10 * MINUTE).api = undefined;
    expect(world.run(5 * MINUTE).sent).toEqual([]);
    expect(world.run(5 * MINUTE).sent).toEqual(['firing leader-lost']);
  });

  test('a lease that election left behind means nothing while the pods cannot be listed either', () => {
    const world = watched({}, (each) => {
      each.leaseEnds[SCHEDULER] = each.now - DAY;
      for (const scheduler of each.schedulers) scheduler.electionOff = true;
    });
    world.listing = BROKEN;
    expect(world.run(10 * MINUTE).sent).toEqual([]);
  });

  test('a scheduler that exited with Unauthorized days before this check has recovered', () => {
    const world = watched();
    world.pass(DAY).restart(world.schedulers[0], { exitCode: 255, why: 'unauthorized' });
    expect(world.pass(6 * DAY).check().findings).toEqual([]);
  });

  test('a token that the apiservers refuse too says nothing of the scheduler', () => {
    const world = watched();
    for (const replica of world.replicas) Object.assign(replica, { refusedToken: true, metricsFailure: FORBIDDEN });
    expect(world.run(HOUR).sent.join()).not.toContain('client-rejected');
  });

  test('a node that was down for four hours still gets its grace when it returns', () => {
    const world = watched({ rules: { 'not-observable': { enabled: false } } });
    world.shutDown('master-2');
    world.rotate('named', world.apiservers.slice(0, 2));
    world.run(4 * HOUR).boot('master-2');
    expect(world.run(5 * MINUTE).sent).toEqual([]);
    expect(world.run(5 * MINUTE).sent).toEqual(['firing rotation-not-reflected']);
  });
});

test('an API that fails one check in four does not hide a replica that is gone', () => {
  const world = withDeadScheduler();
  world.run(HOUR, (index) => {
    world.api = index % 4 === 3 ? BROKEN : undefined;
  });
  expect(world.sent).toEqual(['firing not-observable']);
});

describe('beside a replica that serves an expired certificate', () => {
  const expired = (world: World) => world.issue({ age: 2 * DAY, life: DAY });
  function withOneExpired() {
    const world = watched();
    world.apiservers[0].serves.named = expired(world);
    return world.run(HOUR);
  }

  test('one that sticks on a valid certificate is announced, once', () => {
    const world = withOneExpired();
    world.rotate('named', [world.apiservers[1]]);
    world.run(HOUR).api = BROKEN;
    world.run(5 * MINUTE).api = undefined;
    expect(world.run(HOUR).sent).toEqual(['firing certificate-expired', 'firing rotation-not-reflected']);
    expect(world.notices[1].finding.replicas).toContain('api-2');
    world.load('named', world.apiservers);
    expect(world.run(5 * MINUTE).findings).toEqual([]);
  });

  test('one that catches up within its grace is not', () => {
    const world = withOneExpired();
    world.rotate('named', [world.apiservers[1]]);
    world.run(5 * MINUTE).load('named', [world.apiservers[2]]);
    expect(world.run(HOUR).sent).toEqual(['firing certificate-expired']);
  });

  test('one with another expired certificate is not also called stale', () => {
    const world = withOneExpired();
    world.apiservers[1].serves.named = expired(world);
    expect(world.run(HOUR).sent).toEqual(['firing certificate-expired', 'firing certificate-expired']);
  });
});
