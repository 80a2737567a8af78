import { resolve } from 'node:path';
import { readBounded } from '../input/file.ts';
import { messageOf } from '../model/errors.ts';
import { entryError, type KubeconfigEntry } from './entries.ts';

/** What an entry gives either as a file, under `key`, or inline, under `key-data`. */
export function fileOrData<Key extends string>(
  entry: KubeconfigEntry,
  body: Partial<Record<Key | `${Key}-data`, string | undefined>>,
  key: Key,
): Buffer | undefined {
  const [file, data] = [body[key], body[`${key}-data`]];
  if (file && data) throw entryError(entry, key, `it has both ${key} and ${key}-data; remove one`);
  if (file) return entryFile(entry, key, file);
  if (!data) return undefined;
  if (/^(REDACTED|DATA\+OMITTED)$/.test(data)) throw entryError(entry, `${key}-data`, `${key}-data ${REDACTED}`);
  // `Buffer.from` would skip what it cannot read.
  if (!/^[A-Za-z0-9+/\s]*(=\s*){0,2}$/.test(data)) throw entryError(entry, `${key}-data`, `${key}-data is not base64`);
  return Buffer.from(data, 'base64');
}

export const REDACTED = 'was blanked by "kubectl config view"; run that again with --raw';

export function entryFile(entry: KubeconfigEntry, key: string, file: string): Buffer {
  try {
    return readBounded(resolve(entry.folder, file), key);
  } catch (error) {
    throw entryError(entry, key, messageOf(error));
  }
}
