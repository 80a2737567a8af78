import { bytesOfQuietCheck, CHECKS_IN_HOUR } from '../against-release.ts';
import { startBlackboxHandshakes } from '../blackbox.ts';
import { ensure, figure, interleaved, kilobytes, median, ratioFigure, seconds, sum } from '../measure.ts';
import { buildReleased, RELEASES } from '../released.ts';
import type { LargeCluster } from './cluster.ts';
import { startChecker } from './warm-checker.ts';

/** With the first check. */
const WARM_UP = 3;
/** blackbox_exporter and the release do the same work in each of an hour's 12 rounds, so this many are measured. */
const ROUNDS = 3;

/** Warm processes. Only rotawatch's side includes the control plane, and finding the sockets. */
export async function quietHour(cluster: LargeCluster): Promise<void> {
  const own = await startChecker(cluster);
  const released = await startChecker(cluster, buildReleased(2).library);
  const blackbox = await startBlackboxHandshakes(cluster.lab.folder, cluster.sockets);
  try {
    await own.check(WARM_UP);
    await released.check(WARM_UP);
    const [ownBefore, releasedBefore] = [own.cpu(), released.cpu()];
    const runs = await interleaved(ROUNDS, {
      own: () => own.check(CHECKS_IN_HOUR / ROUNDS),
      released: () => released.check(1),
      async blackbox() {
        const { cpu, last } = await blackbox.run(1);
        ensure(last === true, 'a probe of blackbox_exporter failed');
        return cpu;
      },
    });
    const hour = own.cpu() - ownBefore;
    const checks = runs.own.flat();
    const handshakes = sum(checks.map((check) => check.handshakes));
    ensure(handshakes >= cluster.sockets.length, `an hour's ${handshakes} handshakes cannot have reached every socket`);
    ratioFigure(
      `CPU of a quiet hour of the large cluster, against blackbox_exporter on its ${cluster.sockets.length} sockets`,
      [hour, CHECKS_IN_HOUR * median(runs.blackbox)],
      seconds,
      0.2,
    );
    const writers = checks.filter(({ wroteState }) => wroteState).length;
    figure('In that hour', `${handshakes} handshakes; ${writers} of ${CHECKS_IN_HOUR} checks wrote more than the head`);

    const about = `a warm quiet check of the large cluster, against ${RELEASES[2]}`;
    ratioFigure(`CPU of ${about}`, [hour / CHECKS_IN_HOUR, (released.cpu() - releasedBefore) / ROUNDS], seconds, 0.3);
    ratioFigure(`Bytes received in ${about}`, await bytesOfQuietCheck({ own, released }, ROUNDS), kilobytes, 0.15);
  } finally {
    for (const each of [own, released, blackbox]) each.stop();
  }
}
