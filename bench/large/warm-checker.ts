import type { Checker } from '../checker.ts';
import { cpuOf } from '../measure.ts';
import { simulatedClock } from '../simulated-clock.ts';
import { startWorker } from '../worker.ts';
import type { LargeCluster } from './cluster.ts';
import { ensureHealthy, type Health } from './healthy.ts';

export interface Checked {
  cpu: number;
  wall: number;
  handshakes: number;
  wroteState: boolean;
}

export interface WarmChecker extends Checker<Checked> {
  stop(): void;
}

/** One process that checks the cluster again and again, with this build's library or the given one. */
export async function startChecker(cluster: LargeCluster, library?: string): Promise<WarmChecker> {
  const clock = simulatedClock(cluster.lab.folder);
  const { config, useProxy } = cluster.newConfig();
  const { pid, run, stop } = await startWorker('stored-check', { config, library }, clock.env);
  async function check(times: number): Promise<Checked[]> {
    const checks: Checked[] = [];
    while (checks.length < times) {
      await clock.tick();
      const { last, ...usage } = await run(1);
      const outcome = last as Health & Pick<Checked, 'handshakes' | 'wroteState'>;
      ensureHealthy(outcome, 'in a warm check');
      checks.push({ ...usage, handshakes: outcome.handshakes, wroteState: outcome.wroteState });
    }
    return checks;
  }
  // The process's CPU includes the garbage that is collected between checks.
  return { check, cpu: () => cpuOf(pid), useProxy, stop };
}
