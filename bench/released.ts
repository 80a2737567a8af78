import { execFileSync } from 'node:child_process';
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fromRoot } from './measure.ts';

/** The commit that released each format of storage. */
const RELEASES = { 1: '26a182d', 2: 'b3cb849' };

/** Builds a release in the folder, and gives the paths of its library and its command line. */
export function buildReleased(folder: string, format: keyof typeof RELEASES = 1): { library: string; cli: string } {
  const released = join(folder, 'released');
  mkdirSync(released);
  const input = execFileSync('git', ['archive', RELEASES[format]], { cwd: fromRoot(''), maxBuffer: 2 ** 28 });
  execFileSync('tar', ['-x', '-C', released], { input });
  symlinkSync(fromRoot('node_modules'), join(released, 'node_modules'));
  execFileSync(fromRoot('node_modules/.bin/tsx'), [join(released, 'scripts/build.ts'), '--program']);
  return { library: join(released, 'dist/index.js'), cli: join(released, 'dist/cli.js') };
}
