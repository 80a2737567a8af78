import { mkdir } from 'node:fs/promises';
import { cached } from './cache.ts';
import { scratchFolder } from './process.ts';

/** The folder that all files of one run of jest share. */
export function runFolder(): string | undefined {
  return process.env.ROTAWATCH_TEST_RUN;
}

let ownFolder: string | undefined;

/** A folder that the first file to ask for it fills, and that the other files of the run only read. */
export function oncePerRun(name: string, fill: (folder: string) => Promise<unknown>): Promise<string> {
  ownFolder ??= runFolder() ?? scratchFolder().path;
  const create = async (folder: string) => {
    await mkdir(folder);
    await fill(folder);
  };
  return cached(ownFolder, name, create, { quiet: true });
}
