import { describe, expect, test } from '@jest/globals';
import { DAY, HOUR, MINUTE } from '../../../shared/model/time.ts';
import { BROKEN, NO_ROUTE, START, type World, watched } from './world.ts';

/** Each owner has one certificate on the same two servers. */
function withOwners(owners: string[]) {
  return watched({}, (world) => {
    for (const owner of owners) {
      const source = world.issue();
      world.endpoints[owner] = { owner, source, serves: { one: source, two: source } };
    }
  });
}

function rotate(world: World, owner: string, reaches: string[], source = world.issue()) {
  const endpoint = Object.assign(world.endpoints[owner], { source });
  for (const server of reaches) endpoint.serves[server] = source;
}

const told = ({ notices }: World) => notices.map(({ kind, finding }) => `${kind} ${finding.namespace}`);
const groups = ({ view }: World) => new Set(view.findings.map(({ group }) => group)).size;
const silence = (selector: object) => ({
  id: 's',
  by: 'me',
  reason: '',
  startsAt: 0,
  endsAt: START + DAY,
  ...selector,
});

describe('groups', () => {
  test('a server that is stuck for a thousand owners is a thousand findings of one group', () => {
    const owners = Array.from({ length: 1000 }, (_, index) => `team-${index}`);
    const world = withOwners(owners);
    for (const owner of owners) rotate(world, owner, ['one']);
    world.check().pass(HOUR).check();
    expect(told(world).sort()).toEqual(owners.map((owner) => `firing ${owner}`).sort());
    expect(groups(world)).toBe(1);
  });

  test('faults of two causes are two groups, each named by its finding', () => {
    const world = withOwners(['a', 'b']);
    for (const owner of ['a', 'b']) rotate(world, owner, ['one', 'two'], world.issue({ age: 2 * DAY, life: DAY }));
    const { findings } = world.check().view;
    expect(findings).toHaveLength(2);
    expect(findings.map(({ group }) => group)).toEqual(findings.map(({ id }) => id));
  });

  test('a group outlasts its first finding, and the same fault on another day is another group', () => {
    const world = withOwners(['a', 'b']);
    const stick = (owner) => rotate(world, owner, ['one']) ?? world.run(HOUR);
    const repair = (owner) => rotate(world, owner, ['one', 'two']) ?? world.run(HOUR);
    const [{ id }] = stick('a').view.findings;
    stick('b');
    expect(repair('a').view.findings).toMatchObject([{ namespace: 'b', group: id }]);
    repair('b');
    expect(stick('a').view.findings[0].group).not.toBe(id);
  });

  test('a critical finding does not join the alert of a warning', () => {
    const world = watched();
    world.schedulers[2].failure = NO_ROUTE;
    world.run(HOUR).api = NO_ROUTE;
    const [warning, critical] = world.run(HOUR).notices.map(({ finding }) => finding);
    expect([warning.severity, critical.severity, critical.replaces]).toEqual(['warning', 'critical', [warning.id]]);
    expect(critical.group).not.toBe(warning.group);
  });
});

describe('one leaf that two owners have', () => {
  const expire = (world: World) => {
    const wildcard = world.issue({ age: 2 * DAY, life: DAY });
    for (const owner of ['a', 'b']) rotate(world, owner, ['one', 'two'], wildcard);
    return world.run(HOUR);
  };

  test.each([{ namespace: ['a'] }, { certificate: ['a'] }])('is not hidden from one by the silence %j', (selector) => {
    const world = withOwners(['a', 'b']);
    world.silences.push(silence(selector));
    expect(told(expire(world))).toEqual(['firing b']);
  });

  test('ends for each when that one has replaced it', () => {
    const world = expire(withOwners(['a', 'b']));
    rotate(world, 'a', ['one', 'two']);
    expect(told(world.run(HOUR))).toEqual(['firing a', 'firing b', 'resolved a']);
  });
});

