import { type ChildProcess, spawn } from 'node:child_process';
import { createHash, randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { BUNDLE_OPTIONS } from '../../infra/bundle.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
/** Inside node_modules, so that the bundle finds the packages that it leaves out. */
const CACHE = join(ROOT, 'node_modules', '.cache', 'rotawatch-cli');

let bundling: Promise<string> | undefined;

async function bundleNow(): Promise<string> {
  const { outputFiles } = await build({
    ...BUNDLE_OPTIONS,
    entryPoints: { cli: join(ROOT, 'cli/main.ts') },
    outdir: CACHE,
    outExtension: { '.js': '.mjs' },
    splitting: true,
    // A test reads which package each part came from.
    minify: false,
    external: ['libsql', '@aws-sdk/*', '@smithy/*'],
    write: false,
  });
  const folder = join(
    CACHE,
    createHash('sha256')
      .update(ROOT + outputFiles.map(({ hash }) => hash).join())
      .digest('hex')
      .slice(0, 16),
  );
  if (!existsSync(folder)) {
    const draft = join(CACHE, randomUUID());
    mkdirSync(draft, { recursive: true });
    for (const { path, contents } of outputFiles) writeFileSync(join(draft, basename(path)), contents);
    // As in the installed package, where the program finds its runbook.
    for (const name of ['package.json', 'docs']) symlinkSync(join(ROOT, name), join(draft, name));
    try {
      renameSync(draft, folder);
    } catch {
      // Another worker made the same bundle first.
      rmSync(draft, { recursive: true });
    }
  }
  return join(folder, 'cli.mjs');
}

/** The path of the command line, bundled from the sources as they are now. */
export function bundle(): Promise<string> {
  bundling ??= bundleNow();
  return bundling;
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
      env: { ...process.env, HOME: folder, XDG_STATE_HOME: join(folder, 'state'), ...env },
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
