import { StoreError } from '../model/errors.ts';
import type { FindingResult } from '../model/result.ts';
import type { Instant } from '../model/time.ts';
import type { CheckStore } from '../store/store.ts';
import type { OwnedEntry } from './owner.ts';
import { retireEntry } from './retire.ts';

const ATTEMPTS = 5;

/** Closes a cluster's findings, which it returns, and drops all but its history. Its next check starts anew. */
export async function forgetCluster(
  entry: OwnedEntry,
  store: CheckStore,
  now: () => Instant,
): Promise<FindingResult[]> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const findings = (await store.load(entry.key))?.state.view.findings ?? [];
    const outcome = await retireEntry(entry, store, now(), 'forgotten');
    if (outcome === 'committed') return findings;
  }
  throw new StoreError('A check of the cluster came first each time, so nothing was forgotten. Try again.');
}
