import { describe, expect, test } from '@jest/globals';
import { describeTier2 } from './availability.ts';

test('where no kubelet can run, its tests fail in CI', () => {
  const declare = describeTier2(describe, { CI: 'true' }, 'containerd is missing');
  expect(() => declare('a story', () => undefined)).toThrow('CI must run "a story", but containerd is missing.');
});
