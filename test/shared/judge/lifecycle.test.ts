import { describe, expect, test } from '@jest/globals';
import { isOpen } from '../../../shared/judge/findings/silences.ts';
import { retire } from '../../../shared/judge/retire.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../../../shared/model/time.ts';
import { ABSENT, BROKEN, FORBIDDEN, NO_ROUTE, START, type World, watched } from './world.ts';

const kinds = (world: World) => world.notices.map(({ kind }) => kind);

function stuck(world = watched()) {
  world.pass(SECOND).rotate('named', [world.apiservers[0]]);
  return world.run(10 * MINUTE);
}

describe('a finding', () => {
  test('reminds every four hours if it is critical, and never if it is a warning', () => {
    expect(kinds(stuck().run(9 * HOUR))).toEqual(['firing', 'reminder', 'reminder']);
    expect(kinds(stuck(watched({ rules: { 'rotation-not-reflected': { severity: 'warning' } } })).run(DAY))).toEqual([
      'firing',
    ]);
  });

  test('has a notice id of its own for each notice', () => {
    expect(
      new Set(
        stuck()
          .run(9 * HOUR)
          .notices.map(({ id }) => id),
      ).size,
    ).toBe(3);
  });

  test('that fires again soon after resolving must stay clear for 30 minutes', () => {
    const world = watched();
    const old = world.secrets.named.source;
    const flap = (index: number) => {
      world.load('named', world.apiservers);
      if (index % 2) world.apiservers[1].serves.named = old;
    };
    stuck(world).run(2 * HOUR, flap);
    world.load('named', world.apiservers);
    expect(kinds(world.run(30 * MINUTE))).toEqual(['firing', 'resolved', 'firing']);
    expect(kinds(world.run(5 * MINUTE))).toEqual(['firing', 'resolved', 'firing', 'resolved']);
  });

  test('of a rule that is turned off is closed, saying so', () => {
    const world = stuck();
    world.spec.policy.rules = { 'rotation-not-reflected': { enabled: false } };
    expect(world.run(HOUR).notices.at(-1)).toMatchObject({ kind: 'resolved', note: 'The rule was turned off.' });
    expect(world.view.status).toBe('compliant');
  });

  test('of a cluster that left the fleet is closed, saying so', () => {
    const world = stuck();
    const verdict = retire(world.last, world.now);
    expect(verdict.notices).toMatchObject([{ kind: 'resolved', note: expect.stringContaining('left the fleet') }]);
    expect(verdict.state.view.findings).toEqual([]);
  });
});

