import { setMaxListeners } from 'node:events';

const EXIT_CODES = { SIGINT: 130, SIGTERM: 143 } as const;

/** Aborts at the first signal, with the shell's exit code for it as the reason. A second one ends the process. */
export function stopSignal(): AbortSignal {
  const controller = new AbortController();
  for (const [name, code] of Object.entries(EXIT_CODES)) {
    process.on(name, () => (controller.signal.aborted ? process.exit(code) : controller.abort(code)));
  }
  // Every cluster in flight listens to it.
  setMaxListeners(0, controller.signal);
  return controller.signal;
}

export interface ReloadSignal {
  /** Aborts at the first SIGHUP since the last `reset`. */
  readonly signal: AbortSignal;
  reset(): void;
}

export function reloadSignal(): ReloadSignal {
  let controller = new AbortController();
  process.on('SIGHUP', () => controller.abort());
  return {
    get signal() {
      return controller.signal;
    },
    reset() {
      controller = new AbortController();
    },
  };
}
