import { describe, expect, test } from '@jest/globals';
import { SCHEDULER } from '../../../shared/model/cluster.ts';
import { DAY, formatInstant, HOUR, MINUTE, SECOND } from '../../../shared/model/time.ts';
import { ABSENT, BROKEN, FORBIDDEN, NO_ROUTE, START, World, watched } from './world.ts';

const STUCK = 'rotation-not-reflected api-1,api-2';

/** Incident C, a minute after the first check. */
function oneInThree(world = watched()) {
  world.pass(MINUTE).rotate('named', [world.apiservers[0]]);
  return world;
}

describe('rotation-not-reflected', () => {
  test('is pending until grace ends, fires once, and resolves under the same id', () => {
    const world = oneInThree().pass(MINUTE).check();
    expect([world.view.status, ...world.findings]).toEqual(['pending', `pending ${STUCK}`]);
    const { id, since } = world.view.findings[0];
    expect(since).toBe(formatInstant(START + MINUTE));
    expect(world.pass(9 * MINUTE - 1).check().findings).toEqual([`pending ${STUCK}`]);
    expect(world.pass(1).check().findings).toEqual([`firing ${STUCK}`]);
    expect(world.run(HOUR).view.status).toBe('violation');

    world.load('named', world.apiservers);
    expect(world.run(HOUR).view.status).toBe('compliant');
    expect(world.notices.map(({ kind, finding }) => [kind, finding.id])).toEqual([
      ['firing', id],
      ['resolved', id],
    ]);
  });

  test('says nothing of a rotation that lands in time, and records how long it took', () => {
    const world = oneInThree().run(5 * MINUTE);
    world.load('named', world.apiservers);
    expect(world.run(HOUR).sent).toEqual([]);
    expect(world.eventsOf('rotation').at(-1)).toMatchObject({
      when: { earliest: START, latest: START + MINUTE },
      grace: 10 * MINUTE,
    });
    expect(world.eventsOf('reflected')).toMatchObject([
      { when: { earliest: START + 6 * MINUTE, latest: START + 11 * MINUTE } },
    ]);
  });

  test('names exactly the one replica of three that is behind', () => {
    const world = watched();
    world.rotate('named', [world.apiservers[0], world.apiservers[2]]);
    expect(world.run(15 * MINUTE).findings).toEqual(['firing rotation-not-reflected api-1']);
  });

  test('sees a rotation to a certificate with the same serial', () => {
    const world = watched();
    world.rotate('named', [world.apiservers[0]], world.issue({ serial: world.secrets.named.source.serial }));
    expect(world.run(15 * MINUTE).findings).toEqual([`firing ${STUCK}`]);
  });

  test('names the copy when the rotation stopped there, and keeps the finding when it moves on', () => {
    const world = watched();
    const { copy } = world.secrets.named;
    world.rotate('named');
    world.secrets.named.copy = copy;
    expect(world.run(15 * MINUTE).view.findings).toMatchObject([
      { state: 'firing', stage: 'copy', remedy: ['fix the copy'] },
    ]);
    world.secrets.named.copy = world.secrets.named.source;
    expect(world.run(5 * MINUTE).view.findings).toMatchObject([{ state: 'firing', stage: 'replica' }]);
    expect(world.sent).toHaveLength(1);
  });

  test('is not put off by rotations that come faster than grace', () => {
    const world = watched();
    world.run(15 * MINUTE, () => world.rotate('named', world.apiservers.slice(0, 2)));
    expect(world.findings).toEqual(['firing rotation-not-reflected api-2']);
  });

  test('says nothing when every check falls in the middle of another rotation', () => {
    const world = watched();
    world.run(3 * HOUR, () => {
      world.load('named', world.apiservers);
      world.rotate('named', [world.apiservers[0]]);
    });
    expect([world.findings, world.sent]).toEqual([[`pending ${STUCK}`], []]);
  });

  test('takes a rollback for a rotation, and erases the clock of the certificate that came back', () => {
    const world = watched();
    const first = world.secrets.named.source;
    oneInThree(world)
      .run(5 * MINUTE)
      .rotate('named', [], first);
    expect(world.pass(6 * MINUTE).check().findings).toEqual(['pending rotation-not-reflected api-0']);
    world.rotate('named', [world.apiservers[0]]);
    expect(world.pass(MINUTE).check().view.findings[0].deadline).toBe(formatInstant(world.now + 10 * MINUTE));
  });

  test('finds a replica stale again when it goes back to an older certificate after a restart', () => {
    const world = watched();
    const old = world.secrets.named.source;
    world.rotate('named', world.apiservers);
    world.run(HOUR).restart(world.apiservers[1]);
    world.apiservers[1].serves.named = old;
    expect(world.run(5 * MINUTE).findings).toEqual(['firing rotation-not-reflected api-1']);
  });

  test('takes a Secret that is deleted for unknown, and its successor for a rotation', () => {
    const world = watched();
    world.secrets.named.failure = ABSENT;
    expect(world.run(5 * MINUTE).view.status).toBe('unknown');
    world.secrets.named.failure = undefined;
    expect(oneInThree(world).run(10 * MINUTE).findings).toEqual([`firing ${STUCK}`]);
  });

  test.each([
    [
      'the stale replicas',
      (world, failure) => {
        for (const each of world.apiservers.slice(1)) each.failure = failure;
      },
    ],
    [
      'the Secret',
      (world, failure) => {
        world.secrets.named.failure = failure;
      },
    ],
    [
      'the list of pods',
      (world, failure) => {
        world.listing = failure;
      },
    ],
    [
      'the API',
      (world, failure) => {
        world.api = failure;
      },
    ],
  ])('sends one notice although %s cannot be seen now and then', (_, spoil) => {
    const world = oneInThree().run(15 * MINUTE);
    world.run(2 * HOUR, (index) => spoil(world, index % 3 === 0 ? undefined : BROKEN));
    expect([world.findings[0], world.sent]).toEqual([`firing ${STUCK}`, ['firing rotation-not-reflected']]);
  });

  test('does not fire on what it can no longer see, and fires as soon as it can', () => {
    const world = oneInThree().check();
    for (const each of world.apiservers.slice(1)) each.failure = NO_ROUTE;
    expect([world.run(15 * MINUTE).view.status, world.sent]).toEqual(['unknown', []]);
    world.apiservers[2].failure = undefined;
    expect(world.pass(SECOND).check().findings[0]).toBe('firing rotation-not-reflected api-2');
    world.apiservers[1].failure = undefined;
    expect(world.pass(SECOND).check().findings).toEqual([`firing ${STUCK}`]);
  });

  test('stays pending when a second look did not confirm it', () => {
    expect(oneInThree().pass(HOUR).check([]).findings).toEqual([`pending ${STUCK}`]);
  });
});

