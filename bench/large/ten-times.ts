import { statSync } from 'node:fs';
import type { ClusterResult } from '../../shared/model/result.ts';
import { processChecker } from '../checker.ts';
import {
  CLI,
  ensure,
  figure,
  interleaved,
  measured,
  median,
  ratioFigure,
  seconds,
  sum,
  type Usage,
} from '../measure.ts';
import type { LargeCluster } from './cluster.ts';
import { ensureHealthy } from './healthy.ts';

const ROUNDS = 3;
const MOST_MEGABYTES = 400;

interface Round {
  first: Usage;
  quiet: Usage;
  storedBytes: number;
  config: string;
}

/** A check that missed an area would be quick for the wrong reason. */
async function ensureAllSeen({ config }: Round, { sockets }: LargeCluster): Promise<void> {
  const { stdout } = await measured([CLI, 'status', '--config', config, '--format', 'json']);
  const result: ClusterResult = JSON.parse(stdout).clusters[0];
  ensureHealthy(result, 'in a quiet check');
  const seen = result.certificates.flatMap(({ area, served }) => (area === 'control-plane' ? [] : served)).length;
  ensure(seen === sockets.length, `the checks saw ${seen} of ${sockets.length} sockets`);
}

/** A first check, and a quiet one an interval later. */
async function roundOn(cluster: LargeCluster): Promise<Round> {
  const files = cluster.newConfig();
  const [first, quiet] = (await processChecker(CLI, files).check(2)) as [Usage, Usage];
  const sizes = [files.state, `${files.state}-wal`].map((file) => statSync(file, { throwIfNoEntry: false })?.size ?? 0);
  return { first, quiet, storedBytes: sum(sizes), config: files.config };
}

const FOR_EACH_OBJECT: [name: string, unit: string, of: (round: Round) => number][] = [
  ['Time of a first check', 'ms', ({ first }) => first.wall],
  ['Time of a quiet check', 'ms', ({ quiet }) => quiet.wall],
  ['Peak memory', 'kB', ({ first, quiet }) => 1024 * Math.max(first.megabytes, quiet.megabytes)],
  ['Size of the database', 'kB', ({ storedBytes }) => storedBytes / 1000],
];

/** The command line on the large cluster, and on a tenth of it. Every kind of object grows as the certificates do. */
export async function tenTimes(large: LargeCluster, tenth: LargeCluster): Promise<void> {
  const rounds = await interleaved(ROUNDS, { large: () => roundOn(large), tenth: () => roundOn(tenth) });
  await ensureAllSeen(rounds.large[0] as Round, large);
  await ensureAllSeen(rounds.tenth[0] as Round, tenth);
  for (const which of ['first', 'quiet'] as const) {
    const runs = rounds.large.map((round) => round[which]);
    const [wall, cpu] = [median(runs.map((run) => run.wall)), median(runs.map((run) => run.cpu))];
    const megabytes = Math.max(...runs.map((run) => run.megabytes));
    figure(
      `A ${which} check of the large cluster, as a whole process`,
      `${seconds(wall)}, ${seconds(cpu)} of CPU, ${megabytes.toFixed(0)} MB`,
      { text: `under ${MOST_MEGABYTES} MB`, met: megabytes < MOST_MEGABYTES },
    );
  }
  for (const [name, unit, of] of FOR_EACH_OBJECT) {
    ratioFigure(
      `${name} for each certificate at ${large.certificates} certificates, against ${tenth.certificates}`,
      [median(rounds.large.map(of)) / large.certificates, median(rounds.tenth.map(of)) / tenth.certificates],
      (value) => `${value.toFixed(2)} ${unit}`,
      1.2,
    );
  }
}
