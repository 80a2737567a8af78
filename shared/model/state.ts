import type { ClusterIdentity } from './cluster.ts';
import type { Memory } from './memory.ts';
import type { ObserverMemory } from './observer-memory.ts';
import type { Outlook } from './outlook.ts';
import type { ClusterView } from './result.ts';

/** All that is remembered of a cluster between checks. Plain JSON. A store gives back every field, also one that it does not know. */
export interface ClusterState {
  identity: ClusterIdentity;
  view: ClusterView;
  /** Absent once the cluster has left the fleet. */
  memory?: Memory;
  observer?: ObserverMemory;
  /** Absent once the cluster has left the fleet, and until the first check by a release that makes forecasts. */
  outlook?: Outlook;
}
