import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { cpuOf, deployedNode, fromRoot } from './measure.ts';

export interface Worker {
  pid: number;
  /** Does its job this many times, and gives the CPU and the time of one, and what the last returned. */
  run(times: number): Promise<{ cpu: number; wall: number; last: unknown }>;
  /** It has a compiler that makes its first runs slow. */
  needsWarmUp: boolean;
  stop(): void;
}

/** A warm process that repeats the default export of one of `jobs/`, and ends with its standard input. */
export async function startWorker(
  job: 'check' | 'stored-check' | 'bare',
  settings: unknown,
  env: NodeJS.ProcessEnv = {},
): Promise<Worker> {
  const flags =
    process.env.BENCH_PROFILE && job !== 'bare' ? ['--cpu-prof', `--cpu-prof-dir=${process.env.BENCH_PROFILE}`] : [];
  const args = [...flags, fromRoot('bench/jobs/loop.mjs'), job, JSON.stringify(settings)];
  const child = spawn(await deployedNode(), args, {
    stdio: ['pipe', 'pipe', 'inherit'],
    env: { ...process.env, ...env },
  });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return {
    pid: child.pid as number,
    async run(times) {
      const [cpu, began] = [cpuOf(child.pid as number), performance.now()];
      child.stdin.write(`${times}\n`);
      const last = JSON.parse((await lines.next()).value);
      return { cpu: (cpuOf(child.pid as number) - cpu) / times, wall: (performance.now() - began) / times, last };
    },
    needsWarmUp: true,
    stop: () => void child.stdin.end(),
  };
}
