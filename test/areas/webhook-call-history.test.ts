import { expect, test } from '@jest/globals';
import { failingIn, withReading } from '../../shared/areas/webhooks/call-history.ts';
import { MINUTE } from '../../shared/model/time.ts';

const COUNTER = 'validating/policy.example.test';
const START = Date.UTC(2026, 0);
/** Start times. The first two fall in one second. */
const [A, B] = [START - 99_000_120, START - 99_000_560];

type Reading = [minute: number, startedAt: number, failed: number, answered: number];

/** Whether the webhook is failing after each reading, as `x` or `.`, and what is stored at the end. */
function play(readings: Reading[]) {
  let apiservers = [];
  const states = readings.map(([minute, startedAt, failed, answered]) => {
    const metrics = { startedAt, byCounter: new Map([[COUNTER, { failed, answered }]]) };
    ({ apiservers } = withReading(apiservers, metrics, new Set([COUNTER]), {
      now: START + minute * MINUTE,
      offset: 0,
    }));
    return failingIn(apiservers, COUNTER).length > 0 ? 'x' : '.';
  });
  return { states: states.join(''), apiservers };
}

// biome-ignore format: a timeline on a line
test.each<[string, Reading[], string]>([
  ['two apiservers with different old counts', [[0, A, 3, 9], [5, B, 40, 9], [10, A, 3, 9], [15, B, 40, 9]], '....'],
  ['a start time that moves by a second', [[0, A, 3, 9], [5, A + 1000, 5, 9]], '.x'],
  ['a few failures among many answers', [[0, A, 0, 0], [5, A, 2, 500], [10, A, 4, 900]], '...'],
  ['a busy webhook that breaks', [[0, A, 0, 9000], [5, A, 50, 9100], [10, A, 150, 9100]], '..x'],
  ['counts that fall', [[0, A, 9, 9], [5, A, 2, 20], [10, A, 2, 30]], '...'],
  ["another apiserver's answers, until the failing one has shown nothing for an hour", [[0, A, 0, 0], [5, A, 4, 0], [10, B, 0, 7], [15, B, 0, 8], [70, B, 0, 9]], '.xxx.'],
  ["another apiserver's answers from before the failures", [[0, B, 1, 1], [1, A, 0, 0], [5, A, 4, 0], [70, B, 1, 7], [75, B, 1, 7]], '..xxx'],
  ['a restart, and then an answer', [[0, A, 0, 0], [5, A, 4, 0], [10, START + 7 * MINUTE, 0, 0], [15, START + 7 * MINUTE, 0, 1]], '.xx.'],
])('%s', (_, readings, expected) => {
  expect(play(readings).states).toBe(expected);
});

test('many restarts forget no failure, and keep the state small', () => {
  const restarts = Array.from({ length: 30 }, (_, index): Reading => [10 + index, START + (9 + index) * MINUTE, 0, 0]);
  const { states, apiservers } = play([[0, A, 0, 0], [5, A, 4, 0], ...restarts]);
  expect(states.at(-1)).toBe('x');
  expect(apiservers).toHaveLength(8);
});
