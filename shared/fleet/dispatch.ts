import { enqueue } from '../aws/queue.ts';
import type { ConfiguredCluster } from '../model/config.ts';
import { groupBy } from '../model/group.ts';
import type { Head } from '../model/head.ts';
import type { PodStore, Store } from '../store/store.ts';
import { inBatches } from './batches.ts';
import { type Fleet, type FleetConfig, listFleet } from './list.ts';
import { watchPods } from './pods.ts';
import { departed, retireAll } from './retire.ts';

export interface DispatchOptions {
  store: Store & PodStore;
  /** The URL of the queue for each network, and under the empty name that for clusters in none. */
  queues: Record<string, string>;
  /** Ends discovery, so that one which hangs leaves time to send the other clusters. */
  listingSignal?: AbortSignal;
  signal?: AbortSignal;
}

export interface Dispatched {
  sent: number;
  /** The last results of the clusters that their own pods check. */
  podHeads: Head[];
  retired: string[];
  failedDiscoveries: Fleet['failed'];
  /** Clusters that could not be sent, watched or retired. */
  faults: { cluster: string; cause: string }[];
  /** A sentence for each entry of the table that was left out. Its cluster is still checked, and is never retired. */
  corruptItems: string[];
}

/** Queues the clusters that a function checks, watches the others' pods, and retires those that left. */
export async function dispatchFleet(config: FleetConfig, options: DispatchOptions): Promise<Dispatched> {
  const { store, queues, listingSignal, signal } = options;
  const corruptItems: string[] = [];
  const known = await store.fleet(({ message }) => corruptItems.push(message));
  const fleet = await listFleet(config, { known, signal: listingSignal });

  const byFunctions = fleet.clusters.filter(({ inCluster }) => !inCluster);
  const networks = groupBy(byFunctions, ({ network = '' }) => network);
  const entries = new Map(known.map((entry) => [entry.key, entry]));
  const unsent = await Promise.all(
    [...networks].map(([name, clusters]) => {
      const batches = inBatches(clusters.map(withoutPlacement), entries);
      const queue = queues[name];
      return queue
        ? enqueue(queue, batches, signal)
        : batches.map((value) => ({ value, cause: 'Its network has no queue.' }));
    }),
  );
  const faults = unsent.flat().flatMap(({ value, cause }) => value.map(({ name }) => ({ cluster: name, cause })));
  const byPods = fleet.clusters.filter(({ inCluster }) => inCluster);
  const pods = await watchPods(byPods, { store, known, signal });

  const { retired, failed } = await retireAll(departed(known, fleet, config), store, Date.now(), signal);
  return {
    sent: byFunctions.length - faults.length,
    podHeads: pods.heads,
    retired,
    failedDiscoveries: fleet.failed,
    faults: [...faults, ...pods.faults, ...failed],
    corruptItems,
  };
}

function withoutPlacement({ stack: _stack, network: _network, ...spec }: ConfiguredCluster) {
  return spec;
}
