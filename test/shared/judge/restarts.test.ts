import { describe, expect, test } from '@jest/globals';
import { SCHEDULER } from '../../../shared/model/cluster.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../../../shared/model/time.ts';
import { BROKEN, FORBIDDEN, NO_ROUTE, World, watched } from './world.ts';

const CLIENT_CHANGED = 'required secret/scheduler-client has changed';
const UNAUTHORIZED = { exitCode: 255, why: 'unauthorized' } as const;
const AWAY = { exitCode: 255, why: 'apiserver-away' } as const;

const causes = (world: World) => world.eventsOf('restart').map(({ cause }) => cause);

function rollOut(world: World, reason: string, image?: string) {
  world.newRevision(SCHEDULER, reason);
  for (const scheduler of world.schedulers) world.roll(scheduler, image);
}

describe('restart-on-rotation', () => {
  test('fires when a revision is rolled out for a client certificate, though RESTARTS stays 0', () => {
    const world = watched();
    world.run(HOUR, (index) => {
      if (index % 2 > 0) return;
      world.rotate('scheduler-client');
      rollOut(world, CLIENT_CHANGED);
    });
    expect(world.sent).toEqual(['firing restart-on-rotation']);
    expect(new Set(causes(world))).toEqual(new Set(['rotation']));
    expect(world.view.replicas.map(({ restarts }) => restarts)).toEqual([0, 0, 0, 0, 0, 0]);
  });

  test.each([
    ['at a rotation without a rollout', (world) => world.rotate('scheduler-client'), 15 * MINUTE],
    ['after a day', () => {}, DAY],
  ])('clears %s', (_, then, wait) => {
    const world = watched();
    world.rotate('scheduler-client');
    rollOut(world, CLIENT_CHANGED);
    then(world.run(5 * MINUTE).pass(MINUTE));
    expect(world.run(5 * MINUTE).sent).toHaveLength(1);
    expect(world.run(wait).sent).toEqual(['firing restart-on-rotation', 'resolved restart-on-rotation']);
  });

  test('fires when every replica restarts after each of three rotations, and not after two', () => {
    const world = watched();
    const round = () => {
      world.pass(MINUTE).rotate('scheduler-client');
      world.run(15 * MINUTE, (index) => world.restart(world.schedulers[index]));
    };
    round();
    round();
    expect(world.sent).toEqual([]);
    round();
    expect(world.sent).toEqual(['firing restart-on-rotation']);
  });

  test.each([
    ['serving-cert rotates and rolls out', 'secret/serving-cert has changed', 'v1', 'rotation'],
    ['both rotate at once', `${CLIENT_CHANGED},secret/serving-cert has changed`, 'v1', 'rotation'],
    [
      'an upgrade coincides with a rotation',
      `configmap/kube-scheduler-pod has changed,${CLIENT_CHANGED}`,
      'v2',
      'upgrade',
    ],
    ['an upgrade is hidden behind its reason', CLIENT_CHANGED, 'v2', 'upgrade'],
    ['the configuration changes at each rotation', 'configmap/config has changed', 'v1', 'unknown'],
  ])('says nothing when %s', (_, reason, image, cause) => {
    const world = watched();
    world.run(20 * MINUTE, (index) => {
      world.rotate('scheduler-client');
      rollOut(world, reason, image === 'v1' ? image : `v${index + 2}`);
    });
    expect([world.sent, causes(world)[0]]).toEqual([[], cause]);
  });

  test('says nothing when containers restart seven times for other reasons while 15-minute certificates rotate', () => {
    const world = watched();
    world.run(50 * MINUTE, (index) => {
      if (index % 3 < 2) world.rotate('scheduler-client', [], world.issue({ age: 0, life: 15 * MINUTE }));
      if (index < 7) world.restart(world.schedulers[index % 3], index % 2 ? AWAY : undefined);
    });
    expect([world.sent, causes(world).length]).toEqual([[], 7]);
  });

  test('does not judge an upgrade again after the pods could not be listed, where no replica has a route', () => {
    const world = watched({}, (each) => Object.assign(each, { balancer: [0, 1, 2] }));
    rollOut(world, CLIENT_CHANGED, 'v2');
    world.run(20 * MINUTE, (index) => Object.assign(world, { listing: index === 1 ? BROKEN : undefined }));
    expect(world.sent).toEqual([]);
  });

  test('ignores a revision from long before its first check', () => {
    const world = new World();
    rollOut(world, CLIENT_CHANGED);
    expect(world.pass(2 * DAY).check().findings).toEqual([]);
  });
});

