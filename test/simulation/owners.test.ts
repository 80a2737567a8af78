import { expect, test } from '@jest/globals';
import { simulation } from './play.ts';

const play = simulation();

test.each([0, 1, 2, 3])(
  'timeline %i: each owner is told in time, only a repair resolves, and what is healthy is silent',
  async (seed) => {
    expect(await play(seed, 24)).toMatchObject({ mistakes: [], log: [] });
  },
  300_000,
);
