import { type Listener, reservePort } from '../ports.ts';
import { type LaunchOptions, launch, type Running, scratchFolder } from '../process.ts';

export type Resources = ReturnType<typeof ownResources>;

/** What a lease gives, owned by the process that calls this. */
export function ownResources() {
  const scratch = scratchFolder();
  const ports = new Map<string, Listener>();
  const programs = new Map<string, Running>();
  return {
    folder: scratch.path,
    programs,
    async port(name: string): Promise<number> {
      const reserved = ports.get(name) ?? (await reservePort());
      ports.set(name, reserved);
      return reserved.port;
    },
    async program(name: string, argv: string[], options: LaunchOptions): Promise<Running> {
      const running = programs.get(name) ?? launch(argv, options);
      programs.set(name, running);
      return running;
    },
    async remove(): Promise<void> {
      await Promise.all([...programs.values()].map((running) => running.kill()));
      await Promise.all([scratch.remove(), ...[...ports.values()].map((reserved) => reserved.close())]);
    },
  };
}
