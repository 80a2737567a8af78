import { startBlackboxHandshakes } from '../blackbox.ts';
import { atMost, cpuOf, ensure, figure, interleaved, median, sum } from '../measure.ts';
import type { LargeCluster } from './cluster.ts';
import { startChecker } from './warm-checker.ts';

const CHECKS_IN_HOUR = 12;
const WARM_UP = 4;
/** blackbox_exporter does the same work in each of an hour's 12 rounds, so this many are measured and scaled. */
const ROUNDS = 3;

/** Only rotawatch's side includes the control plane, and finding the sockets. */
export async function quietHour(cluster: LargeCluster): Promise<void> {
  const checker = await startChecker(cluster);
  const blackbox = await startBlackboxHandshakes(cluster.lab.folder, cluster.sockets);
  try {
    await checker.check(WARM_UP);
    const checks: Awaited<ReturnType<typeof checker.check>> = [];
    // Over the whole hour, so that it has the garbage that is collected between checks.
    const before = cpuOf(checker.pid);
    const { probes } = await interleaved(ROUNDS, {
      checks: async () => checks.push(...(await checker.check(CHECKS_IN_HOUR / ROUNDS))),
      async probes() {
        const { cpu, last } = await blackbox.run(1);
        ensure(last === true, 'a probe of blackbox_exporter failed');
        return cpu;
      },
    });
    const [own, other] = [(cpuOf(checker.pid) - before) / 1000, (CHECKS_IN_HOUR * median(probes)) / 1000];
    const handshakes = sum(checks.map((check) => check.handshakes));
    ensure(handshakes >= cluster.sockets.length, `an hour's ${handshakes} handshakes cannot have reached every socket`);
    figure(
      `CPU of a quiet hour of the large cluster, against blackbox_exporter on its ${cluster.sockets.length} sockets`,
      `${(own / other).toFixed(2)}x: ${own.toFixed(1)} s against ${other.toFixed(1)} s`,
      atMost(own / other, 0.5, 'x'),
    );
    const writers = checks.filter(({ wroteState }) => wroteState).length;
    figure('In that hour', `${handshakes} handshakes; ${writers} of ${CHECKS_IN_HOUR} checks wrote more than the head`);
  } finally {
    checker.stop();
    blackbox.stop();
  }
}
