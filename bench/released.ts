import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from '../test/lab/process.ts';
import { fromRoot } from './measure.ts';

/** The commit that released each format of storage. */
export const RELEASES = { 1: '26a182d', 2: 'b3cb849' };
type Format = keyof typeof RELEASES;

interface Build {
  library: string;
  cli: string;
}

const built: Partial<Record<Format, Build>> = {};

/** Builds a release, once in a process, and gives the paths of its library and its command line. */
export function buildReleased(format: Format): Build {
  built[format] ??= build(RELEASES[format]);
  return built[format];
}

/** Node looks for a package in each folder upwards: first among those that were added, and then in this checkout's. */
function build(commit: string): Build {
  const { path } = scratchFolder();
  const added = join(path, 'added');
  const source = join(added, 'source');
  mkdirSync(source, { recursive: true });
  symlinkSync(fromRoot('node_modules'), join(path, 'node_modules'));
  const input = execFileSync('git', ['archive', commit], { cwd: fromRoot(''), maxBuffer: 2 ** 28 });
  execFileSync('tar', ['-x', '-C', source], { input });
  const missing = missingPackages(source);
  if (missing.length > 0) {
    execFileSync('npm', ['install', '--prefix', added, '--ignore-scripts', '--no-audit', '--no-fund', ...missing]);
  }
  execFileSync(fromRoot('node_modules/.bin/tsx'), [join(source, 'scripts/build.ts'), '--program']);
  return { library: join(source, 'dist/index.js'), cli: join(source, 'dist/cli.js') };
}

/** What a release depends on and this checkout no longer has, at the versions that the release locked. */
function missingPackages(source: string): string[] {
  const { packages } = JSON.parse(readFileSync(join(source, 'package-lock.json'), 'utf8'));
  return Object.keys({ ...packages[''].dependencies, ...packages[''].devDependencies })
    .filter((name) => !existsSync(fromRoot(`node_modules/${name}`)))
    .map((name) => `${name}@${packages[`node_modules/${name}`].version}`);
}
