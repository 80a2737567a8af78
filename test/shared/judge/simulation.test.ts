import { expect, test } from '@jest/globals';
import { simulate } from './simulation/simulate.ts';

/** Too few for every rule to fire, which the long test holds. */
test('in 60 random timelines healthy is silent, a fault fires in time, and resolved means repaired', () => {
  expect(simulate(1, 60).wrong.slice(0, 3)).toEqual([]);
}, 600_000);

test.each([
  [90, 'a scheduler that no route leads to stops crashing'],
  [146, 'a rollback ends with the deletion of the last node that had the newer certificate'],
])('timeline %i is resolved: %s', (seed) => {
  expect(simulate(seed, 1).wrong).toEqual([]);
});
