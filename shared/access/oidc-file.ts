import {
  closeSync,
  fsyncSync,
  ftruncateSync,
  openSync,
  realpathSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { readBounded } from '../input/file.ts';
import { InputError } from '../model/errors.ts';
import { bodyOf, type KubeconfigEntry, USER } from './entries.ts';
import { parseKubeconfig } from './kubeconfig-file.ts';
import { type OidcTokens, withOidcTokens } from './oidc-token-edit.ts';

export type OidcSettings = Record<string, string | undefined>;

/** The `oidc` settings of one user, in the file that defines that user. Each method reads the file again. */
export interface OidcFile {
  path: string;
  settings(): OidcSettings;
  /** To be called under the lock. Throws if `save` would fail, and changes nothing. */
  checkWritable(used: string): void;
  save(used: string, tokens: OidcTokens): void;
}

const ROOM_FOR_TOKENS = 32 * 1024;
const TRIAL_TOKENS: OidcTokens = { 'id-token': 'trial-of-an-id-token', 'refresh-token': 'trial-of-a-refresh-token' };

/** None for a kubeconfig that came from AWS or through a pipe. */
export function oidcFileOf({ file: path, name }: KubeconfigEntry): OidcFile | undefined {
  if (!path || !statSync(path, { throwIfNoEntry: false })?.isFile()) return undefined;
  const read = (): Buffer => readBounded(path, 'the kubeconfig');
  const settingsIn = (bytes: Buffer): OidcSettings => {
    const user = parseKubeconfig([{ name: path, folder: dirname(path), bytes }]).entries.user.get(name);
    return (user && bodyOf(user, USER)['auth-provider']?.config) ?? {};
  };
  return {
    path,
    settings: () => settingsIn(read()),
    checkWritable(used) {
      closeSync(openSync(path, 'r+'));
      // The lock is held, and is on the same disk.
      writeFileSync(`${realpathSync(path)}.lock`, Buffer.alloc(ROOM_FOR_TOKENS));
      truncateSync(`${realpathSync(path)}.lock`);
      const bytes = read();
      if (!isDeepStrictEqual(settingsIn(edited(bytes, used, TRIAL_TOKENS)), { ...settingsIn(bytes), ...TRIAL_TOKENS }))
        throw new InputError('rotawatch cannot edit the file as it is written. Run any kubectl command that uses it');
    },
    save: (used, tokens) => overwrite(path, edited(read(), used, tokens)),
  };
}

/** Leaves a file as it is if its encoding would not survive. */
function edited(bytes: Buffer, used: string, tokens: OidcTokens): Buffer {
  const encoding = bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf16le' : 'utf8';
  const text = bytes.toString(encoding);
  return bytes.equals(Buffer.from(text, encoding)) ? Buffer.from(withOidcTokens(text, used, tokens), encoding) : bytes;
}

/**
 * In place, as kubectl does, which keeps the owner, the mode, links and a container's mount. The file first grows by
 * line breaks, so that a full disk leaves it whole.
 */
function overwrite(path: string, bytes: Buffer): void {
  const { size } = statSync(path);
  const file = openSync(path, 'r+');
  try {
    try {
      writeFileSync(path, Buffer.alloc(Math.max(0, bytes.length - size), '\n'), { flag: 'a' });
    } catch (error) {
      ftruncateSync(file, size);
      throw error;
    }
    writeFileSync(file, bytes);
    ftruncateSync(file, bytes.length);
    fsyncSync(file);
  } finally {
    closeSync(file);
  }
}
