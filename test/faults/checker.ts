import { fork } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, expect } from '@jest/globals';
import { build } from 'esbuild';
import { type ClusterSpec, clusterSpec } from '../../shared/model/cluster.ts';
import type { ClusterResult } from '../../shared/model/result.ts';
import type { ClusterSnapshot } from '../../shared/store/store.ts';
import { oncePerRun } from '../lab/run-folder.ts';
import { marksIn } from './marks.ts';

export const folder = mkdtempSync(join(tmpdir(), 'rotawatch-faults-'));
const closers: (() => unknown)[] = [];
afterAll(async () => {
  await Promise.all(closers.map((close) => close()));
  rmSync(folder, { recursive: true, force: true });
});

/** Closed when the file's tests are over. */
export function kept<T extends { close(): unknown }>(thing: T): T {
  closers.push(thing.close);
  return thing;
}

const built = await oncePerRun('checker', (into) =>
  build({
    entryPoints: [fileURLToPath(new URL('checker-process.ts', import.meta.url))],
    outfile: join(into, 'checker.mjs'),
    bundle: true,
    format: 'esm',
    platform: 'node',
    external: ['./aws.ts', 'bufferutil', 'utf-8-validate'],
    alias: { 'node-fetch': fileURLToPath(new URL('../../shared/access/no-node-fetch.ts', import.meta.url)) },
    banner: {
      js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
    },
    logLevel: 'error',
  }),
);
const program = join(built, 'checker.mjs');

export type Seen = ClusterResult & { trace: string[]; stored: ClusterSnapshot };
export interface Job {
  spec: ClusterSpec;
  stored?: ClusterSnapshot;
}

let written = 0;

export function specFor(
  cluster: object,
  user: object,
  settings: Partial<Parameters<typeof clusterSpec>[0]> = {},
): ClusterSpec {
  const path = join(folder, `${++written}.kubeconfig`);
  const kubeconfig = {
    'current-context': 'c',
    clusters: [{ name: 'c', cluster }],
    users: [{ name: 'c', user }],
    contexts: [{ name: 'c', context: { cluster: 'c', user: 'c' } }],
  };
  writeFileSync(path, JSON.stringify(kubeconfig), { mode: 0o600 });
  return clusterSpec({ name: 'prod', source: { type: 'kubeconfig', path }, cover: [], ...settings });
}

/**
 * Runs checks in a process of their own, with a capped heap. The command line ends with `process.exit`, which
 * would hide what this shows after every check: no crash, no warning, no socket or timer left, and no mark.
 */
export function startChecker(env: NodeJS.ProcessEnv = {}) {
  const child = fork(program, {
    execArgv: [`--max-old-space-size=256`],
    env: { PATH: process.env.PATH, ...env },
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    serialization: 'advanced',
  });
  let stderr = '';
  child.stderr.on('data', (text) => {
    stderr += text;
  });
  const died = new Promise<never>((_, reject) =>
    child.once('close', (code, signal) => reject(new Error(`The checker ended (${code ?? signal}): ${stderr}`))),
  );
  died.catch(() => {});

  async function checkAll(...jobs: Job[]): Promise<Seen[]> {
    child.send(jobs);
    const answer = await Promise.race([died, new Promise((resolve) => child.once('message', resolve))]);
    const { checks, left, peakMiB } = JSON.parse(JSON.stringify(answer));
    expect({ stderr, left, marks: marksIn(JSON.stringify(checks)) }).toEqual({ stderr: '', left: [], marks: [] });
    // Buffers lie outside the heap and its cap.
    expect(peakMiB).toBeLessThan(512);
    return checks;
  }
  const check = async (spec: ClusterSpec, stored?: ClusterSnapshot) => (await checkAll({ spec, stored }))[0];
  return kept({ check, checkAll, close: () => child.kill('SIGKILL') });
}

export type Checker = ReturnType<typeof startChecker>;

export const causes = (spots: Seen['unknown']) => spots.map(({ subject, cause }) => `${subject}: ${cause}`);
