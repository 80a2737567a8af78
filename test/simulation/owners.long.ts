import { expect, test } from '@jest/globals';
import { simulation } from './play.ts';

const play = simulation();
const happened = new Set<string>();

test.each(Array.from({ length: 40 }, (_, index) => 100 + index))(
  'timeline %i: each owner is told in time, only a repair resolves, and what is healthy is silent',
  async (seed) => {
    const timeline = await play(seed, 40);
    for (const event of timeline.happened) happened.add(event);
    expect(timeline).toMatchObject({ mistakes: [], log: [] });
  },
  300_000,
);

test('those timelines had every kind of event', () => {
  expect([...happened].sort()).toEqual([
    'a healthy pod is replaced',
    'a healthy rotation',
    'a healthy server is not ready for a while',
    'a healthy source vanishes',
    'a silence',
    'all servers stick',
    'it expires',
    'it is ignored',
    'its other servers stop being ready',
    'its pods are replaced by stale ones',
    'its pods are replaced by unreachable ones',
    'its servers stop being ready',
    'its source vanishes',
    'one server keeps an expired certificate, and another a valid one',
    'one server sticks',
    'one server sticks, and the source vanishes at once',
  ]);
});
