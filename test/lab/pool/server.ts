import { once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { LaunchOptions } from '../process.ts';
import { ownResources, type Resources } from './resources.ts';

export type Request =
  | { type: 'take'; kind: string }
  | { type: 'port' | 'exit'; name: string }
  | { type: 'program'; name: string; argv: string[]; options: LaunchOptions }
  | { type: 'signal'; name: string; signal: NodeJS.Signals }
  | { type: 'keep' | 'discard' };

/** A program that waits still uses a little of a processor. */
const MOST_IDLE_OF_A_KIND = 3;

export const socketIn = (runFolder: string) => join(runFolder, 'pool.sock');
export const logFile = (folder: string, program: string) => join(folder, `${program}.log`);

/**
 * Owns the programs that test files share, so that they outlive a file and its worker. A connection is one lease,
 * and what it has not asked to keep ends when it closes. Resolves to a function that ends everything.
 */
export async function startPool(runFolder: string): Promise<() => Promise<void>> {
  const idle = new Map<string, Resources[]>();
  const all = new Set<Resources>();
  const sockets = new Set<Socket>();

  async function remove(resources: Resources | undefined): Promise<void> {
    if (resources && all.delete(resources)) await resources.remove();
  }

  function serve(socket: Socket): void {
    let held: Resources | undefined;
    let others: Resources[] = [];

    async function take(kind: string) {
      others = idle.get(kind) ?? [];
      idle.set(kind, others);
      const left = others.shift();
      if (left && [...left.programs.values()].some((running) => !running.alive())) {
        await remove(left);
        return take(kind);
      }
      held = left ?? ownResources();
      all.add(held);
      return { folder: held.folder, reused: left !== undefined };
    }

    async function answer(request: Request): Promise<unknown> {
      if (request.type === 'take') return take(request.kind);
      const resources = held;
      if (!resources) throw new Error('The lease has ended.');
      switch (request.type) {
        case 'port':
          return resources.port(request.name);
        case 'program': {
          const log = logFile(resources.folder, request.name);
          appendFileSync(log, '');
          const logged = ['/bin/sh', '-c', 'exec "$@" >>"$0" 2>&1', log, ...request.argv];
          return (await resources.program(request.name, logged, request.options)).pid;
        }
        case 'exit':
          return (await resources.programs.get(request.name)?.exited)?.code;
        case 'signal':
          return resources.programs.get(request.name)?.signal(request.signal);
        default:
          held = undefined;
          if (request.type === 'keep' && others.length < MOST_IDLE_OF_A_KIND) return void others.push(resources);
          return remove(resources);
      }
    }

    sockets.add(socket);
    socket.on('close', () => sockets.delete(socket) && remove(held));
    createInterface({ input: socket })
      .on('error', () => socket.destroy())
      .on('line', async (line) => {
        const { id, request } = JSON.parse(line);
        const reply = await answer(request).then(
          (value) => ({ id, value }),
          (error) => ({ id, error: String(error) }),
        );
        if (socket.writable) socket.write(`${JSON.stringify(reply)}\n`);
      });
  }

  const server = createServer(serve).listen(socketIn(runFolder));
  await once(server, 'listening');
  return async () => {
    server.close();
    for (const socket of sockets) socket.destroy();
    await Promise.all([...all].map(remove));
  };
}
