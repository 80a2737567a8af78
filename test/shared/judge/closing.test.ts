import { describe, expect, test } from '@jest/globals';
import { remedyText } from '../../../shared/model/remedy-text.ts';
import { DAY, HOUR, MINUTE } from '../../../shared/model/time.ts';
import { BROKEN, FORBIDDEN, NO_ROUTE, type World, watched } from './world.ts';

/** How the last finding ended, in its notice and in the history. */
function ending(world: World) {
  const { kind, unrepaired = false } = world.notices.at(-1);
  const event = world.eventsOf('finding').findLast(({ change }) => change === 'resolved');
  expect([kind, event.unrepaired ?? false]).toEqual(['resolved', unrepaired]);
  return unrepaired ? 'closed' : 'repaired';
}

function staleEndpoint(pods: boolean) {
  const world = watched({}, (each) => {
    const source = each.issue();
    each.endpoints.shop = { pods, source, serves: { a: source, b: source } };
  });
  const { shop } = world.endpoints;
  shop.source = shop.serves.a = world.issue();
  return world.run(HOUR);
}

function staleApiserver() {
  const world = watched();
  world.rotate('named', world.apiservers.slice(0, 2));
  return world.run(HOUR);
}

describe('a stale replica', () => {
  test.each([
    ['loads the certificate', 'repaired', false, ({ shop }) => Object.assign(shop.serves, { b: shop.source })],
    ['is removed from the addresses', 'closed', false, ({ shop }) => delete shop.serves.b],
    ['loses its endpoint', 'closed', false, (endpoints) => delete endpoints.shop],
    ['is a pod that is deleted', 'repaired', true, ({ shop }) => delete shop.serves.b],
    ['is a pod that is replaced', 'repaired', true, ({ shop }) => Object.assign(shop, { serves: { c: shop.source } })],
    ['is a pod that loses its endpoint', 'closed', true, (endpoints) => delete endpoints.shop],
  ])('that %s is %s', (_, expected, pods, change) => {
    const world = staleEndpoint(pods);
    change(world.endpoints);
    expect(ending(world.run(HOUR))).toBe(expected);
  });

  test('is closed when its endpoint is removed, though another still has its address', () => {
    const world = staleEndpoint(false);
    const other = world.issue();
    world.endpoints = { blog: { serves: { a: other, b: other } } };
    expect(ending(world.run(HOUR))).toBe('closed');
  });

  test('is closed when its pod leaves the list and its node stays, and repaired when the node is deleted', () => {
    const world = staleApiserver();
    world.apiservers[2].unlisted = true;
    expect(ending(world.run(HOUR))).toBe('closed');

    const other = staleApiserver();
    other.deleteNode('master-2');
    expect([ending(other.run(5 * MINUTE)), other.notices.at(-1).note]).toEqual([
      'repaired',
      'The node master-2 was deleted.',
    ]);
  });

  test('is closed when its rule is turned off', () => {
    const world = staleApiserver();
    world.spec.policy.rules = { 'rotation-not-reflected': { enabled: false } };
    expect(ending(world.run(5 * MINUTE))).toBe('closed');
  });

  test('that is repaired and held open for flapping says so, offers no remedy and sends no reminder', () => {
    const world = staleApiserver();
    const { serves } = world.apiservers[2];
    const old = serves.named;
    world.load('named', world.apiservers);
    world.run(5 * MINUTE);
    serves.named = old;
    world.run(4 * HOUR - 10 * MINUTE).load('named', world.apiservers);
    expect(world.run(25 * MINUTE).view.findings).toMatchObject([
      {
        repairedAt: expect.any(String),
        remedy: [expect.stringMatching(/^Repaired at \S+ It stays open until \S+ because it was flapping\.$/)],
      },
    ]);
    expect(world.run(HOUR).notices.map(({ kind }) => kind)).toEqual(['firing', 'resolved', 'firing', 'resolved']);
  });
});

test('a stalled scheduler is closed when the canary is turned off, and repaired when it is handled', () => {
  const endings = [undefined, { value: { handled: true } }].map((canary) => {
    const world = watched();
    world.extra.canary = { value: { handled: false } };
    world.run(HOUR).extra.canary = canary;
    return ending(world.run(5 * MINUTE));
  });
  expect(endings).toEqual(['closed', 'repaired']);
});

describe('a node that is down for 40 minutes', () => {
  const down = () => {
    const world = watched();
    world.shutDown('master-2');
    return world.run(40 * MINUTE);
  };

  test.each([
    ['with its pods', (world) => world.deleteNode('master-2')],
    ['while its pods stay listed', (world) => delete world.nodes['master-2']],
  ])('and is deleted %s is nothing', (_, remove) => {
    const world = down();
    remove(world);
    expect([world.run(5 * MINUTE).view.status, world.run(2 * HOUR).sent]).toEqual(['compliant', []]);
  });

  test('and stays down is not-observable', () => {
    expect(down().run(30 * MINUTE).sent).toEqual(['firing not-observable']);
  });
});

describe('a cluster that is rebuilt as another distribution', () => {
  function rebuild(world: World) {
    Object.assign(world, { layout: 'kubeadm', api: undefined });
    world.deleteNode('master-2');
    for (const replica of world.replicas) {
      for (const name of Object.keys(replica.serves)) replica.serves[name] = world.issue();
      world.restart(replica);
    }
    return world.run(DAY);
  }
  const note = expect.stringContaining('was openshift and is now kubeadm');

  test('is judged anew, with one notice', () => {
    const world = rebuild(watched());
    expect([world.view.status, world.eventsOf('restart')]).toEqual(['compliant', []]);
    expect(world.notices).toMatchObject([{ kind: 'resolved', note }]);
  });

  test('says so in the notice that ends its outage', () => {
    const world = watched();
    world.api = NO_ROUTE;
    expect(rebuild(world.run(HOUR)).notices).toMatchObject([{ kind: 'firing' }, { kind: 'resolved', note }]);
  });

  test('is not one that was generic until its distribution could be read', () => {
    const world = watched({}, (each) => Object.assign(each.extra, { profile: 'generic' }));
    world.extra = {};
    expect(world.run(HOUR).sent).toEqual([]);
  });
});

test('the cure for a permission that was taken away mentions forget, and that for one never given does not', () => {
  const refuse = (world: World) => Object.assign(world.secrets.named, { failure: FORBIDDEN });
  const world = watched();
  refuse(world);
  expect(remedyText(world.run(HOUR).notices[0].finding.remedy)).toContain('rotawatch forget');
  expect(remedyText(watched({ strict: true }, refuse).run(HOUR).notices[0].finding.remedy)).not.toContain('forget');
});

test.each([
  ['is no longer listed', 'closed', (world: World) => Object.assign(world.apiservers[2], { unlisted: true })],
  ['goes with its node', 'repaired', (world: World) => world.deleteNode('master-2')],
])('a stale replica that %s while its Secret cannot be read is %s', (_, expected, change) => {
  const world = staleApiserver();
  change(world);
  world.secrets.named.failure = BROKEN;
  world.run(HOUR).secrets.named.failure = undefined;
  world.check();
  const ended = world.notices.filter(({ kind, finding }) => kind === 'resolved' && finding.rule !== 'not-observable');
  expect(ended.map(({ unrepaired }) => (unrepaired ? 'closed' : 'repaired'))).toEqual([expected]);
});
