import { type ChildProcess, spawn } from 'node:child_process';
import { mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { BUNDLE_OPTIONS } from '../../infra/bundle.ts';
import { oncePerRun } from '../lab/run-folder.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

async function bundleInto(folder: string): Promise<void> {
  await build({
    ...BUNDLE_OPTIONS,
    entryPoints: { cli: join(ROOT, 'cli/main.ts') },
    outdir: folder,
    outExtension: { '.js': '.mjs' },
    splitting: true,
    // A test reads which package each part came from.
    minify: false,
    external: ['libsql'],
  });
  // As in the installed package, where the program finds its runbook and its database.
  for (const name of ['package.json', 'docs', 'node_modules']) symlinkSync(join(ROOT, name), join(folder, name));
}

/** The path of the command line, bundled from the sources as they were when this run first asked for it. */
export async function bundle(): Promise<string> {
  return join(await oncePerRun('cli', bundleInto), 'cli.mjs');
}

export interface Ran {
  code: number | null;
  stdout: string;
  stderr: string;
}

export interface Running {
  child: ChildProcess;
  /** What it has printed so far. */
  soFar: Ran;
  done: Promise<Ran>;
}

export interface Home {
  /** The working folder and the home of the commands, so they find no real kubeconfig or state. */
  folder: string;
  /** Writes a file there, and gives its path. */
  write(name: string, content: string): string;
  start(args: string[], env?: NodeJS.ProcessEnv): Promise<Running>;
  run(args: string[], env?: NodeJS.ProcessEnv): Promise<Ran>;
  /** Ends what still runs, and removes the folder. */
  remove(): void;
}

export function newHome(): Home {
  const folder = mkdtempSync(join(tmpdir(), 'rotawatch-cli-'));
  const children = new Set<ChildProcess>();

  async function start(args: string[], env: NodeJS.ProcessEnv = {}): Promise<Running> {
    const child = spawn(process.execPath, [await bundle(), ...args], {
      cwd: folder,
      // Node would parse every extra CA at each start, and no test's server needs this machine's.
      env: {
        ...process.env,
        NODE_EXTRA_CA_CERTS: undefined,
        HOME: folder,
        XDG_STATE_HOME: join(folder, 'state'),
        ...env,
      },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    children.add(child);
    const soFar: Ran = { code: null, stdout: '', stderr: '' };
    for (const stream of ['stdout', 'stderr'] as const) {
      child[stream].setEncoding('utf8').on('data', (text) => {
        soFar[stream] += text;
      });
    }
    const done = new Promise<Ran>((resolve, reject) => {
      child.on('error', reject).on('close', (code) => resolve(Object.assign(soFar, { code })));
    });
    return { child, soFar, done };
  }

  return {
    folder,
    write(name, content) {
      writeFileSync(join(folder, name), content);
      return join(folder, name);
    },
    start,
    run: async (args, env) => (await start(args, env)).done,
    remove() {
      for (const child of children) child.kill('SIGKILL');
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
