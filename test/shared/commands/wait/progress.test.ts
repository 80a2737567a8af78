import { describe, expect, test } from '@jest/globals';
import { rotationProgress } from '../../../../shared/commands/wait/progress.ts';
import { track } from '../../../../shared/judge/track.ts';
import { DAY, MINUTE } from '../../../../shared/model/time.ts';
import { EntryWorld } from '../../judge/entry-world.ts';
import { BROKEN, NO_ROUTE, START, World } from '../../judge/world.ts';
import { observationOf } from '../../judge/world-observation.ts';

/** Polls a world once after each change, as `wait` does. */
function poll(changes, goal = {}, world = new World()) {
  let previous: Parameters<typeof track>[1];
  let last: ReturnType<typeof rotationProgress> | undefined;
  return changes.map((change) => {
    change(world.pass(10_000));
    const { facts, memory } = track(world.spec, previous, observationOf(world), world.now);
    previous = { checkedAt: world.now, memory };
    last = rotationProgress('prod', facts, goal, last);
    return last;
  });
}

const same = () => {};
const set = (values) => (world) => Object.assign(world, values);
const sampled = (...apiservers: number[]) => set({ balancer: apiservers });
const lastBehind = (world) => {
  world.rotate('named', world.apiservers.slice(0, 2));
  world.balancer = [0];
};
const NAMED = { certificates: ['named'] };

test.each([
  [
    'a stale sample starts the count anew',
    [lastBehind, sampled(0), sampled(0, 2), sampled(0), sampled(0), sampled(0)],
    5,
  ],
  [
    'a replica that is down behind a balancer',
    [(world) => Object.assign(sampled(0)(world).apiservers[1].container, { ready: false }), same, same, same],
    -1,
  ],
  [
    'a replica that has gone from the list',
    [lastBehindDirectly, (world) => Object.assign(world.apiservers[2], { unlisted: true })],
    -1,
  ],
  ['a Secret that nothing serves', [set({ replicas: [] })], -1],
  [
    'a Secret that could not be read',
    [BROKEN, undefined].map((failure) => (world) => Object.assign(world.secrets.named, { failure })),
    1,
  ],
  ['pods that could not be listed', [set({ listing: BROKEN }), set({ listing: undefined })], 1],
  ['metrics that could not be read', [(world) => Object.assign(world.apiservers[0], { metricsFailure: BROKEN })], 0],
])('%s', (_, changes, doneAt) => {
  expect(poll(changes, NAMED).findIndex(({ done }) => done)).toBe(doneAt);
});

function lastBehindDirectly(world) {
  world.rotate('named', world.apiservers.slice(0, 2));
}

test('a certificate that has turned up nowhere is still waited for', () => {
  expect(poll([same], { sha256: '0a'.repeat(32) })).toMatchObject([{ done: false, hopeless: undefined }]);
});

test('a replica that never answered is unseen', () => {
  const [{ holders }] = poll([(world) => Object.assign(world.apiservers[1], { failure: NO_ROUTE })], NAMED);
  expect(holders.map(({ state }) => state)).toEqual(['current', 'current', 'unseen', 'current']);
});

test('a key that does not match ends the wait, unless another certificate is waited for', () => {
  const wrongKey = (world) => Object.assign(world.secrets.named, { keyFault: 'mismatch' });
  expect(poll([wrongKey])).toMatchObject([{ done: false, unusable: true }]);
  expect(poll([wrongKey], { ...NAMED, sha256: '0a'.repeat(32) })).toMatchObject([{ done: false, unusable: undefined }]);
});

describe('newerThan', () => {
  const kubeadm = () => Object.assign(new World(), { layout: 'kubeadm' });
  const renew =
    (index: number, dates = { age: 0 }) =>
    (world) => {
      world.apiservers[index].serves.named = world.issue(dates);
    };

  test('is done when the last node has renewed, whatever the schedulers serve', () => {
    const polls = poll([same, renew(0), renew(1), renew(2)], { newerThan: START }, kubeadm());
    expect(polls.map(({ holders }) => holders.filter(({ state }) => state === 'current').length)).toEqual([0, 1, 2, 3]);
    expect(polls.map(({ done, hopeless }) => hopeless ?? done)).toEqual([false, false, false, true]);
  });

  test('is not done while a node cannot be seen', () => {
    const down = (world) => Object.assign(world.apiservers[2], { failure: NO_ROUTE });
    expect(poll([down, renew(0), renew(1), renew(2)], { newerThan: START }, kubeadm()).at(-1).done).toBe(false);
  });

  const [YEAR, FIVE] = [365 * DAY, 5 * MINUTE];
  test.each([
    ['backdated, made now', { age: FIVE, life: YEAR + FIVE }, 'current'],
    ['backdated, made a minute too early', { age: FIVE + MINUTE, life: YEAR + FIVE }, 'stale'],
    ["with its CA's start, made now", { age: 3 * YEAR, life: 4 * YEAR }, 'current'],
    ["with its CA's start, made a day too early", { age: 3 * YEAR, life: 4 * YEAR - DAY }, 'stale'],
    ['old, with a life of ten years', { age: 3 * YEAR, life: 10 * YEAR }, 'stale'],
  ])('a leaf that is %s', (_, dates, state) => {
    const world = kubeadm();
    world.extra.lifetimes = { mayCopyNotBefore: true };
    expect(poll([renew(0, dates)], { newerThan: START }, world)[0].holders[0].state).toBe(state);
  });

  test('needs a name where the apiservers share their certificates', () => {
    expect(poll([same], { newerThan: START })[0].hopeless).toContain('--certificate');
    const rotate = (world) => world.rotate('named', world.apiservers, world.issue({ age: 0 }));
    expect(poll([same, rotate], { ...NAMED, newerThan: START }).map(({ done }) => done)).toEqual([false, true]);
  });
});

describe('a scheduler that cannot be reached', () => {
  const accept = [{ reason: 'it binds to loopback', component: ['kube-scheduler'] }];
  const unreachable = (world) => {
    for (const scheduler of world.schedulers) scheduler.failure = NO_ROUTE;
  };
  const lastOf = (goal, policy, ...more) => poll([unreachable, ...more], goal, new World(policy)).at(-1);

  test('is left out of a wait for everything only under accept, which is said', () => {
    expect(lastOf({}, {}).done).toBe(false);
    expect(lastOf({}, { accept })).toMatchObject({
      done: true,
      notes: ['Not waited for, as accepted (it binds to loopback): unseen replicas of serving-cert.'],
    });
  });

  test('is not excused when its certificate is named, and does not hold up another', () => {
    expect(lastOf({ certificates: ['serving-cert'] }, { accept }).done).toBe(false);
    expect(lastOf(NAMED, {}).done).toBe(true);
  });

  test('is waited for under accept once it is seen to be stale', () => {
    const seenStale = (world) => {
      world.rotate('serving-cert');
      world.schedulers[0].failure = undefined;
    };
    expect(lastOf({}, { accept }, seenStale).done).toBe(false);
  });
});

test('a Secret that was read before cert-manager finished is not what to wait for', () => {
  const world = Object.assign(new EntryWorld(), { managed: true });
  const isDone = () =>
    rotationProgress('prod', track(world.spec, undefined, world.observation(), world.now).facts, {}, undefined).done;
  expect(isDone()).toBe(true);
  world.renewal = { notBefore: world.now };
  expect(isDone()).toBe(false);
});
