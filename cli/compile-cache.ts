import Module from 'node:module';
import { isAbsolute, join } from 'node:path';

/**
 * Lets Node 22 and later keep what they compile, which saves a small check about 45 ms. It is kept in the user's own
 * folder, since others can write to the temporary one, which is Node's default. Node goes on without it if it cannot write.
 */
export function keepCompiledCode({ XDG_CACHE_HOME = '', HOME = '' } = process.env): void {
  const folder = [XDG_CACHE_HOME, join(HOME, '.cache')].find(isAbsolute);
  const { enableCompileCache } = Module as { enableCompileCache?: (folder: string) => void };
  if (folder) enableCompileCache?.(join(folder, 'rotawatch'));
}
