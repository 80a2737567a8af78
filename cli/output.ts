import { accessSync, constants, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { fileFailure, replaceFile } from '../shared/input/file.ts';
import { InputError } from '../shared/model/errors.ts';
import { printable } from '../shared/model/text.ts';
import { formatInstant } from '../shared/model/time.ts';
import { PLAIN, type Screen } from '../shared/report/terminal/screen.ts';

/** Whole, or in parts that are made as they are needed. */
type Text = string | Iterable<string>;

export interface Output {
  screen: Screen;
  /** Resolves when all of it has been taken. `closed` says that nobody reads any more, as after `| head`. */
  write(text: Text): Promise<'written' | 'closed'>;
}

export type LogFormat = 'text' | 'json';

let logFormat: LogFormat | undefined;

/** From now on `say` writes a log, in which each line has its time. */
export function startLog(format: LogFormat): void {
  logFormat = format;
}

/** One line on standard error, which on a terminal takes the place of the progress bar. `fields` are for a JSON log. */
export function say(message: string, fields: Record<string, unknown> = {}): void {
  const time = formatInstant(Date.now());
  const text = printable(message);
  const timed = logFormat ? `${time} ${text}` : text;
  const line = logFormat === 'json' ? JSON.stringify({ time, event: 'message', ...fields, message: text }) : timed;
  process.stderr.write(`${isLive(process.stderr) ? '\r\x1b[K' : ''}${line}\n`);
}

export const isLive = (stream: NodeJS.WriteStream): boolean => stream.isTTY === true && process.env.TERM !== 'dumb';

function isReaderGone({ code }: NodeJS.ErrnoException): boolean {
  const terminalHungUp = code === 'EIO' && process.stdout.isTTY;
  return terminalHungUp || code === 'EPIPE' || code === 'ERR_STREAM_DESTROYED';
}

function writePart(text: string): Promise<'written' | 'closed'> {
  return new Promise((resolve, reject) => {
    process.stdout.write(text, (error?: NodeJS.ErrnoException | null) => {
      if (!error) resolve('written');
      else if (isReaderGone(error)) resolve('closed');
      else reject(new Error(`cannot write to standard output: ${fileFailure(error)}`));
    });
  });
}

function standardOutput(): Output {
  const { stdout, env } = process;
  return {
    screen: {
      width: stdout.isTTY ? Math.min(120, Math.max(PLAIN.width, stdout.columns)) : PLAIN.width,
      color: isLive(stdout) && !env.NO_COLOR,
    },
    async write(text) {
      for (const part of typeof text === 'string' ? [text] : text)
        if ((await writePart(part)) === 'closed') return 'closed';
      return 'written';
    },
  };
}

/** Call it before the work, so that a wrong path is refused while nothing has been done. */
export function openOutput(path?: string): Output {
  if (path === undefined || path === '-') return standardOutput();
  const cannot = (error: unknown): string => `cannot write ${printable(path)}: ${fileFailure(error)}`;
  try {
    const earlier = statSync(path, { throwIfNoEntry: false });
    if (earlier?.isDirectory() || path.endsWith('/')) throw Object.assign(new Error(), { code: 'EISDIR' });
    accessSync(earlier && !earlier.isFile() ? path : dirname(path), constants.W_OK);
  } catch (error) {
    throw new InputError(cannot(error).replace(/no such file$/, 'no such folder'));
  }
  return {
    screen: PLAIN,
    write: (text) =>
      replaceFile(path, text).then(
        () => 'written',
        (error) => Promise.reject(new Error(cannot(error))),
      ),
  };
}
