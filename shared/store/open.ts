import { homedir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import type { Store } from './store.ts';

/** `table` is a name or an ARN. */
export type StoreLocation = { file: string } | { table: string; region?: string };

/** A read-only store refuses every write. It creates no database, and reads a missing one as empty. */
export async function openStore(location: StoreLocation, { readOnly = false } = {}): Promise<Store> {
  if ('file' in location) {
    // As it loads, libsql asks Node for a report, which would wait for DNS to name every open socket.
    Object.assign(process.report, { excludeNetwork: true });
    const { embeddedStore } = await import('./sqlite/store.ts');
    return embeddedStore(location.file, { readOnly });
  }
  const { dynamoStore } = await import('./dynamodb/store.ts');
  return dynamoStore({ ...location, readOnly });
}

export function defaultStateFile(env: NodeJS.ProcessEnv = process.env, platform = process.platform): string {
  return join(stateFolder(env, platform), 'rotawatch', 'state.db');
}

function stateFolder(env: NodeJS.ProcessEnv, platform: NodeJS.Platform): string {
  // The XDG specification says to ignore a relative path.
  if (env.XDG_STATE_HOME && isAbsolute(env.XDG_STATE_HOME)) return env.XDG_STATE_HOME;
  if (platform === 'win32' && env.LOCALAPPDATA) return env.LOCALAPPDATA;
  return join(env.HOME || homedir(), '.local', 'state');
}
