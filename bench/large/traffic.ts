import { startDelay } from '../delay.ts';
import { ensure, figure, kilobytes, sum } from '../measure.ts';
import { ROUND_TRIP, type Traffic } from '../one-cluster.ts';
import type { LargeCluster } from './cluster.ts';
import { startChecker } from './warm-checker.ts';

/** One of them reads the apiserver's whole metrics. */
const CHECKS = 5;

/** The average of quiet checks from a distance. Its `wall` is the time that a check is not on a CPU. */
export async function quietTraffic(
  cluster: LargeCluster,
  { name = 'the large cluster', roundTrip = ROUND_TRIP } = {},
): Promise<Traffic> {
  const delay = await startDelay(roundTrip);
  const checker = await startChecker(cluster);
  try {
    // The first check is not measured, and so need not wait for the proxy.
    await checker.check(1);
    checker.useProxy(delay.url);
    const checks = await checker.check(CHECKS);
    const { connections, sent, received } = delay.counts;
    ensure(connections >= sum(checks.map(({ handshakes }) => handshakes)), 'some connections bypassed the proxy');

    const average = (of: number[]): number => sum(of) / CHECKS;
    const traffic = {
      wall: average(checks.map(({ wall, cpu }) => Math.max(0, wall - cpu))),
      connections: connections / CHECKS,
      sent: sent / CHECKS,
      received: received / CHECKS,
    };
    const seconds = average(checks.map(({ wall }) => wall)) / 1000;
    figure(
      `A quiet check of ${name}, at a round trip of ${roundTrip} ms`,
      `${seconds.toFixed(1)} s, ${traffic.connections.toFixed(0)} connections; ${kilobytes(traffic.sent)} sent, ${kilobytes(traffic.received)} received`,
    );
    return traffic;
  } finally {
    checker.stop();
    delay.close();
  }
}
