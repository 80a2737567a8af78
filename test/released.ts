import { execFileSync } from 'node:child_process';
import { mkdirSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { run } from './lab/process.ts';

/** A released commit that stored each earlier format. */
const COMMITS = { 1: '26a182d', 2: 'b3cb849', 3: 'a629f66' };

/** Builds the command line that stored this format, under `parent`, and gives its path. */
export async function buildReleased(format: number, parent: string): Promise<string> {
  const folder = join(parent, 'released');
  mkdirSync(folder);
  const input = execFileSync('git', ['archive', COMMITS[format]], { maxBuffer: 2 ** 28 });
  execFileSync('tar', ['-x', '-C', folder], { input });
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'));
  await run([resolve('node_modules/.bin/tsx'), join(folder, 'scripts/build.ts'), '--program']);
  return join(folder, 'dist/cli.js');
}
