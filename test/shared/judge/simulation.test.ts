import { expect, test } from '@jest/globals';
import { simulate } from './simulation/simulate.ts';

/** Too few for every rule to fire, which the long test holds. */
test('in 60 random timelines healthy is silent, a fault fires in time, and resolved means repaired', () => {
  expect(simulate(1, 60).wrong.slice(0, 3)).toEqual([]);
}, 600_000);
