import { retireCluster } from '../check.ts';
import type { RetireReason } from '../judge/retire.ts';
import { messageOf, StoreError } from '../model/errors.ts';
import type { FleetEntry } from '../model/head.ts';
import type { FindingResult } from '../model/result.ts';
import type { Instant } from '../model/time.ts';
import type { CheckStore } from '../store/store.ts';
import type { Fleet, FleetConfig } from './list.ts';
import type { OwnedEntry } from './owner.ts';

/** The clusters in the table that are known to have left. What a failed listing may have held has not. */
export function departed(known: readonly FleetEntry[], fleet: Fleet, config: FleetConfig): FleetEntry[] {
  const listed = new Set(fleet.clusters.map(({ key }) => key));
  const answered = new Set(['config', ...config.discover.map(({ id }) => id)]);
  for (const { id } of fleet.failed) answered.delete(id);
  // An origin that is no longer configured may be the earlier form of a discovery that now fails.
  const isCertain = (origin: string): boolean => fleet.failed.length === 0 || answered.has(origin);
  return known.filter(({ key, origin, retiredAt }) => !retiredAt && !listed.has(key) && isCertain(origin));
}

/** The record keeps its owner, who has its history and its last notices. */
export function retireEntry(
  { key, owner }: OwnedEntry,
  store: CheckStore,
  now: Instant,
  reason?: RetireReason,
): ReturnType<typeof retireCluster> {
  const keepingOwner: CheckStore = {
    ...store,
    commit(commit) {
      const entry: OwnedEntry | undefined = commit.entry && { ...commit.entry, owner };
      return store.commit({ ...commit, entry });
    },
  };
  return retireCluster(key, keepingOwner, now, reason);
}

export interface Retired {
  retired: string[];
  failed: { cluster: string; cause: string }[];
}

/** One that loses a race with a check, or that the signal cuts off, is left for the next run. */
export async function retireAll(
  entries: readonly FleetEntry[],
  store: CheckStore,
  now: Instant,
  signal?: AbortSignal,
): Promise<Retired> {
  const outcome: Retired = { retired: [], failed: [] };
  for (const entry of entries) {
    const { name } = entry;
    if (signal?.aborted) break;
    try {
      if ((await retireEntry(entry, store, now)) === 'committed') outcome.retired.push(name);
    } catch (error) {
      outcome.failed.push({ cluster: name, cause: messageOf(error) });
    }
  }
  return outcome;
}

const FORGET_ATTEMPTS = 5;

/** Closes a cluster's findings, which it returns, and drops all but its history. Its next check starts anew. */
export async function forgetCluster(entry: OwnedEntry, store: CheckStore): Promise<FindingResult[]> {
  for (let attempt = 0; attempt < FORGET_ATTEMPTS; attempt++) {
    const findings = (await store.load(entry.key))?.state.view.findings ?? [];
    const outcome = await retireEntry(entry, store, Date.now(), 'forgotten');
    if (outcome === 'committed') return findings;
  }
  throw new StoreError('A check of the cluster came first each time, so nothing was forgotten. Try again.');
}
