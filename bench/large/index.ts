import { largeCost } from '../cost.ts';
import { ensure, figure } from '../measure.ts';
import { type LargeCluster, startLargeCluster } from './cluster.ts';
import { meterFunctions } from './functions.ts';
import { quietHour } from './quiet-hour.ts';
import { LARGE, scaled } from './sizes.ts';
import { stuckRotations } from './stuck.ts';
import { quietTraffic } from './traffic.ts';
import { wholeProcess } from './whole-process.ts';

/** For a quicker run. The targets are for the full size. */
const SCALE = Number(process.env.BENCH_SCALE ?? 1);

async function build(): Promise<LargeCluster> {
  ensure(SCALE >= 0.1, 'BENCH_SCALE must be a number of at least 0.1');
  const began = performance.now();
  const cluster = await startLargeCluster(scaled(LARGE, SCALE));
  const seconds = (performance.now() - began) / 1000;
  figure(
    `The large cluster${SCALE === 1 ? '' : `, at a scale of ${SCALE}`}`,
    `${cluster.certificates} certificates on ${cluster.sockets.length} sockets, built in ${seconds.toFixed(0)} s`,
  );
  return cluster;
}

export async function large(): Promise<void> {
  const cluster = await build();
  try {
    const tenth = await startLargeCluster(scaled(LARGE, SCALE / 10));
    await wholeProcess(cluster, tenth).finally(tenth.stop);
    await quietHour(cluster);
    largeCost(await meterFunctions(cluster), await quietTraffic(cluster));
    await stuckRotations(cluster);
  } finally {
    await cluster.stop();
  }
}

/** Keeps the cluster up, for profiling. */
export async function holdLarge(): Promise<void> {
  const cluster = await build();
  console.log(`It stays up until process ${process.pid} gets SIGINT or SIGTERM. Its configuration is:`);
  console.log(cluster.newConfig().config);
  await new Promise((resolve) => process.on('SIGINT', resolve).on('SIGTERM', resolve));
  await cluster.stop();
}
