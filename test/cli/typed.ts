import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { launch } from '../lab/process.ts';
import { program } from '../lab/programs.ts';
import { bundle, type Home } from './run.ts';

/** The commands of a page's `sh` blocks, with a checkout's `npm start --` as `rotawatch`. */
export function commandsIn(text: string): string[] {
  return [...text.matchAll(/^ *```sh\n(.*?)^ *```/gms)]
    .flatMap(([, block]) => block.replaceAll('\\\n', ' ').split('\n'))
    .map((line) => line.replace(/\s*#.*/, '').trim())
    .map((line) => line.replace(/^npm start (-s )?--/, 'rotawatch'))
    .filter(Boolean);
}

/** One section of a page, with its subsections. */
export function sectionOf(page: string, title: string): string {
  return readFileSync(page, 'utf8')
    .split(/^## /m)
    .find((section) => section.startsWith(`${title}\n`));
}

/** Runs a line in bash, with the real rotawatch and kubectl, and gives what it printed. Fails unless it exits 0. */
export async function type(home: Home, line: string, env: NodeJS.ProcessEnv): Promise<string> {
  const script = [
    'set -o pipefail',
    'rotawatch() { "$NODE" "$BUNDLE" "$@"; }',
    'kubectl() { "$KUBECTL" "$@"; }',
    'npx() { [ "$1" = rotawatch ] && "$@"; }',
    line,
  ].join('\n');
  const programs = { NODE: process.execPath, BUNDLE: await bundle(), KUBECTL: await program('kubectl') };
  const own = { HOME: home.folder, XDG_STATE_HOME: join(home.folder, 'state'), NODE_EXTRA_CA_CERTS: undefined };
  const options = { cwd: home.folder, env: { ...process.env, ...own, ...programs, ...env } };
  const { code, stdout, stderr } = await launch(['bash', '-c', script], options).exited;
  if (code !== 0) throw new Error(`${line} exited ${code}:\n${stdout}${stderr}`);
  return stdout + stderr;
}