describe('silences', () => {
  const silence = (scope = {}) => ({
    id: 's1',
    by: 'me',
    reason: 'work',
    startsAt: START,
    endsAt: START + HOUR,
    ...scope,
  });

  test('record a finding, and let it notify when they end if it still holds', () => {
    const world = stuck(watched({}, (each) => each.silences.push(silence({ labels: { team: 'a' } }))));
    expect([world.view.findings[0].silencedBy, world.view.status, world.sent]).toEqual(['s1', 'violation', []]);
    expect(kinds(world.run(HOUR))).toEqual(['firing']);
  });

  test('leave nothing to say of a finding that came and went under them', () => {
    const world = stuck(watched({}, (each) => each.silences.push(silence())));
    world.load('named', world.apiservers);
    expect(world.run(2 * HOUR).sent).toEqual([]);
  });

  test('that began after the notice end with a reminder', () => {
    const world = stuck();
    world.silences.push(silence());
    expect(kinds(world.run(2 * HOUR))).toEqual(['firing', 'reminder']);
  });

  test.each([
    { clusters: ['other'] },
    { labels: { team: 'b' } },
    { rules: ['leader-lost'] },
    { area: ['ingress'] },
    { namespace: ['shop'] },
    { area: ['control-plane'], certificate: ['serving-cert'] },
  ])('for %j silence nothing else', (scope) => {
    expect(kinds(stuck(watched({}, (each) => each.silences.push(silence(scope)))))).toEqual(['firing']);
  });

  test.each([{ area: ['ingress', 'control-plane'] }, { certificate: ['named'] }])(
    'and windows can select %j',
    (selector) => {
      expect(stuck(watched({}, (each) => each.silences.push(silence(selector)))).sent).toEqual([]);
      const window = { name: 'w', days: ['mon'], start: '12:00', duration: HOUR, timeZone: 'UTC', ...selector };
      expect(stuck(watched({ maintenance: [window] })).view.findings[0].silencedBy).toBe('w');
    },
  );

  test('hold for a cluster that is record-only, and during a maintenance window', () => {
    expect(stuck(watched({ recordOnly: true })).run(DAY).sent).toEqual([]);
    const maintenance = [
      { name: 'patching', days: ['mon'], start: '13:00', duration: HOUR, timeZone: 'Europe/Berlin' },
    ];
    const world = stuck(watched({ maintenance }));
    expect(world.view.findings[0].silencedBy).toBe('patching');
    expect(kinds(world.run(HOUR))).toEqual(['firing']);
  });

  test.each([
    ['Europe/Berlin', 'sat', '23:00', '2026-01-10T22:00Z'],
    ['Europe/Berlin', 'sat', '23:00', '2026-07-11T21:00Z'],
    ['Europe/Berlin', 'sun', '02:30', '2026-03-29T01:30Z'],
    ['Europe/Berlin', 'sun', '02:30', '2026-10-25T00:30Z'],
    ['America/Los_Angeles', 'sun', '22:00', '2026-01-12T06:00Z'],
    ['Asia/Kathmandu', 'mon', '00:00', '2026-01-11T18:15Z'],
    ['UTC', 'wed', '12:00', '2026-01-07T12:00Z'],
  ])('a window in %s on %s at %s opens at %s', (timeZone, day, start, opens) => {
    const window = { name: 'w', days: [day], start, duration: 3 * HOUR, timeZone };
    expect([-1, 0, 3 * HOUR - 1, 3 * HOUR].map((after) => isOpen(window, Date.parse(opens) + after))).toEqual([
      false,
      true,
      true,
      false,
    ]);
  });
});

describe('what could not be seen', () => {
  const never = (failure, policy = {}) =>
    watched(policy, (world) => {
      world.secrets['serving-cert'].failure = failure;
    }).view.status;

  test('is not covered if it was never seen and is absent, forbidden or without a route', () => {
    expect([ABSENT, FORBIDDEN, NO_ROUTE, BROKEN].map((failure) => never(failure))).toEqual([
      'compliant',
      'compliant',
      'compliant',
      'unknown',
    ]);
  });

  test('is unknown under strict if a permission or route is missing', () => {
    expect([ABSENT, FORBIDDEN, NO_ROUTE].map((failure) => never(failure, { strict: true }))).toEqual([
      'compliant',
      'unknown',
      'unknown',
    ]);
  });

  test('is unknown if it was seen before, or if its siblings answer', () => {
    const world = watched();
    world.secrets['serving-cert'].failure = FORBIDDEN;
    expect(world.run(DAY).view.status).toBe('unknown');
    expect(
      watched({}, (each) => {
        each.schedulers[0].failure = NO_ROUTE;
      }).view.status,
    ).toBe('unknown');
  });

  test('fires not-observable after three checks and 15 minutes, as critical for the whole cluster', () => {
    const world = watched();
    world.api = NO_ROUTE;
    for (let each = 0; each < 10; each++) world.pass(MINUTE).check();
    expect(world.sent).toEqual([]);
    expect(world.run(10 * MINUTE).view).toMatchObject({
      status: 'unknown',
      findings: [{ state: 'firing', severity: 'critical' }],
    });

    const rarely = watched();
    rarely.api = NO_ROUTE;
    expect(rarely.pass(DAY).check().pass(DAY).check().sent).toEqual([]);
    expect(rarely.pass(DAY).check().sent).toEqual(['firing not-observable']);
  });

  test('is one warning for a node that stopped answering, after an hour if it is being updated', () => {
    const world = watched();
    for (const each of world.replicas) if (each.node === 'master-1') each.failure = NO_ROUTE;
    expect(world.run(20 * MINUTE).view.findings).toMatchObject([
      { state: 'firing', severity: 'warning', replicas: ['api-1', 'scheduler-1'] },
    ]);

    const updating = watched();
    updating.shutDown('master-1');
    expect(updating.run(HOUR).sent).toEqual([]);
    expect(updating.run(5 * MINUTE).sent).toEqual(['firing not-observable']);
  });

  test('forgets a replica after 30 minutes of absence, but not while the lists fail', () => {
    const world = stuck();
    world.listing = BROKEN;
    world.run(2 * HOUR).listing = undefined;
    for (const each of world.apiservers.slice(1)) each.unlisted = true;
    expect(world.run(30 * MINUTE).view.status).toBe('violation');
    expect(world.run(5 * MINUTE).view.status).toBe('compliant');
  });

  test('is asleep, with no notice, on a cluster that hibernates, which gets 30 minutes when it wakes', () => {
    const world = watched({ hibernates: true });
    world.api = NO_ROUTE;
    expect(world.run(DAY).view).toMatchObject({ asleep: true, findings: [] });
    world.api = undefined;
    world.rotate('named', world.apiservers, world.issue({ age: 2 * DAY, life: DAY }));
    expect(world.run(30 * MINUTE).sent).toEqual([]);
    expect(world.run(5 * MINUTE).sent).toEqual(['firing certificate-expired']);
  });

  test('is not asleep when it answers and refuses the credential', () => {
    const world = watched({ hibernates: true });
    world.api = { kind: 'unauthorized', cause: 'HTTP 401' };
    expect(world.run(HOUR).sent).toEqual(['firing not-observable']);
  });
});

