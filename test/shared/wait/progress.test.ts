import { expect, test } from '@jest/globals';
import { track } from '../../../shared/judge/track.ts';
import { rotationProgress } from '../../../shared/wait/progress.ts';
import { BROKEN, NO_ROUTE, World } from '../judge/world.ts';
import { observationOf } from '../judge/world-observation.ts';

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