describe('the replicas of one finding', () => {
  const withOneStuck = () => {
    const world = watched();
    world.rotate('named', world.apiservers.slice(0, 2));
    return world.run(HOUR);
  };
  const named = ({ notices }: World) => notices.map(({ kind, finding }) => `${kind} ${finding.replicas}`);

  test('a second one that is overdue is announced, once', () => {
    const world = withOneStuck();
    world.rotate('named', [world.apiservers[0]]);
    expect(named(world.run(HOUR))).toEqual(['firing api-2', 'firing api-1,api-2']);
  });

  test('the balancer is no second one, when the route to the first is lost', () => {
    const world = withOneStuck();
    world.balancer = [0, 1, 2];
    expect(world.run(10 * MINUTE).sent).toEqual(['firing rotation-not-reflected']);
  });

  test('one that could not be seen since a rotation is not blamed for it', () => {
    const world = withOneStuck();
    world.apiservers[1].failure = NO_ROUTE;
    world.rotate('named', world.apiservers.slice(0, 2));
    expect(named(world.run(HOUR))).toEqual(['firing api-2', 'firing api-1']);
    expect(world.sent.at(-1)).toBe('firing not-observable');
  });

  test('a second one that catches up within its grace is never named', () => {
    const world = withOneStuck();
    world.rotate('named', [world.apiservers[0]]);
    expect(world.run(5 * MINUTE).findings).toEqual(['firing rotation-not-reflected api-2']);
    world.load('named', [world.apiservers[1]]);
    expect(named(world.run(HOUR))).toEqual(['firing api-2']);
  });

  test('one does not take over the deadline of another that has caught up', () => {
    const world = withOneStuck();
    world.rotate('named', world.apiservers.slice(1));
    expect(world.run(5 * MINUTE).findings).toEqual(['pending rotation-not-reflected api-0']);
    expect(named(world)).toEqual(['firing api-2', 'resolved api-2']);
    expect(named(world.run(10 * MINUTE)).at(-1)).toBe('firing api-0');
  });
});

test('whoever heard of a warning hears the end of the silenced cause that absorbed it', () => {
  const world = withOwners(['a']);
  rotate(world, 'a', ['one', 'two'], world.issue({ age: 99 * HOUR, life: 100 * HOUR }));
  world.silences.push(silence({ rules: ['certificate-expired'] }));
  rotate(world.run(2 * HOUR), 'a', ['one', 'two']);
  expect(world.run(5 * MINUTE).sent).toEqual(['firing renewal-overdue', 'resolved certificate-expired']);
  expect(world.notices[1].finding.replaces).toEqual([world.notices[0].finding.id]);
});

describe('a bundle that is stuck in two namespaces', () => {
  function withNewCa() {
    const world = watched({}, (each) => {
      const cas = [each.issue({ isCa: true, subject: 'CN=first' })];
      each.caBundle = { source: cas, copies: [cas, cas] };
    });
    world.caBundle.source = [...world.caBundle.source, world.issue({ isCa: true, subject: 'CN=second' })];
    return world;
  }

  test('is a finding for each, in one group', () => {
    const world = withNewCa().run(HOUR);
    expect([told(world), groups(world)]).toEqual([['firing copy-0', 'firing copy-1'], 1]);
  });

  test('gives a copy that falls behind later a grace of its own', () => {
    const world = withNewCa();
    const [old] = world.caBundle.copies;
    world.caBundle.copies[1] = world.caBundle.source;
    world.run(2 * HOUR).caBundle.copies[1] = old;
    expect(told(world.run(40 * MINUTE))).toEqual(['firing copy-0']);
    expect(told(world.run(10 * MINUTE))).toEqual(['firing copy-0', 'firing copy-1']);
  });
});

describe("one finding of 0.1.0 for two owners, when the second's Secret cannot be read after the upgrade", () => {
  function upgraded() {
    const world = withOwners(['a', 'b']);
    for (const owner of ['a', 'b']) rotate(world, owner, ['one']);
    const { memory } = world.run(HOUR).last.state;
    const [a, b] = Object.values(memory.findings);
    const whole = { ...a, dependsOn: [...a.dependsOn, ...b.dependsOn], groupBy: [] };
    memory.findings = { [`rotation-not-reflected ${a.groupBy[0]}`]: whole };
    world.notices = [];
    world.endpoints.b.failure = BROKEN;
    return world.run(5 * MINUTE);
  }

  test('becomes one for each when it can, and neither is announced again', () => {
    const world = upgraded();
    world.endpoints.b.failure = undefined;
    expect([told(world.run(HOUR)), world.view.findings.length, groups(world)]).toEqual([[], 2, 1]);
    for (const owner of ['a', 'b']) rotate(world, owner, ['one', 'two']);
    expect(told(world.run(5 * MINUTE)).sort()).toEqual(['resolved a', 'resolved b']);
  });

  test('is not resolved by the repair of the first, and hides no further replica', () => {
    const world = upgraded();
    const faults = () => world.run(HOUR).sent.filter((each) => !each.endsWith('not-observable'));
    rotate(world, 'a', ['one', 'two']);
    expect(faults()).toEqual([]);
    rotate(world, 'a', ['two']);
    expect(faults()).toEqual(['firing rotation-not-reflected']);
  });
});