describe('time and size', () => {
  test('a check that finds nothing new changes nothing but the head, with a finding open too', () => {
    for (const world of [
      watched(),
      stuck(),
      watched({}, (each) => {
        each.api = NO_ROUTE;
      }).run(HOUR),
    ]) {
      const { state } = world.run(5 * MINUTE).last;
      expect(world.run(HOUR).last).toMatchObject({ state, history: undefined });
    }
  });

  test('a clock that steps back during a rotation, and forward again, fires nothing', () => {
    const world = watched();
    world.now -= 3 * HOUR;
    world.skew = 3 * HOUR;
    world.pass(MINUTE).rotate('named', [world.apiservers[0]]);
    world.check().now += 3 * HOUR;
    world.skew = 0;
    expect(world.run(5 * MINUTE).findings).toEqual(['pending rotation-not-reflected api-1,api-2']);
    expect(kinds(world.run(5 * MINUTE))).toEqual(['firing']);
  });

  test('a clock that steps forward does not make what the cluster stamped long ago look recent', () => {
    const world = watched({}, (each) => {
      each.layout = 'kubeadm';
      each.restart(each.schedulers[1]);
      each.pass(MINUTE);
    });
    world.apiservers[1].serves.named = world.issue();
    world.pass(MINUTE).check().pass(HOUR).skew = -HOUR;
    expect(world.check().findings).toEqual(['firing restart-needed scheduler-1']);

    const booted = watched({}, (each) => each.boot('master-1'));
    booted.pass(MINUTE).rotate('named', [booted.apiservers[0], booted.apiservers[2]]);
    booted.check().pass(HOUR).skew = -HOUR;
    expect(booted.check().findings).toEqual(['firing rotation-not-reflected api-1']);
  });

  test('a clock that was once a year ahead does not put alerts off for a year', () => {
    const world = watched();
    world.skew = -365 * DAY;
    world
      .pass(365 * DAY)
      .check()
      .pass(-365 * DAY).skew = 0;
    expect(kinds(stuck(world.run(5 * MINUTE)))).toEqual(['firing']);
  });

  test('a week with no checks is recorded as a gap, and fires nothing false', () => {
    const world = watched();
    world.pass(MINUTE).rotate('named', [world.apiservers[0]]);
    world.schedulers[0].metricsFailure = BROKEN;
    world.check().load('named', world.apiservers);
    world.pass(7 * DAY).rotate('named', [world.apiservers[0]]);
    expect(world.check().sent).toEqual([]);
    expect(world.eventsOf('gap')).toEqual([{ type: 'gap', from: START + MINUTE, to: world.now }]);
    expect(world.run(5 * MINUTE).sent).toEqual(['firing metrics-unavailable']);
  });
});
