/** `npm run bench -- [part...]` prints each figure of docs/performance.md. It needs Linux, for /proc. */
import '../test/environment.ts';
import { cpus, totalmem } from 'node:os';
import { scratchFolder } from '../test/lab/process.ts';
import { cost } from './cost.ts';
import { apiserverCpu, warmCpu } from './cpu.ts';
import { fleet, sameVerdicts } from './fleet.ts';
import { history } from './history.ts';
import { holdLarge, large } from './large/index.ts';
import { mesh } from './mesh/index.ts';
import { traffic, wholeProcess } from './one-cluster.ts';
import { pipeline } from './pipeline.ts';
import { record } from './recording.ts';
import { type Simulated, startSimulator } from './simulator.ts';
import { startStand } from './stand.ts';
import { startup } from './startup.ts';

const PARTS = ['startup', 'history', 'large', 'mesh', 'process', 'cpu', 'apiservers', 'traffic', 'fleet', 'aws'];
const CLUSTERS = Number(process.env.BENCH_CLUSTERS ?? 1000);
/** moto copies the whole table for each transaction, and with many more it misses the product's deadline for a write. */
const MOST_ON_MOTO = 200;
const SIMULATED_DELAY = 20;

const asked = process.argv.slice(2);
const wants = (...parts: string[]): boolean => asked.length === 0 || parts.some((part) => asked.includes(part));
if (asked.some((part) => !PARTS.includes(part))) {
  console.error(`The parts are: ${PARTS.join(', ')}.`);
  process.exit(2);
}

console.log(`${cpus().length} x ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB\n`);
const { path: folder } = scratchFolder();
if (wants('startup')) await startup();
if (wants('history')) await history(folder);
if (wants('large')) await (process.env.BENCH_HOLD ? holdLarge() : large());
if (wants('mesh')) await mesh();

if (wants('process', 'cpu', 'apiservers', 'traffic', 'fleet', 'aws')) {
  const stand = await startStand();
  if (wants('cpu')) await warmCpu(stand);
  if (wants('apiservers')) await apiserverCpu(stand);
  if (wants('process')) await wholeProcess(stand);
  const average = wants('traffic', 'aws') ? await traffic(stand) : undefined;
  const simulator = wants('fleet', 'aws')
    ? await startSimulator(await record(stand), CLUSTERS, stand.token, SIMULATED_DELAY)
    : undefined;
  if (simulator) await sameVerdicts(stand, simulator.clusters[0] as Simulated);
  await stand.lab.stop();

  if (simulator && wants('fleet')) await fleet(folder, simulator.clusters);
  if (simulator && average && wants('aws'))
    cost(
      await pipeline(
        folder,
        simulator.clusters.slice(0, MOST_ON_MOTO),
        stand.lab.apiservers.map(({ name }) => name),
      ),
      average,
    );
  simulator?.close();
}
process.exit();
