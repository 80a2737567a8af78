import { expect, test } from '@jest/globals';
import { MINUTE } from '../../../shared/model/time.ts';
import { parseState, stateText } from '../../../shared/store/state-text.ts';
import { watched } from '../judge/world.ts';

const DETAILS = { usages: ['server'], signatureAlgorithm: 'SHA256-ECDSA' };

/** The judge's state of a rotation that is stuck on one replica, and a cache of the leaves as the observer keeps it. */
function stuckState() {
  const world = watched({}, (it) => {
    const source = { ...it.issue(), ...DETAILS };
    it.endpoints.app = { source, serves: { '192.0.2.1:443': source, '192.0.2.2:443': source } };
  });
  const { app } = world.endpoints;
  const leaves = [app.source, { ...world.issue(), ...DETAILS }];
  Object.assign(app, { source: leaves[1], writtenAt: world.clusterNow });
  app.serves['192.0.2.1:443'] = leaves[1];
  const cached = leaves.map(({ pem: _, ...leaf }) => [leaf.sha256.slice(0, 16), leaf]);
  const observer = { handshakes: { replies: {}, certificates: Object.fromEntries(cached) } };
  const state = JSON.parse(JSON.stringify({ ...world.pass(MINUTE).check().last.state, observer }));
  const result = state.view.certificates.find(({ name }) => name === 'app');
  return { state, result, leaves, cached: Object.values(state.observer.handshakes.certificates) };
}

/** Each object in a value, but for arrays. */
function* objectsIn(value: unknown): Generator<object> {
  if (typeof value !== 'object' || value === null) return;
  if (!Array.isArray(value)) yield value;
  for (const inner of Object.values(value)) yield* objectsIn(inner);
}

test('a leaf is stored once, and the state comes back whole with its view in the same order', () => {
  const { state, leaves } = stuckState();
  const before = JSON.stringify(state);
  // A finding names the leaves for people, and outlives them.
  const count = (text: string, sha256: string) =>
    [...objectsIn(JSON.parse(text))].filter((one) => one.sha256 === sha256 && one.notAfter).length;
  for (const { sha256 } of leaves) {
    expect(count(before, sha256)).toBeGreaterThan(3);
    expect(count(stateText(state), sha256)).toBe(1);
  }
  const loaded = parseState(stateText(state)).state;
  expect(loaded).toEqual(state);
  expect(JSON.stringify(loaded.view)).toBe(JSON.stringify(state.view));
  expect(JSON.stringify(state)).toBe(before);
});

test.each<[string, (given: ReturnType<typeof stuckState>) => unknown]>([
  [
    'fields that the store does not know',
    ({ state, result, cached }) => {
      const held = [...objectsIn(state.memory)].filter((one) => 'sha256' in one);
      for (const one of [state, state.view, state.memory, state.observer, result, ...result.served, ...cached, ...held])
        one.later = { sha256: result.expected.sha256, text: 'a line\n,"and more"' };
    },
  ],
  ['a replica whose facts differ from its leaf', ({ result }) => Object.assign(result.served[0], { serial: '01' })],
  ['a held leaf that the view lacks', ({ result }) => result.leaves.pop()],
  ['a leaf of an earlier release', ({ result }) => delete result.leaves[0].keySha256],
  ['a cached leaf of an earlier release', ({ cached }) => delete cached[0].signatureAlgorithm],
  [
    'a DNS name that looks like an address',
    ({ result, cached }) => [
      result.leaves.map(({ names }) => names.push('1.2')),
      cached.map(({ dnsNames }) => dnsNames.push('1.2')),
    ],
  ],
  [
    'two leaves whose fingerprints start alike',
    ({ result: { leaves } }) => leaves.push({ ...leaves[1], sha256: leaves[0].sha256.slice(0, 63) }),
  ],
  [
    'replicas of which only some have a schedule',
    ({ result }) => {
      const scheduled = (offset: number) => ({ ...result.served[0], schedule: { period: 9, offset, since: 0 } });
      result.served = [scheduled(1), scheduled(1), scheduled(2), result.served[0], scheduled(2)];
    },
  ],
  ['no memory', ({ state }) => [delete state.memory, delete state.observer]],
])('a state with %s comes back whole', (_, edit) => {
  const given = stuckState();
  edit(given);
  const { state } = parseState(stateText(given.state));
  expect(state).toEqual(given.state);
  expect([...objectsIn(state)].flatMap(Object.values)).not.toContain(undefined);
});

test('the result can be read without the memories', () => {
  const { memory, observer, ...result } = stuckState().state;
  expect(parseState(stateText({ ...result, memory, observer }), { resultOnly: true }).state).toEqual(result);
});

test('a reference that leads nowhere is an error', () => {
  const stored = JSON.parse(stateText(stuckState().state));
  for (const certificate of stored.view.certificates) certificate.leaves = [];
  expect(() => parseState(JSON.stringify(stored))).toThrow('refers to a certificate that it lacks');
});
