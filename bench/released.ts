import { execFileSync } from 'node:child_process';
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fromRoot } from './measure.ts';

const RELEASED_COMMIT = '26a182d';

/** Builds the last release in the folder, and gives the paths of its library and its command line. */
export function buildReleased(folder: string): { library: string; cli: string } {
  const released = join(folder, 'released');
  mkdirSync(released);
  const input = execFileSync('git', ['archive', RELEASED_COMMIT], { cwd: fromRoot(''), maxBuffer: 2 ** 28 });
  execFileSync('tar', ['-x', '-C', released], { input });
  symlinkSync(fromRoot('node_modules'), join(released, 'node_modules'));
  execFileSync(fromRoot('node_modules/.bin/tsx'), [join(released, 'scripts/build.ts'), '--program']);
  return { library: join(released, 'dist/index.js'), cli: join(released, 'dist/cli.js') };
}
