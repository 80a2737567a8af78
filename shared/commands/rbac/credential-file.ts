import { randomBytes } from 'node:crypto';
import { accessSync, constants, realpathSync, statSync } from 'node:fs';
import { rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileFailure, readBounded } from '../../input/file.ts';
import { InputError } from '../../model/errors.ts';
import { printable } from '../../model/text.ts';
import { CREDENTIAL_MARK } from './credential.ts';

/** Refuses a wrong path now, while no token exists. What it returns replaces the file with one of mode 0600. */
export function credentialFile(path: string, force = false): (text: string) => Promise<void> {
  const cannot = (cause: string): string => `cannot write ${printable(path)}: ${cause}`;
  let earlier: ReturnType<typeof statSync>;
  let target = path;
  try {
    earlier = statSync(path, { throwIfNoEntry: false });
    if (earlier?.isFile()) target = realpathSync(path);
    if (!earlier || earlier.isFile()) accessSync(dirname(target), constants.W_OK);
  } catch (error) {
    throw new InputError(cannot(fileFailure(error).replace('no such file', 'no such folder')));
  }
  if (path.endsWith('/') || (earlier && !earlier.isFile()))
    throw new InputError(cannot('it is not a file; -o - prints to standard output'));
  if (earlier?.size && !force && !readBounded(path, 'the file').toString().startsWith(CREDENTIAL_MARK))
    throw new InputError(cannot('it exists, and this command did not make it; --force replaces it'));

  return async (text) => {
    const draft = join(dirname(target), `.rotawatch.${randomBytes(4).toString('hex')}.tmp`);
    try {
      await writeFile(draft, text, { flag: 'wx', mode: 0o600, flush: true });
      await rename(draft, target);
    } catch (error) {
      throw new Error(cannot(fileFailure(error)));
    } finally {
      await rm(draft, { force: true });
    }
  };
}
