import { createHash } from 'node:crypto';
import { accessSync, constants, statSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { delimiter, dirname, join } from 'node:path';
import { cached, cacheFolder, progress } from './cache.ts';
import { run } from './process.ts';

const MICROMAMBA_RELEASE = 'https://github.com/mamba-org/micromamba-releases/releases/latest/download';
const PLATFORMS: Record<string, string> = {
  'linux-x64': 'linux-64',
  'linux-arm64': 'linux-aarch64',
  'darwin-x64': 'osx-64',
  'darwin-arm64': 'osx-arm64',
};

export function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** The first of the names that is on PATH. */
export function onPath(names: readonly string[], env: NodeJS.ProcessEnv = process.env): string | undefined {
  const folders = (env.PATH ?? '').split(delimiter).filter(Boolean);
  return names.flatMap((name) => folders.map((folder) => join(folder, name))).find(isExecutable);
}

/** Installs packages of conda-forge, and of no other channel, into a new folder. */
export async function installPackages(specs: string[], folder: string, env: NodeJS.ProcessEnv): Promise<void> {
  const installer = onPath(['micromamba', 'mamba', 'conda'], env) ?? (await downloadMicromamba(env));
  const started = Date.now();
  const elapsed = () => `${Math.round((Date.now() - started) / 1000)} s`;
  const what = specs.join(' ');
  progress(`installing ${what} from conda-forge into ${dirname(folder)}`);
  const ticker = setInterval(() => progress(`still installing ${what} (${elapsed()})`), 10_000);
  try {
    const channel = ['--override-channels', '--channel', 'conda-forge'];
    await run([installer, 'create', '--yes', '--quiet', '--prefix', folder, ...channel, ...specs], {
      env: { MAMBA_ROOT_PREFIX: join(cacheFolder(env), 'downloads'), ...env },
    });
  } finally {
    clearInterval(ticker);
  }
  progress(`installed ${what} in ${elapsed()}`);
}

async function downloadMicromamba(env: NodeJS.ProcessEnv): Promise<string> {
  const ready = await cached(cacheFolder(env), 'micromamba', async (folder) => {
    const platform = PLATFORMS[`${process.platform}-${process.arch}`];
    if (!platform) throw new Error(`the lab runs on Linux and macOS, not on ${process.platform} ${process.arch}`);
    const url = `${env.ROTAWATCH_LAB_MICROMAMBA_URL || MICROMAMBA_RELEASE}/micromamba-${platform}`;
    progress(`downloading ${url}`);
    const binary = await download(url);
    const checksum = (await download(`${url}.sha256`)).toString();
    if (!checksum.startsWith(createHash('sha256').update(binary).digest('hex'))) {
      throw new Error(`${url} does not match its published SHA-256`);
    }
    await mkdir(folder);
    await writeFile(join(folder, 'micromamba'), binary, { mode: 0o755 });
  });
  return join(ready, 'micromamba');
}

async function download(url: string): Promise<Buffer> {
  const reply = await fetch(url, { signal: AbortSignal.timeout(10 * 60_000) }).catch((error) => {
    throw new Error(`${url} could not be fetched: ${error.cause?.message ?? error.message}`);
  });
  if (!reply.ok) throw new Error(`${url} answered ${reply.status}`);
  return Buffer.from(await reply.arrayBuffer());
}