describe('restarts', () => {
  test('a mirror pod that is deleted and comes back is no restart, and a stale replica stays stale', () => {
    const world = watched();
    world.rotate('named', world.apiservers.slice(1));
    world.run(15 * MINUTE).apiservers[0].unlisted = true;
    expect(world.run(10 * MINUTE).view.unknown).toMatchObject([{ cause: 'it is no longer listed' }]);
    world.apiservers[0].unlisted = false;
    expect(world.run(5 * MINUTE).findings).toEqual(['firing rotation-not-reflected api-0']);
    expect([causes(world), world.sent]).toEqual([[], ['firing rotation-not-reflected']]);
  });

  test('an upgrade that reboots three nodes in turn, for 20 minutes each, sends nothing', () => {
    const world = watched();
    for (const node of Object.keys(world.nodes)) {
      world.shutDown(node);
      world.run(20 * MINUTE).boot(node);
    }
    expect([world.run(HOUR).sent, causes(world)]).toEqual([[], Array(6).fill('upgrade')]);
  });

  test.each([
    ['redeployment', 'v1', false],
    ['redeployment', 'v1', true],
    ['upgrade', 'v2', false],
  ])('a changed pod manifest is a %s with the image %s (node cordoned: %s)', (cause, image, updating) => {
    const world = watched();
    world.nodes['master-0'].updating = updating;
    rollOut(world, 'required configmap/kube-scheduler-pod has changed', image);
    expect([world.run(HOUR).sent, causes(world)]).toEqual([[], Array(3).fill(cause)]);
  });

  test('a lease lost to an apiserver restart is recorded as that, and is no certificate finding', () => {
    const world = watched();
    world.restart(world.apiservers[0]);
    world.restart(world.schedulers[0], AWAY);
    expect([world.run(HOUR).sent, causes(world)]).toEqual([[], ['unknown', 'apiserver-outage']]);
  });
});

describe('crash-looping', () => {
  const crash = (world: World, times: number) => {
    for (let each = 0; each < times; each++) world.restart(world.schedulers[1], { exitCode: 2, why: 'other' });
    world.schedulers[1].container.ready = false;
  };

  test('fires at three restarts in 15 minutes, holds through the longest back-off, and resolves once ready', () => {
    const world = watched();
    expect(world.run(10 * MINUTE, () => crash(world, 1)).sent).toEqual([]);
    expect(world.run(5 * MINUTE, () => crash(world, 1)).findings).toEqual(['firing crash-looping scheduler-1']);
    world.run(HOUR, (index) => crash(world, index % 2)).restart(world.schedulers[1]);
    expect(world.run(5 * MINUTE).sent).toEqual(['firing crash-looping', 'resolved crash-looping']);
  });

  test('says nothing of a replica that is ready again, nor of restarts spread over a week', () => {
    const world = watched();
    crash(world, 4);
    world.schedulers[1].container.ready = true;
    world.run(20 * MINUTE).pass(7 * DAY);
    crash(world, 5);
    expect(world.check().sent).toEqual([]);
  });

  test.each([
    [20, []],
    [40, ['firing crash-looping scheduler-1']],
  ])('on a first check a back-off of %d s gives %j', (seconds, findings) => {
    const world = new World();
    crash(world, 9);
    world.schedulers[1].container.backOff = seconds * SECOND;
    expect(world.check().findings).toEqual(findings);
  });
});

