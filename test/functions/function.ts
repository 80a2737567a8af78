import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const RUNTIME = fileURLToPath(new URL('runtime.mjs', import.meta.url));

/** One warm instance of a bundle. It ends with its standard input, and so with this process. */
export function startInstance(node: string, folder: string, env: Record<string, string>) {
  const child = spawn('/bin/sh', ['-c', 'exec "$@" 2>&1', 'lambda', node, RUNTIME], { cwd: folder, env });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const closed = once(child, 'close');
  return {
    pid: child.pid,
    /** `logs` has each line that it wrote. One that is not JSON fails the invocation. */
    async invoke(event: unknown, milliseconds: number, alias?: string) {
      child.stdin.write(`${JSON.stringify({ event, milliseconds, alias })}\n`);
      const written: string[] = [];
      for (let line = await lines.next(); !line.done; line = await lines.next()) {
        if (!line.value.startsWith('{"outcome":')) written.push(line.value);
        else if (written.some((each) => !each.startsWith('{'))) break;
        else return { ...JSON.parse(line.value).outcome, logs: written.map((each) => JSON.parse(each)) };
      }
      throw new Error(`The function crashed, or wrote something that is not JSON:\n${written.join('\n').slice(-3000)}`);
    },
    async stop() {
      child.kill();
      await closed;
    },
  };
}
