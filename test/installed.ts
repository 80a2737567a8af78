/** A project that has installed the package. */
import { cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Lab } from './lab/index.ts';
import { launch, run } from './lab/process.ts';

export const INSTALL = ['npm', 'install', '--no-audit', '--no-fund', '--prefer-offline'];

/** Gives the path of the tarball. */
export async function pack(folder: string) {
  if (!existsSync('dist/types')) throw new Error('Run npm run build first, as npm test does.');
  // Packing in the checkout would build again, under the feet of the other tests.
  const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
  const { scripts: _, ...withoutScripts } = manifest;
  const cwd = join(folder, 'packed');
  for (const path of [...manifest.files, 'README.md']) cpSync(path, join(cwd, path), { recursive: true });
  writeFileSync(join(cwd, 'package.json'), JSON.stringify(withoutScripts));
  return join(cwd, (await run(['npm', 'pack', '--silent'], { cwd })).trim());
}

export async function projectWith(cwd: string, dependency: string) {
  mkdirSync(cwd);
  writeFileSync(join(cwd, 'package.json'), '{ "type": "module", "private": true }');
  await run([...INSTALL, dependency], { cwd });
  return cwd;
}

export async function checkWith(lab: Lab, cwd: string, node = process.execPath) {
  const argv = [
    node,
    'node_modules/.bin/rotawatch',
    'check',
    '--kubeconfig',
    lab.kubeconfig,
    '--state',
    'state.db',
    '--format',
    'json',
  ];
  const { code, stdout, stderr } = await launch(argv, { cwd }).exited;
  return { code, stderr, status: JSON.parse(stdout).clusters[0].status };
}

export const HEALTHY = { code: 0, stderr: '', status: 'compliant' };
