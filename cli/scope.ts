import pLimit from 'p-limit';
import type { Ownership } from '../shared/model/area.ts';
import { StoreError } from '../shared/model/errors.ts';
import { groupBy } from '../shared/model/group.ts';
import { type CurrentStatus, titleOf } from '../shared/report/current-status.ts';
import { type Listed, type NamedStore, READERS, readCurrentStatus } from '../shared/report/fleet.ts';
import { checkScope, presenceOf, type ScopeCandidate } from '../shared/report/scope/match.ts';
import type { Scope } from '../shared/report/scope/scope.ts';
import { narrowStore } from '../shared/report/scope/store.ts';
import { narrowView } from '../shared/report/scope/view.ts';
import { type ScopeFlags, type SelectionFlags, scopeOf } from './flags.ts';
import { say } from './output.ts';
import { type ChosenStores, selectStored } from './stores.ts';

type Candidate = ScopeCandidate & Pick<CurrentStatus, 'old'>;

function candidateOf(cluster: CurrentStatus, earlier: readonly Ownership[] = []): Candidate {
  const { certificates, internalCertificates = [], findings, unknown, notCovered } = cluster;
  const gaps = [...unknown, ...notCovered].filter(({ area }) => area);
  return {
    ...cluster,
    title: titleOf(cluster),
    owners: [...certificates, ...internalCertificates, ...findings, ...gaps, ...earlier],
    mayHide: (scope) => narrowView(cluster, scope).unknown.length > 0,
  };
}

/** Whether each cluster is shown. A cluster whose result is old may have the scope by now, so it stays, as unknown. */
function shownOf(candidates: readonly Candidate[], scope: Scope): boolean[] {
  if (candidates.length > 0) for (const note of checkScope(candidates, scope)) say(note);
  return candidates.map((candidate) => {
    const presence = presenceOf(candidate, scope);
    return presence === 'absent' ? candidate.old === true : presence !== 'outside';
  });
}

/** Results narrowed by `--namespace` and `--area`, without the clusters that have nothing there. */
export function narrowResults<Result extends CurrentStatus>(results: Result[], flags: ScopeFlags): Result[] {
  const scope = scopeOf(flags);
  if (!scope) return results;
  const shown = shownOf(
    results.map((result) => candidateOf(result)),
    scope,
  );
  return results.filter((_, index) => shown[index]).map((result) => narrowView(result, scope));
}

export interface ScopedSelection {
  retired?: boolean;
  /** Where a name is looked for. With `history` alone, it is a mistake even if a cluster cannot be seen now. */
  matchIn?: 'result' | 'result-and-history' | 'history';
}

/** Like `selectStored`, and each cluster's store is narrowed by `--namespace` and `--area`. */
export async function selectScoped(
  stores: ChosenStores,
  flags: SelectionFlags & ScopeFlags,
  { retired, matchIn = 'result' }: ScopedSelection = {},
): Promise<Listed[]> {
  const listed = await selectStored(stores, flags, { retired });
  const scope = scopeOf(flags);
  if (!scope) return listed;
  const sources = new Map(
    listed.map(({ source }) => [source, { name: source.name, store: narrowStore(source.store, scope) }]),
  );
  const clusters = await pLimit(READERS).map(listed, async (cluster) => {
    const source = sources.get(cluster.source);
    const { currentStatus } = await readCurrentStatus(cluster, Date.now());
    const reading = matchIn === 'result' ? undefined : source?.store.outline(cluster.entry.key);
    // The command meets the same error when it reads the history, and reports it.
    const outline = await reading?.catch((error) => (error instanceof StoreError ? undefined : Promise.reject(error)));
    const candidate = candidateOf(currentStatus, outline?.components);
    if (reading && !outline) candidate.mayHide = () => true;
    else if (matchIn === 'history') candidate.mayHide = () => false;
    return { candidate, narrowed: { ...cluster, source: source ?? cluster.source } };
  });
  const shown = shownOf(
    clusters.map(({ candidate }) => candidate),
    scope,
  );
  return clusters.filter((_, index) => shown[index]).map(({ narrowed }) => narrowed);
}

/** The same as stores, which list only the selected clusters. */
export async function scopedStores(stores: ChosenStores, flags: SelectionFlags & ScopeFlags): Promise<NamedStore[]> {
  const listed = await selectScoped(stores, flags, { matchIn: 'result-and-history' });
  return [...groupBy(listed, ({ source }) => source)].map(([{ name, store }, own]) => ({
    name,
    store: { ...store, fleet: async () => own.map(({ entry }) => entry) },
  }));
}
