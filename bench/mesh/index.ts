import { type Lab, startLab } from '../../test/lab/index.ts';
import { ensure, figure } from '../measure.ts';
import { type Checker, startChecker } from './checker.ts';
import { type MeshedCluster, SIZE, startMeshedCluster } from './cluster.ts';
import { istio, linkerd, type StartControlPlane } from './control-planes.ts';
import { anchorInNoPod, pollOfCa } from './new-root.ts';
import { CHECKS_IN_HOUR, kB, quietHour } from './quiet-hour.ts';

type PlantFault = (cluster: MeshedCluster, checker: Checker) => Promise<void>;

export async function mesh(): Promise<void> {
  const lab = await startLab({ apiservers: 1, schedulers: 0 });
  try {
    await measure(lab, linkerd, (_, checker) => anchorInNoPod(checker));
    await measure(lab, istio, expiredLeaves);
  } finally {
    await lab.stop();
  }
}

async function measure(lab: Lab, start: StartControlPlane, plantFault: PlantFault): Promise<void> {
  const cluster = await startMeshedCluster(lab, start);
  const { name, addRoot } = cluster.controlPlane;
  const checker = await startChecker(cluster, ['workloads', 'mesh']);
  try {
    const { pods, workloads, namespaces } = SIZE;
    figure(name, `${pods} pods of ${kB(cluster.podBytes)}, in ${workloads} workloads and ${namespaces} namespaces`);
    await quietHour(name, checker);
    await pollOfCa(cluster, checker, await addRoot());
    await plantFault(cluster, checker);
  } finally {
    checker.stop();
    await cluster.stop();
  }
}

/** Shows that the sample is judged. */
const expiredLeaves: PlantFault = async (cluster, checker) => {
  cluster.expireLeaves();
  await checker.check(CHECKS_IN_HOUR);
  const { findings } = (await checker.stored()).view;
  const fired = findings.filter(({ rule, state }) => rule === 'certificate-expired' && state === 'firing');
  ensure(fired.length > 0, `expired leaves fired nothing: ${JSON.stringify(findings.slice(0, 3))}`);
  figure(`${cluster.controlPlane.name}: every leaf has expired`, `${fired.length} findings within an hour`);
};
