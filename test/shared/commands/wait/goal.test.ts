import { expect, test } from '@jest/globals';
import { parseFingerprint } from '../../../../shared/commands/wait/goal.ts';

const HEX = 'ab'.repeat(32);
const PAIRS = Array(32).fill('AB').join(':');

test.each([HEX, PAIRS, `sha256 Fingerprint=${PAIRS}\n`, `SHA256:${HEX}`])('%j is a fingerprint', (text) => {
  expect(parseFingerprint(text)).toBe(HEX);
});

test.each([
  [`SHA1 Fingerprint=${PAIRS.slice(0, 59)}`, 'SHA-1'],
  [HEX.slice(1), '64 hex digits'],
])('%j is refused', (text, cause) => {
  expect(() => parseFingerprint(text)).toThrow(cause);
});
