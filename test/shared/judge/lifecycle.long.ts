import { expect, test } from '@jest/globals';
import { MINUTE } from '../../../shared/model/time.ts';
import { watched } from './world.ts';

test('state stays small through 10,000 rotations and restarts, with a replica stuck since the first', () => {
  const world = watched();
  world.run(10_000 * 5 * MINUTE, (index) => {
    for (const name of Object.keys(world.secrets))
      world.rotate(
        name,
        world.replicas.slice(1).filter(({ serves }) => serves[name]),
      );
    world.restart(world.schedulers[index % 3]);
    world.events.length = 0;
  });
  expect(world.findings).toContain('firing rotation-not-reflected api-0');
  expect(JSON.stringify(world.last.state).length).toBeLessThan(40_000);
});
