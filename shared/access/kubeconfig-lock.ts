import { closeSync, openSync, realpathSync, rmSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { InputError } from '../model/errors.ts';
import { printable } from '../model/text.ts';
import { SECOND } from '../model/time.ts';

/** A lock that is older was probably left behind. Only the user can tell, so it is never removed. */
const LONGEST_WAIT = 5 * SECOND;

/**
 * Works on a kubeconfig under kubectl's lock, which is the file `NAME.lock`. Through a link it also takes the lock
 * of the file itself, which another program may know by that name.
 */
export async function withKubeconfigLock<T>(file: string, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  const names = new Set([join(realpathSync(dirname(file)), basename(file)), realpathSync(file)]);
  const held: string[] = [];
  const release = (): void => {
    for (const lock of held) rmSync(lock, { force: true });
  };
  process.once('exit', release);
  try {
    for (const lock of [...names].map((name) => `${name}.lock`)) {
      const began = Date.now();
      while (!tryToCreate(lock)) {
        const lockedAt = statSync(lock, { throwIfNoEntry: false })?.mtimeMs ?? began;
        if (signal.aborted || Date.now() - Math.min(began, lockedAt) > LONGEST_WAIT)
          throw new InputError(`${printable(lock)} exists. If no kubectl is running, delete it`);
        await pause(50);
      }
      held.push(lock);
    }
    return await work();
  } finally {
    process.off('exit', release);
    release();
  }
}

function tryToCreate(lock: string): boolean {
  try {
    closeSync(openSync(lock, 'wx', 0o600));
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EEXIST') return false;
    throw error;
  }
}
