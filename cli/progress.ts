import { isLive } from './output.ts';

const BAR = 24;
const REDRAW_MS = 100;

export interface ProgressBar {
  step(): void;
  end(): void;
}

/** A bar on standard error, only when that is a terminal. It leaves nothing behind. */
export function showProgress(what: string, total: number, stream: NodeJS.WriteStream = process.stderr): ProgressBar {
  if (!isLive(stream)) return { step() {}, end() {} };
  let done = 0;
  const draw = (): void => {
    const filled = Math.floor((BAR * done) / Math.max(1, total));
    stream.write(`\r${what} [${'#'.repeat(filled).padEnd(BAR, '-')}] ${done}/${total}\x1b[K`);
  };
  const timer = setInterval(draw, REDRAW_MS).unref();
  draw();
  return {
    step: () => void done++,
    end() {
      clearInterval(timer);
      stream.write('\r\x1b[K');
    },
  };
}
