import { isDeepStrictEqual } from 'node:util';
import { expect, test } from '@jest/globals';
import { isSameJson, storedOrCopy, withoutUndefined } from '../../../shared/model/stored-json.ts';

const VALUES = [
  ...[null, 0, '0', '', false, [], [[]], [null], [1, 2], [2, 1], [1], { 0: 1 }, { length: 0 }],
  ...[{}, { a: undefined }, { a: null }, { a: 1 }, { b: 1 }, { a: 1, b: undefined }, { a: undefined, b: 1 }],
  ...[{ a: 1, b: 2 }, { b: 2, a: 1 }, { a: [{ b: 1, c: undefined }] }, { a: [{ b: 1 }] }, { a: [{ b: 2 }] }],
  ...[JSON.parse('{"__proto__":{}}'), { a: {} }],
];

test('two values are the same exactly if Node finds their stored copies equal', () => {
  const pairs = VALUES.flatMap((a) => VALUES.map((b) => [a, b]));
  const wrong = pairs.filter(
    ([a, b]) => isSameJson(a, b) !== isDeepStrictEqual(withoutUndefined(a), withoutUndefined(b)),
  );
  expect(wrong).toEqual([]);
});

test('a value is copied only if it differs from the stored one', () => {
  const stored = { replicas: [{ name: 'a' }] };
  expect(storedOrCopy({ replicas: [{ name: 'a', node: undefined }] }, stored)).toBe(stored);
  expect(storedOrCopy({ replicas: [{ name: 'b', node: undefined }] }, stored)).toStrictEqual({
    replicas: [{ name: 'b' }],
  });
});
