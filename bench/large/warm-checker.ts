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

export interface WarmChecker {
  pid: number;
  /** Each is one interval after the one before. */
  check(times: number): Promise<Checked[]>;
  stop(): void;
}

/** A process that checks the cluster again and again, with a database of its own. */
export async function startChecker(cluster: LargeCluster, kubeconfig?: string): Promise<WarmChecker> {
  const clock = simulatedClock(cluster.lab.folder);
  const { pid, run, stop } = await startWorker('stored-check', cluster.newConfig(kubeconfig), clock.env);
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
  return { pid, check, stop };
}
