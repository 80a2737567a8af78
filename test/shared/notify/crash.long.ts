import { afterAll, beforeAll, test } from '@jest/globals';
import { survivesKillsAndEdits } from './crash-edits.ts';
import { type Rig, startRig, survivesKill } from './crash-rig.ts';

let rig: Rig;
beforeAll(async () => {
  rig = await startRig();
});
afterAll(() => rig.stop());

test.each(Array.from({ length: 60 }, (_, index) => 4 + index))('SIGKILL at point %d loses nothing', (seed) =>
  survivesKill(rig, seed),
);

test.each(Array.from({ length: 12 }, (_, seed) => seed))(
  'kills, edits and faults of seed %d lose no start and no end',
  (seed) => survivesKillsAndEdits(rig, seed),
);
