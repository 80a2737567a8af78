import type { ClusterView } from '../../shared/model/result.ts';
import { openStore } from '../../shared/store/open.ts';
import type { Store } from '../../shared/store/store.ts';
import { peakMegabytesOf } from '../measure.ts';
import { simulatedClock } from '../simulated-clock.ts';
import { startWorker } from '../worker.ts';
import { CLUSTER_NAME, type MeshedCluster } from './cluster.ts';

export interface Checked {
  cpu: number;
  /** The process's peak so far. */
  megabytes: number;
  received: number;
  requests: number;
  handshakes: number;
  wroteState: boolean;
}

export type Checker = Awaited<ReturnType<typeof startChecker>>;

export const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

/** A warm process that checks some areas of the cluster, with a database and a clock of its own. */
export async function startChecker(cluster: MeshedCluster, cover: string[]) {
  const clock = simulatedClock(cluster.folder);
  const files = cluster.configFor(cover);
  // The command line and the function both keep their heap small.
  const { pid, run, stop } = await startWorker('stored-check', { ...files, smallHeap: true }, clock.env);

  async function withStore<T>(use: (store: Store) => Promise<T>): Promise<T> {
    const store = await openStore({ file: files.state });
    return use(store).finally(() => store.close());
  }

  return {
    stop,
    withStore,
    config: files.config,
    /** Checks, this many intervals after the check before. */
    async check(intervals = 1): Promise<Checked> {
      for (let left = intervals; left > 0; left--) await clock.tick();
      const before = cluster.traffic.received;
      const { cpu, last } = await run(1);
      const counts = last as Pick<Checked, 'requests' | 'handshakes' | 'wroteState'>;
      return { ...counts, cpu, megabytes: peakMegabytesOf(pid), received: cluster.traffic.received - before };
    },
    async stored(): Promise<{ view: ClusterView; bytes: number }> {
      const stored = await withStore((store) => store.load(CLUSTER_NAME));
      if (!stored) throw new Error('The check stored nothing.');
      return { view: stored.state.view, bytes: bytesOf(stored) };
    },
  };
}
