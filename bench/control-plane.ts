import { apiserverCpu } from './apiserver-cpu.ts';
import { againstBareNode, againstBlackbox } from './cpu.ts';
import { fleet, sameVerdicts, statusAndReport } from './fleet.ts';
import { bytesOfQuietHour, traffic, wholeProcess } from './one-cluster.ts';
import { group } from './parts.ts';
import { pipeline } from './pipeline.ts';
import { recordingOf } from './recording.ts';
import { type Simulated, startSimulator } from './simulator.ts';
import { type Stand, startStand } from './stand.ts';

const CLUSTERS = Number(process.env.BENCH_CLUSTERS ?? 1000);
/** moto copies the whole table for each transaction, and with many more it misses the product's deadline for a write. */
const MOST_ON_MOTO = 100;
const SIMULATED_DELAY = 20;

async function withFleet(
  stand: Stand,
  { count = CLUSTERS, delay = SIMULATED_DELAY },
  use: (clusters: Simulated[]) => Promise<void>,
): Promise<void> {
  const { clusters, close } = await startSimulator(recordingOf(stand), count, stand.token, delay);
  await use(clusters).finally(close);
}

async function aws(stand: Stand): Promise<void> {
  const average = await traffic(stand);
  const apiservers = stand.lab.apiservers.map(({ name }) => name);
  await withFleet(stand, { count: Math.min(CLUSTERS, MOST_ON_MOTO) }, (clusters) =>
    pipeline(stand.lab.folder, clusters, apiservers, average),
  );
}

/** A real control plane, and fleets that are simulated from it. */
export const controlPlane = group({
  name: 'control-plane',
  start: startStand,
  stop: ({ lab }) => lab.stop(),
  parts: {
    apiservers: apiserverCpu,
    bytes: bytesOfQuietHour,
    cpu: (stand) => againstBlackbox(stand, 'token'),
    'cpu-certificate': (stand) => againstBlackbox(stand, 'certificate'),
    status: (stand) => withFleet(stand, { delay: 0 }, (clusters) => statusAndReport(stand.lab.folder, clusters)),
    'bare-node': againstBareNode,
    process: wholeProcess,
    traffic: async (stand) => void (await traffic(stand)),
    fleet: (stand) => withFleet(stand, {}, (clusters) => fleet(stand.lab.folder, clusters)),
    aws,
    // It rotates a certificate of the lab, so it is the last.
    simulator: (stand) => withFleet(stand, { count: 1 }, ([cluster]) => sameVerdicts(stand, cluster as Simulated)),
  },
  onlyByName: ['cpu-certificate', 'bare-node', 'process', 'traffic', 'fleet', 'aws'],
});
