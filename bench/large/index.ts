import { largeCost } from '../cost.ts';
import { ensure, figure } from '../measure.ts';
import { group } from '../parts.ts';
import { type LargeCluster, startLargeCluster } from './cluster.ts';
import { meterFunctions } from './functions.ts';
import { quietHour } from './quiet-hour.ts';
import { LARGE, MEDIUM, type Sizes, scaled } from './sizes.ts';
import { stuckRotations } from './stuck.ts';
import { tenTimes } from './ten-times.ts';
import { quietTraffic } from './traffic.ts';
import { wholeProcess } from './whole-process.ts';

/** For a quicker run. The targets are for the full size. */
const SCALE = Number(process.env.BENCH_SCALE ?? 1);

async function build(name: string, sizes: Sizes): Promise<LargeCluster> {
  const cluster = await startLargeCluster(sizes);
  const { certificates, sockets } = cluster;
  figure(
    name,
    `${sizes.pods} pods, ${sizes.definitions} CRDs, and ${certificates} certificates on ${sockets.length} sockets`,
  );
  return cluster;
}

function buildLarge(): Promise<LargeCluster> {
  ensure(SCALE >= 0.1, 'BENCH_SCALE must be a number of at least 0.1');
  return build(`The large cluster${SCALE === 1 ? '' : `, at a scale of ${SCALE}`}`, scaled(LARGE, SCALE));
}

export const large = group({
  name: 'large',
  start: buildLarge,
  stop: (cluster) => cluster.stop(),
  parts: {
    async 'ten-times'(cluster) {
      const tenth = await startLargeCluster(scaled(LARGE, SCALE / 10));
      await tenTimes(cluster, tenth).finally(tenth.stop);
    },
    'quiet-hour': quietHour,
    'large-process': (cluster) =>
      wholeProcess(cluster, { of: 'the large cluster', rounds: 3, limits: { cpu: 0.3, bytes: 0.15 } }),
    'large-cost': async (cluster) => largeCost(await meterFunctions(cluster), await quietTraffic(cluster)),
    // It leaves the cluster with its faults, so it is the last.
    stuck: stuckRotations,
  },
  onlyByName: ['large-process', 'large-cost'],
});

export const medium = group({
  name: 'medium',
  start: () => build('The medium cluster', MEDIUM),
  stop: (cluster) => cluster.stop(),
  parts: {
    medium: (cluster) =>
      wholeProcess(cluster, { of: 'the medium cluster', rounds: 6, limits: { cpu: 0.6, bytes: 0.3 } }),
  },
});

/** Keeps the large cluster up, for profiling. */
export async function holdLarge(): Promise<void> {
  const cluster = await buildLarge();
  console.log(`It stays up until process ${process.pid} gets SIGINT or SIGTERM. Its configuration is:`);
  console.log(cluster.newConfig().config);
  await new Promise((resolve) => process.on('SIGINT', resolve).on('SIGTERM', resolve));
  await cluster.stop();
}
