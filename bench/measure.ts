import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { launch, type Outcome } from '../test/lab/process.ts';
import { program } from '../test/lab/programs.ts';

export const fromRoot = (path: string): string => fileURLToPath(new URL(`../${path}`, import.meta.url));
export const CLI = fromRoot('dist/cli.js');

/** The release on which the functions are deployed. */
export const deployedNode = (): Promise<string> => program('node', { version: '24' });

/** Milliseconds on a CPU so far, over all of a process's threads. */
export function cpuOf(pid: number): number {
  const threads = readdirSync(`/proc/${pid}/task`);
  return (
    threads.reduce(
      (sum, thread) => sum + Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'utf8'), 10),
      0,
    ) / 1e6
  );
}

export function peakMegabytesOf(pid: number): number {
  return Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;
}

export interface Usage extends Outcome {
  wall: number;
  cpu: number;
  megabytes: number;
}

/** A whole Node process, from its start to its end. */
export async function measured(args: string[], env: NodeJS.ProcessEnv = {}, node?: string): Promise<Usage> {
  const file = join(tmpdir(), `rotawatch-usage-${randomUUID()}`);
  const argv = [node ?? (await deployedNode()), '--require', fromRoot('bench/usage.cjs'), ...args];
  const outcome = await launch(argv, { env: { ...process.env, ...env, USAGE_FILE: file } }).exited;
  const usage = JSON.parse(readFileSync(file, 'utf8'));
  rmSync(file);
  return { ...outcome, ...usage };
}

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? Number.NaN;
}

/** Runs the sides in turn, round after round, so that a noisy spell falls on all of them. */
export async function interleaved<K extends string, T>(
  rounds: number,
  sides: Record<K, () => Promise<T>>,
): Promise<Record<K, T[]>> {
  const entries = Object.entries(sides) as [K, () => Promise<T>][];
  const results = Object.fromEntries(entries.map(([name]) => [name, [] as T[]])) as Record<K, T[]>;
  for (let round = 0; round < rounds; round++) for (const [name, side] of entries) results[name].push(await side());
  return results;
}

/** The names of the figures so far that have a target. */
export const verdicts = { met: [] as string[], missed: [] as string[] };

export function figure(name: string, value: string, target?: { text: string; met: boolean }): void {
  if (target) verdicts[target.met ? 'met' : 'missed'].push(name);
  const verdict = target ? `  [${target.met ? 'met' : 'MISSED'}: ${target.text}]` : '';
  console.log(`${name}\n    ${value}${verdict}`);
}

export function atMost(value: number, limit: number, unit: string): { text: string; met: boolean } {
  return { text: `at most ${limit}${unit}`, met: value <= limit };
}

export type Pair = [own: number, other: number];

export function ratioFigure(name: string, [own, other]: Pair, format: (value: number) => string, limit?: number): void {
  const ratio = own / other;
  const target = limit === undefined ? undefined : atMost(ratio, limit, 'x');
  figure(name, `${ratio.toFixed(2)}x: ${format(own)} against ${format(other)}`, target);
}

export const milliseconds = (time: number): string => `${time.toFixed(1)} ms`;
export const seconds = (time: number): string => `${(time / 1000).toFixed(2)} s`;
export const kilobytes = (bytes: number): string => `${(bytes / 1000).toFixed(0)} kB`;

export function ensure(condition: boolean, what: string): void {
  if (!condition) throw new Error(`The benchmark is void: ${what}`);
}
