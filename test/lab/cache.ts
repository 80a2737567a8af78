import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, readlink, rename, rm, symlink } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { isAlive } from './process.ts';
import { until } from './wait.ts';

export function cacheFolder(env: NodeJS.ProcessEnv, unprivileged = false): string {
  if (env.ROTAWATCH_LAB_CACHE) return resolve(env.ROTAWATCH_LAB_CACHE);
  if (unprivileged && process.getuid?.() === 0) return '/var/cache/rotawatch-lab';
  const usual = join(homedir(), process.platform === 'darwin' ? 'Library/Caches' : '.cache');
  return join(env.XDG_CACHE_HOME || usual, 'rotawatch-lab');
}

export function progress(message: string): void {
  process.stderr.write(`lab: ${message}\n`);
}

/**
 * Returns the cache's folder for a key, calling `fill` to create it if need be.
 *
 * A conda environment cannot be moved, so each attempt fills a folder of its own and a link publishes it once
 * it is whole. An interrupted attempt is therefore never used, and the lock only saves a second download.
 */
export async function cached(
  cache: string,
  key: string,
  fill: (folder: string) => Promise<void>,
  { quiet = false } = {},
): Promise<string> {
  const home = join(cache, key);
  const ready = join(home, 'ready');
  if (existsSync(ready)) return ready;
  await mkdir(home, { recursive: true });
  const unlock = await lock(join(home, 'lock'), () => quiet || progress(`waiting for another install of ${key}`));
  try {
    if (existsSync(ready)) return ready;
    await removeAbandoned(home);
    const folder = join(home, `${process.pid}-${randomUUID().slice(0, 8)}`);
    await fill(folder).catch(async (error) => {
      await rm(folder, { recursive: true, force: true });
      throw error;
    });
    await symlink(basename(folder), `${folder}.link`);
    await rename(`${folder}.link`, ready);
    return ready;
  } finally {
    await unlock();
  }
}

async function lock(path: string, onWait: () => unknown): Promise<() => Promise<void>> {
  const unlock = () => rm(path, { force: true });
  const take = async () => {
    const owner = await readlink(path).catch(() => undefined);
    if (owner && !isAlive(Number(owner))) await unlock();
    return symlink(String(process.pid), path).then(
      () => true,
      (error) => (error.code === 'EEXIST' ? false : Promise.reject(error)),
    );
  };
  if (!(await take())) {
    onWait();
    await until(`${path} is released`, take, { timeoutMs: 30 * 60_000, intervalMs: 200 });
  }
  return unlock;
}

async function removeAbandoned(home: string): Promise<void> {
  for (const name of await readdir(home)) {
    const owner = /^(\d+)-/.exec(name)?.[1];
    if (owner && !isAlive(Number(owner))) await rm(join(home, name), { recursive: true, force: true });
  }
}