describe('the grace clock', () => {
  const deadlineIn = (world: World) => Date.parse(world.view.findings[0].deadline) - world.now;

  test("reports last week's stuck rotation on a first check", () => {
    const world = new World();
    world.rotate('named', [world.apiservers[0]]);
    expect(world.pass(7 * DAY).check().findings).toEqual([`firing ${STUCK}`]);
  });

  test('still counts a check as the first when those before it never saw the cluster', () => {
    const world = watched({}, (each) => {
      each.api = NO_ROUTE;
    });
    world.rotate('named', [world.apiservers[0]]);
    world.run(10 * MINUTE).api = undefined;
    expect(world.check().findings).toEqual([`firing ${STUCK}`]);
  });

  test.each([
    ['was written long ago', START - DAY],
    ['has no write time', undefined],
  ])('gives full grace to a Secret that %s', (_, writtenAt) => {
    const world = oneInThree();
    world.secrets.named.writtenAt = writtenAt;
    expect(deadlineIn(world.pass(4 * MINUTE).check())).toBe(10 * MINUTE);
  });

  test.each([-7 * MINUTE, 7 * MINUTE])("reads the write time by the cluster's clock, %d ms from ours", (skew) => {
    const world = oneInThree(
      watched({}, (each) => {
        each.skew = skew;
      }),
    );
    expect(deadlineIn(world.pass(4 * MINUTE).check())).toBe(6 * MINUTE);
  });

  test.each([
    ['half of what is left', 'named', 8 * MINUTE, 4 * MINUTE],
    ['no less than a reload and a minute', 'named', MINUTE, 2 * MINUTE],
    ['no less than a reload and a minute, for a client', 'scheduler-client', 8 * MINUTE, 6 * MINUTE],
    ['no more than the default', 'named', DAY, 10 * MINUTE],
    ['the default of a rollout', 'serving-cert', DAY, 45 * MINUTE],
  ])('gives a short-lived certificate %s', (_, name, left, grace) => {
    const world = new World();
    const old = world.rotate(
      name,
      world.replicas.filter(({ serves }) => serves[name]),
      world.issue({ age: 0, life: left }),
    );
    world.check().rotate(name);
    if (world.secrets[name].copy) world.secrets[name].copy = old;
    expect(deadlineIn(world.check())).toBe(grace);
  });

  test('never shrinks a window that the user set', () => {
    const world = new World({ grace: { reload: 20 * MINUTE } });
    world.rotate('named', world.apiservers, world.issue({ age: 0, life: 8 * MINUTE }));
    world.check().rotate('named');
    expect(deadlineIn(world.check())).toBe(20 * MINUTE);
  });

  test('gives the window of a rollout to a change of the list of named certificates', () => {
    const world = oneInThree();
    world.namedList = 'second';
    expect(deadlineIn(world.check())).toBe(45 * MINUTE);
    world.load('named', world.apiservers);
    expect(deadlineIn(oneInThree(world.run(2 * HOUR)).check())).toBe(10 * MINUTE);
  });

  test('counts from the last step of a rollout that advances', () => {
    const world = watched();
    world.rotate('serving-cert');
    world.newRevision(SCHEDULER, 'secret/serving-cert has changed');
    for (const scheduler of world.schedulers.slice(0, 2)) world.run(40 * MINUTE).roll(scheduler);
    expect(world.run(45 * MINUTE).sent).toEqual([]);
    expect(world.run(5 * MINUTE).findings).toEqual(['firing rotation-not-reflected scheduler-2']);
  });

  test('gives a rollout that never stops advancing three hours', () => {
    const world = watched();
    world.pass(1).rotate('serving-cert');
    world.run(3 * HOUR - 5 * MINUTE, () => world.roll(world.schedulers[0]));
    expect(world.sent).toEqual([]);
    expect(world.run(5 * MINUTE).sent).toEqual(['firing rotation-not-reflected']);
  });

  test('knows a rollout that advances on a first check', () => {
    const world = new World();
    world.rotate('serving-cert');
    world.newRevision(SCHEDULER, 'secret/serving-cert has changed');
    world.pass(40 * MINUTE).roll(world.schedulers[0]);
    expect(deadlineIn(world.pass(10 * MINUTE).check())).toBe(35 * MINUTE);
  });

  test('gives a node that was down during the rotation its grace from its return', () => {
    const world = watched();
    world.shutDown('master-2');
    world.pass(MINUTE).rotate('named', world.apiservers.slice(0, 2));
    world.run(20 * MINUTE).boot('master-2');
    expect(world.run(5 * MINUTE).findings).toEqual(['pending rotation-not-reflected api-2']);
    expect(world.run(5 * MINUTE).findings).toEqual(['firing rotation-not-reflected api-2']);
  });
});

