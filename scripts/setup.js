/** Installs the dependencies if they are missing or older than the lockfile. It needs none itself, so it is not TypeScript. */
import { spawnSync } from 'node:child_process';
import { lstatSync, statSync } from 'node:fs';

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

// `npm ci` would empty the folder that a link leads to, which belongs to another checkout.
const isLink = lstatSync('node_modules', { throwIfNoEntry: false })?.isSymbolicLink();

// npm writes the two within a moment of each other, in either order.
if (!isLink && changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json') - 60_000) {
  console.error('Installing dependencies...');
  const install = ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'];
  process.exitCode =
    spawnSync(process.execPath, [process.env.npm_execpath, ...install], { stdio: ['ignore', 2, 2] }).status ?? 1;
}
