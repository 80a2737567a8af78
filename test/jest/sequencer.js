import TestSequencer from '@jest/test-sequencer';
import { allImportsOf, isUnitTest } from './suites.js';

/** A long test without a lab is a soak. Those are the shortest files, and they take the most time. */
function rank(path) {
  const imports = allImportsOf(path);
  const uses = (file) => imports.some((each) => each.endsWith(file));
  if (uses('/lab/node/index.ts')) return 1;
  if (uses('/lab/index.ts')) return 2;
  if (path.endsWith('.long.ts')) return 0;
  return isUnitTest(path) ? 4 : 3;
}

/** Starts the slow kinds of file first, so that the run ends with short ones. On a new machine jest knows only sizes. */
export default class SlowestFirst extends TestSequencer {
  sort(tests) {
    const ranks = new Map(tests.map(({ path }) => [path, rank(path)]));
    return super.sort(tests).sort((a, b) => ranks.get(a.path) - ranks.get(b.path));
  }
}