describe('client-rejected', () => {
  test('names the standby whose 401s grow, and clears ten minutes after they stop', () => {
    const world = watched();
    world.run(15 * MINUTE, () => {
      world.schedulers[2].metrics.unauthorized += 2;
    });
    expect(world.run(5 * MINUTE).findings).toEqual(['firing client-rejected scheduler-2']);
    expect(world.run(5 * MINUTE).sent).toEqual(['firing client-rejected', 'resolved client-rejected']);
  });

  test('judges growth: old 401s, one at each reload, and one on each replica say nothing', () => {
    const world = watched({}, (each) => {
      each.schedulers[0].metrics.unauthorized = 500;
    });
    world.run(HOUR, () => {
      for (const { metrics } of world.schedulers) metrics.unauthorized++;
    });
    world.schedulers[0].metrics.unauthorized += 40;
    expect(world.pass(7 * DAY).check().sent).toEqual([]);
  });

  test('counts from zero in a process that started since the last check', () => {
    const world = watched({}, (each) => {
      each.schedulers[0].metrics.unauthorized = 500;
    });
    world.pass(MINUTE).restart(world.schedulers[0]);
    world.schedulers[0].metrics.unauthorized = 3;
    expect(world.run(5 * MINUTE).findings).toEqual(['firing client-rejected scheduler-0']);
  });

  test('is the one finding for a client that is refused, loses its lease and keeps restarting', () => {
    const world = watched();
    world.pass(MINUTE).rotate('scheduler-client');
    world.leaseEnds[SCHEDULER] = world.now;
    world.extra.csrs = { value: [{ name: 'csr-1', createdAt: world.now }] };
    world.run(2 * HOUR, () => {
      for (const scheduler of world.schedulers) {
        world.restart(scheduler, UNAUTHORIZED);
        Object.assign(scheduler.container, { ready: false, running: false });
        scheduler.failure = NO_ROUTE;
      }
    });
    expect(world.sent).toEqual(['firing client-rejected']);
    expect(world.view.findings).toMatchObject([{ component: SCHEDULER, certificate: 'scheduler-client' }]);
    expect(world.view.findings[0].evidence.join()).toMatch(/leader-lost.*crash-looping.*csr-pending/);
  });

  test('resolves for a scheduler that recovered and keeps Unauthorized in its last state', () => {
    const world = watched();
    world.restart(world.schedulers[0], UNAUTHORIZED);
    expect(world.run(HOUR).sent).toEqual(['firing client-rejected', 'resolved client-rejected']);
    expect(watched({}, (each) => each.restart(each.schedulers[0], UNAUTHORIZED)).findings).toEqual([]);
  });

  describe('of a controller manager', () => {
    const managed = () => watched({}, (world) => world.addControllerManagers());
    const refuse = (replica) => () => {
      replica.metrics.unauthorized += 20;
    };

    test("says nothing of its controllers' 401s while it keeps its lease", () => {
      const world = managed();
      expect(world.run(HOUR, refuse(world.controllerManagers[0])).sent).toEqual([]);
    });

    test('fires for a standby, and for a leader whose lease has run out', () => {
      const world = managed();
      expect(world.run(5 * MINUTE, refuse(world.controllerManagers[1])).findings).toEqual([
        'firing client-rejected manager-1',
      ]);
      const other = managed();
      other.leaseEnds['kube-controller-manager'] = other.now;
      expect(other.run(5 * MINUTE, refuse(other.controllerManagers[0])).sent).toEqual(['firing client-rejected']);
    });

    test('with no election, fires only for 401s that go on', () => {
      const world = managed();
      const [only] = world.controllerManagers;
      only.electionOff = true;
      expect(
        world
          .run(5 * MINUTE, refuse(only))
          .run(HOUR)
          .run(5 * MINUTE, refuse(only)).sent,
      ).toEqual([]);
      expect(world.run(5 * MINUTE, refuse(only)).sent).toEqual(['firing client-rejected']);
    });
  });

  const refuseToken = (replica) => Object.assign(replica, { refusedToken: true, metricsFailure: FORBIDDEN });

  test('fires for a replica that refuses a token which the others accept', () => {
    expect(watched({}, (world) => refuseToken(world.schedulers[1])).findings).toEqual([
      'firing client-rejected scheduler-1',
    ]);
  });

  test('says nothing of a token that only a proxy knows, nor while the apiserver of that node is away', () => {
    expect(watched({}, (world) => world.replicas.forEach(refuseToken)).view.status).toBe('compliant');
    const world = watched();
    world.apiservers[1].container.ready = false;
    refuseToken(world.schedulers[1]);
    expect(world.run(5 * MINUTE).sent).toEqual([]);
  });
});