describe('behind a balancer', () => {
  const behindBalancer = () =>
    watched({}, (world) => {
      world.balancer = [0, 1, 2];
    });

  test('a healthy cluster is compliant, and says what is not covered', () => {
    const { view } = behindBalancer();
    expect([view.status, view.unknown]).toEqual(['compliant', []]);
    expect(view.notCovered.filter(({ component }) => component === 'kube-apiserver')).toHaveLength(3);
  });

  test('a stale answer is cleared only by three clean checks', () => {
    const world = oneInThree(behindBalancer()).run(10 * MINUTE);
    expect(world.findings).toEqual(['firing rotation-not-reflected balancer']);
    world.run(HOUR, (index) => {
      world.balancer = index % 3 === 2 ? [0, 1] : [0];
    });
    world.load('named', world.apiservers);
    expect(world.run(10 * MINUTE).sent).toEqual(['firing rotation-not-reflected']);
    expect(world.run(5 * MINUTE).sent).toEqual(['firing rotation-not-reflected', 'resolved rotation-not-reflected']);
  });

  test('a stale answer that is only remembered does not fire, and the rotation is dated by the first clean check', () => {
    const world = oneInThree(behindBalancer()).check();
    world.load('named', world.apiservers);
    expect(world.run(HOUR).sent).toEqual([]);
    expect(world.eventsOf('reflected')).toMatchObject([{ when: { latest: START + 6 * MINUTE } }]);
  });
});

describe('replicas-disagree', () => {
  const withoutSecrets = () =>
    watched({}, (world) => {
      for (const secret of Object.values(world.secrets)) secret.failure = FORBIDDEN;
    });

  test('catches one in three with no Secret to read', () => {
    const world = oneInThree(withoutSecrets()).run(10 * MINUTE);
    expect(world.findings).toEqual(['pending replicas-disagree api-1,api-2']);
    expect(world.run(5 * MINUTE).findings).toEqual(['firing replicas-disagree api-1,api-2']);
    expect(world.view.certificates[0].expected).toBeNull();
    world.load('named', world.apiservers);
    expect(world.run(5 * MINUTE).sent).toEqual(['firing replicas-disagree', 'resolved replicas-disagree']);
  });

  test('follows the certificate that appeared, though its dates are older', () => {
    const world = withoutSecrets();
    world.rotate('named', [world.apiservers[0]], world.issue({ age: 100 * DAY }));
    expect(world.run(15 * MINUTE).findings).toEqual(['firing replicas-disagree api-1,api-2']);
  });

  test('says nothing of rotations and rollbacks that land in time', () => {
    const world = withoutSecrets();
    const first = world.secrets.named.source;
    for (const to of [world.issue(), first, world.issue()]) {
      world.rotate('named', [world.apiservers[0]], to);
      world.run(5 * MINUTE).load('named', world.apiservers);
      world.run(HOUR);
    }
    expect([world.view.status, world.sent]).toEqual(['compliant', []]);
  });

  test('is not used while a Secret is merely unreadable', () => {
    const world = oneInThree();
    world.secrets.named.failure = FORBIDDEN;
    expect(world.run(2 * HOUR).sent.join()).not.toContain('replicas-disagree');
  });

  test('leaves alone replicas that differ by design', () => {
    const world = watched({}, (each) => {
      each.layout = 'kubeadm';
      for (const { serves } of each.apiservers) serves.named = each.issue();
    });
    expect(world.run(2 * HOUR).view.status).toBe('compliant');
  });
});
