import { expect, test } from '@jest/globals';
import { joinState, splitState } from '../../../shared/store/state-parts.ts';
import { stateText } from '../../../shared/store/state-text.ts';
import { digest, largeChange } from './large-cluster.ts';
import { cluster, state } from './samples.ts';

const prod = cluster('prod');
/** Through UTF-8, as a store keeps it. */
const rejoined = ({ root, parts }) => joinState(root, (name) => Buffer.from(parts.get(name)).toString());
const newParts = (before, after) => {
  const old = splitState(JSON.stringify(before)).parts;
  return [...splitState(JSON.stringify(after)).parts.keys()].filter((name) => !old.has(name));
};

test('a small state is plain JSON, with no parts', () => {
  expect(splitState(stateText(state(prod)))).toEqual({
    root: JSON.stringify({ format: 4, ...state(prod) }),
    parts: new Map(),
  });
});

test.each([
  ['one text of characters outside the basic plane', () => state(prod, `x${'😀'.repeat(400_000)}`)],
  ['one text of three-byte characters', () => state(prod, '証'.repeat(400_000))],
  ['so much that its list of parts is in parts', () => state(prod, 'x'.repeat(42_000_000))],
])('a state of %s comes back whole, from a root and parts of bounded size', (_, make) => {
  const given = stateText(make());
  const split = splitState(given);
  expect(split.root.length).toBeLessThanOrEqual(8000);
  expect(Math.max(...[...split.parts.values()].map((text) => Buffer.byteLength(text)))).toBeLessThan(380_000);
  const joined = rejoined(split);
  expect(digest(joined?.text)).toBe(digest(given));
  expect(new Set(joined?.names)).toEqual(new Set(split.parts.keys()));
});

test('a missing part is never taken for a shorter state', () => {
  const { root, parts } = splitState(stateText(largeChange(prod, 1).state));
  parts.delete([...parts.keys()][3]);
  expect(joinState(root, (name) => parts.get(name))).toBeUndefined();
});

test('an insertion, a removal and an edit change only the parts around them, also among records that are alike', () => {
  const nodes = Array.from({ length: 20_000 }, (_, index) => ({ name: `node-${index}`, note: 'the same'.repeat(20) }));
  expect(splitState(JSON.stringify({ nodes })).parts.size).toBeGreaterThan(40);
  for (const at of [0, 777, 19_999]) {
    for (const changed of [nodes.toSpliced(at, 0, { name: 'new' }), nodes.toSpliced(at, 1), nodes.with(at, {})]) {
      expect(newParts({ nodes }, { nodes: changed }).length).toBeLessThanOrEqual(3);
    }
  }
});
