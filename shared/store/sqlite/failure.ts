import { messageOf, StoreError } from '../../model/errors.ts';
import { printable } from '../../model/text.ts';

const START_AFRESH = 'It was left untouched. Restore it from a backup, or move it away to start afresh.';

const EXPLANATIONS: [RegExp, string][] = [
  [/^SQLITE_NOTADB/, `is not a database, or is corrupt. ${START_AFRESH}`],
  [/^(SQLITE_CORRUPT|SyntaxError)/, `is corrupt. ${START_AFRESH}`],
  [/^(SQLITE_FULL|ENOSPC|EDQUOT)/, 'cannot be written: the disk is full. What it held is safe.'],
  [/^SQLITE_IOERR/, 'cannot be read or written: the disk is full or failing. What it held is safe.'],
  [/^(SQLITE_READONLY|EROFS)/, 'cannot be written: the file or its folder is read-only.'],
  [/^(EACCES|EPERM)/, "cannot be opened: permission denied. The file or its folder is read-only, or another user's."],
  [/^(ENOTDIR|EEXIST)/, 'cannot be opened: a part of its path is not a folder.'],
  [/^SQLITE_(BUSY|LOCKED)/, 'is locked by another process.'],
];

export function codeOf(error: unknown): string {
  const { code, name } = error as NodeJS.ErrnoException;
  return code || name || '';
}

/** Turns an error of SQLite or of the file system into a message for the user. */
export function failure(place: string, error: unknown): StoreError {
  if (error instanceof StoreError) return error;
  const explanation = EXPLANATIONS.find(([pattern]) => pattern.test(codeOf(error)))?.[1];
  return new StoreError(`${place} ${explanation ?? `cannot be used: ${printable(messageOf(error))}.`}`, {
    cause: error,
  });
}
