import { once } from 'node:events';
import { readFileSync, statSync } from 'node:fs';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import type { Json } from '../api.ts';
import type { LaunchOptions, Running } from '../process.ts';
import { runFolder } from '../run-folder.ts';
import { ownResources } from './resources.ts';
import { logFile, type Request, socketIn } from './server.ts';

/** A folder, ports and programs for one test file. An earlier file may have left the programs running. */
export interface Lease {
  folder: string;
  reused: boolean;
  /** A reserved port, which is the same each time that this name is asked for. */
  port(name: string): Promise<number>;
  /** Starts the program, unless one of this name is running. Its log starts with this lease. */
  program(name: string, argv: string[], options: LaunchOptions): Promise<Running>;
  /** Whether anyone could use the programs after this file. */
  pooled: boolean;
  /** Ends the programs and removes the folder, or leaves both to the next file. */
  end(how: 'discard' | 'keep'): Promise<void>;
}

/** Leases of the same kind can replace each other. With no kind, or outside a test run, nothing is shared. */
export async function takeLease(kind: string | undefined): Promise<Lease> {
  const folder = runFolder();
  if (kind && folder) return fromPool(socketIn(folder), kind);
  const { remove, ...resources } = ownResources();
  return { ...resources, reused: false, pooled: false, end: remove };
}

async function fromPool(socketPath: string, kind: string): Promise<Lease> {
  const socket = connect(socketPath);
  await once(socket, 'connect');
  const waiting = new Map<number, (reply: { value?: Json; error?: string }) => void>();
  let sent = 0;
  createInterface({ input: socket }).on('line', (line) => {
    const reply = JSON.parse(line);
    waiting.get(reply.id)?.(reply);
  });
  socket.on('error', () => socket.destroy());
  socket.on('close', () => {
    for (const settle of waiting.values()) settle({ error: 'The lease has ended.' });
  });
  const ask = (request: Request): Promise<Json> =>
    new Promise((resolve, reject) => {
      waiting.set(++sent, ({ value, error }) => (error ? reject(new Error(error)) : resolve(value)));
      socket.write(`${JSON.stringify({ id: sent, request })}\n`);
    });

  const { folder, reused } = await ask({ type: 'take', kind });
  let ended = false;

  async function program(name: string, argv: string[], options: LaunchOptions): Promise<Running> {
    const file = logFile(folder, name);
    const earlierBytes = statSync(file, { throwIfNoEntry: false })?.size ?? 0;
    const pid: number = await ask({ type: 'program', name, argv, options });
    let alive = true;
    // To this file, a program has also exited once the lease has ended.
    const exited = ask({ type: 'exit', name })
      .catch(() => 0)
      .then((code) => {
        alive = false;
        return { code, stdout: '', stderr: '' };
      });
    const signal = (which: NodeJS.Signals) => {
      if (alive && !ended) ask({ type: 'signal', name, signal: which }).catch(() => undefined);
    };
    return {
      pid,
      exited,
      alive: () => alive,
      log: () => (ended ? '' : readFileSync(file).subarray(earlierBytes).toString()),
      signal,
      kill() {
        signal('SIGKILL');
        return exited;
      },
    };
  }

  return {
    folder,
    reused,
    pooled: true,
    port: (name) => ask({ type: 'port', name }),
    program,
    async end(how) {
      if (ended) return;
      ended = true;
      await ask({ type: how });
      socket.destroy();
    },
  };
}
