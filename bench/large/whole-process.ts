import type { ClusterView } from '../../shared/model/result.ts';
import { openStore } from '../../shared/store/open.ts';
import { atMost, CLI, ensure, figure, interleaved, measured, median, type Usage } from '../measure.ts';
import { simulatedClock } from '../simulated-clock.ts';
import { CLUSTER_NAME, type LargeCluster } from './cluster.ts';
import { ensureHealthy } from './healthy.ts';

const ROUNDS = 3;
const MOST_MEGABYTES = 300;

interface Round {
  first: Usage;
  quiet: Usage;
  storedBytes: number;
}

/** A check that missed an area would be quick for the wrong reason. */
function ensureAllSeen({ certificates }: ClusterView, { sockets }: LargeCluster): void {
  const seen = certificates.flatMap(({ area, served }) => (area && area !== 'control-plane' ? served : [])).length;
  ensure(seen === sockets.length, `a first check saw ${seen} of ${sockets.length} sockets`);
}

/** A first check, and a quiet one an interval later. */
async function roundOn(cluster: LargeCluster): Promise<Round> {
  const { config, state } = cluster.newConfig();
  const clock = simulatedClock(cluster.lab.folder);
  async function check(which: 'first' | 'quiet') {
    await clock.tick();
    const usage = await measured([CLI, 'check', '--config', config], clock.env);
    const store = await openStore({ file: state }, { readOnly: true });
    const stored = await store.load(CLUSTER_NAME).finally(() => store.close());
    if (!stored) throw new Error(`The ${which} check stored nothing: ${usage.stderr}`);
    ensureHealthy(stored.state.view, `in a ${which} check`);
    if (which === 'first') ensureAllSeen(stored.state.view, cluster);
    return { usage, storedBytes: Buffer.byteLength(JSON.stringify(stored)) };
  }
  const [first, quiet] = [await check('first'), await check('quiet')];
  return { first: first.usage, quiet: quiet.usage, storedBytes: quiet.storedBytes };
}

const FOR_EACH_CERTIFICATE: [name: string, unit: string, of: (round: Round) => number][] = [
  ['Time of a first check', 'ms', ({ first }) => first.wall],
  ['Time of a quiet check', 'ms', ({ quiet }) => quiet.wall],
  ['Peak memory', 'kB', ({ first, quiet }) => 1024 * Math.max(first.megabytes, quiet.megabytes)],
  ['Stored JSON', 'kB', ({ storedBytes }) => storedBytes / 1000],
];

/** The command line on the large cluster, and on a tenth of it. */
export async function wholeProcess(large: LargeCluster, tenth: LargeCluster): Promise<void> {
  const rounds = await interleaved(ROUNDS, { large: () => roundOn(large), tenth: () => roundOn(tenth) });
  for (const [which, limit] of [
    ['first', 30],
    ['quiet', 5],
  ] as const) {
    const runs = rounds.large.map((round) => round[which]);
    const seconds = median(runs.map(({ wall }) => wall)) / 1000;
    const cpu = median(runs.map((run) => run.cpu)) / 1000;
    const megabytes = Math.max(...runs.map((run) => run.megabytes));
    figure(
      `A ${which} check of the large cluster, as a whole process`,
      `${seconds.toFixed(1)} s, ${cpu.toFixed(1)} s of CPU, ${megabytes.toFixed(0)} MB`,
      {
        text: `at most ${limit} s, and under ${MOST_MEGABYTES} MB`,
        met: seconds <= limit && megabytes < MOST_MEGABYTES,
      },
    );
  }
  for (const [name, unit, of] of FOR_EACH_CERTIFICATE) {
    const big = median(rounds.large.map(of)) / large.certificates;
    const small = median(rounds.tenth.map(of)) / tenth.certificates;
    figure(
      `${name} for each certificate at ${large.certificates} certificates, against ${tenth.certificates}`,
      `${(big / small).toFixed(2)}x: ${big.toFixed(2)} ${unit} against ${small.toFixed(2)} ${unit}`,
      atMost(big / small, 1.2, 'x'),
    );
  }
}
