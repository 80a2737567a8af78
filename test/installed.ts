/** A project that has installed the package. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Lab } from './lab/index.ts';
import { launch, run } from './lab/process.ts';

export const INSTALL = ['npm', 'install', '--no-audit', '--no-fund', '--prefer-offline'];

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
