import { randomBytes } from 'node:crypto';
import { closeSync, openSync, readSync, realpathSync, statSync } from 'node:fs';
import { rename, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { InputError } from '../model/errors.ts';
import { LIMITS } from '../model/limits.ts';
import { printable } from '../model/text.ts';

const CAUSES: Record<string, string> = {
  ENOENT: 'there is no such file',
  ENOTDIR: 'there is no such file',
  EACCES: 'permission denied',
  EPERM: 'permission denied',
  EISDIR: 'it is a folder',
  ENAMETOOLONG: 'the name is too long',
  EROFS: 'the file system is read-only',
  ENOSPC: 'the disk is full',
};

export const TOO_LARGE = `larger than the limit of ${LIMITS.fileBytes / 2 ** 20} MiB`;

export function fileFailure(error: unknown): string {
  const { code = 'an unknown failure' } = error as NodeJS.ErrnoException;
  return CAUSES[code] ?? code;
}

/** Reads a file or a pipe, and stops at the limit instead of trusting its stated size. */
export function readBounded(path: string, what: string): Buffer {
  // A key or a token that was pasted where its path belongs must not be echoed.
  const pasted = path.length > 400 || /\n|-----BEGIN|LS0tLS1|eyJ[\w-]{10}/.test(path);
  const refuse = (cause: string): InputError =>
    new InputError(
      `cannot read ${what}${pasted ? ', which holds content in place of a path' : ` ${printable(path)}`}: ${cause}`,
    );
  const chunks: Buffer[] = [];
  let size = 0;
  let file: number | undefined;
  try {
    file = openSync(path, 'r');
    const buffer = Buffer.allocUnsafe(64 * 1024);
    for (let read = readSync(file, buffer); read > 0 && size <= LIMITS.fileBytes; read = readSync(file, buffer)) {
      chunks.push(Buffer.from(buffer.subarray(0, read)));
      size += read;
    }
  } catch (error) {
    throw refuse(fileFailure(error));
  } finally {
    if (file !== undefined) closeSync(file);
  }
  if (size > LIMITS.fileBytes) throw refuse(`it is ${TOO_LARGE}`);
  return Buffer.concat(chunks);
}

/** A full disk leaves the old file as it was, and a link stays a link. */
export async function replaceFile(path: string, text: string | Iterable<string>): Promise<void> {
  const earlier = statSync(path, { throwIfNoEntry: false });
  // A device or a pipe, such as /dev/stdout, must not be replaced by a file.
  if (earlier && !earlier.isFile()) return writeFile(path, text);
  const target = earlier ? realpathSync(path) : path;
  // The ending keeps the textfile collector from reading it half written.
  const draft = join(dirname(target), `.${basename(target).slice(0, 50)}.${randomBytes(4).toString('hex')}.tmp`);
  try {
    await writeFile(draft, text, { flag: 'wx', mode: earlier?.mode, flush: true });
    await rename(draft, target);
  } finally {
    await rm(draft, { force: true });
  }
}