describe('leader-lost and scheduler-stalled', () => {
  const canary = (world: World, value) => {
    world.extra.canary = { value };
  };

  test('a lease that ran out fires after five minutes, and one that is taken over in time does not', () => {
    const world = watched();
    world.leaseEnds[SCHEDULER] = world.now + MINUTE;
    expect(world.run(5 * MINUTE).findings[0]).toMatch(/^pending leader-lost/);
    world.leaseEnds = {};
    world.run(5 * MINUTE).leaseEnds[SCHEDULER] = world.now;
    expect(world.sent).toEqual([]);
    expect(world.run(5 * MINUTE).sent).toEqual(['firing leader-lost']);
  });

  test('a lease means nothing where election is off', () => {
    const world = watched({}, (each) => {
      each.leaseEnds[SCHEDULER] = each.now - DAY;
      for (const scheduler of each.schedulers) scheduler.electionOff = true;
    });
    expect(world.findings).toEqual([]);
  });

  test.each([[{ handled: false }], [{ handled: true, moved: false }]])(
    'a canary that gives %j fires at the second check running',
    (value) => {
      const world = watched();
      world.run(HOUR, (index) => canary(world, index % 2 ? { handled: true } : value));
      canary(world, value);
      expect(world.run(5 * MINUTE).sent).toEqual([]);
      expect(world.run(5 * MINUTE).sent).toEqual(['firing scheduler-stalled']);
    },
  );

  test('a counter that did not move is not resolved while it cannot be read, and is once it moves', () => {
    const world = watched();
    const [leader] = world.schedulers;
    canary(world, { handled: true, moved: false, leader: leader.name });
    world.run(15 * MINUTE);
    leader.metricsFailure = BROKEN;
    canary(world, { handled: true });
    expect(world.run(5 * MINUTE).sent).toEqual(['firing scheduler-stalled']);
    leader.metricsFailure = undefined;
    canary(world, { handled: true, moved: true, leader: leader.name });
    expect(world.run(5 * MINUTE).sent).toEqual(['firing scheduler-stalled', 'resolved scheduler-stalled']);
  });

  test.each([0, 4 * MINUTE, 20 * MINUTE])('a frozen leader whose lease lasts %d ms more is reported once', (left) => {
    const world = watched();
    canary(world, { handled: false });
    world.leaseEnds[SCHEDULER] = world.now + left;
    world.schedulers[0].failure = NO_ROUTE;
    expect(world.run(HOUR).sent).toEqual([expect.stringMatching(/^firing (scheduler-stalled|leader-lost)$/)]);
  });
});

describe('metrics-unavailable and csr-pending', () => {
  test('metrics that fail past grace are one warning, and a blip is nothing', () => {
    const world = watched();
    world.run(HOUR, (index) => {
      world.schedulers[0].metricsFailure = index % 3 < 2 ? BROKEN : undefined;
    });
    expect(world.sent).toEqual([]);
    world.schedulers[0].metricsFailure = BROKEN;
    expect(world.run(DAY).sent).toEqual(['firing metrics-unavailable']);
  });

  test('a 403 from every replica is not covered', () => {
    const world = watched({}, (each) => {
      for (const replica of each.replicas) replica.metricsFailure = FORBIDDEN;
    });
    expect([world.run(HOUR).view.status, world.view.notCovered.length]).toEqual(['compliant', 6]);
  });

  test('node CSRs fire after an hour, and not if each is approved sooner', () => {
    const world = watched();
    const waiting = () => {
      world.extra.csrs = { value: [{ name: 'csr-1', createdAt: world.now }] };
    };
    expect(world.run(2 * HOUR, waiting).run(55 * MINUTE).sent).toEqual([]);
    expect(world.run(5 * MINUTE).sent).toEqual(['firing csr-pending']);
  });
});
