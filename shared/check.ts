import type { OpenAccess } from './access/access.ts';
import type { AreaDefinition } from './areas/area.ts';
import { needsClientExpiry } from './areas/control-plane/facts.ts';
import { ALL_AREAS, discoverersFor } from './areas/index.ts';
import type { Unreachable } from './discover/open.ts';
import { dependenciesOf, probesToRefresh } from './judge/dependencies.ts';
import { judge, type Verdict } from './judge/judge.ts';
import { type RetireReason, retire } from './judge/retire.ts';
import { countProofs } from './model/certificate-counts.ts';
import type { ClusterSpec } from './model/cluster.ts';
import type { Notice } from './model/finding.ts';
import type { ClusterResult } from './model/result.ts';
import { isSameJson, storedOrCopy } from './model/stored-json.ts';
import { formatInstant, type Instant } from './model/time.ts';
import type { Work } from './model/work.ts';
import { type Observed, observe } from './probe/observe.ts';
import { confirmationPlan, earlierAnswersTest, type ProbePlan } from './probe/plan.ts';
import { withLastSeen } from './report/last-seen.ts';
import type { CheckStore, ClusterSnapshot, Commit } from './store/store.ts';

export interface CheckOptions {
  store: CheckStore;
  openAccess: OpenAccess;
  clock?: () => Instant;
  /** Judge against the stored state and write nothing, to the store or to the cluster. */
  readOnly?: boolean;
  /** Ask everything now, also what is not due. */
  full?: boolean;
  /** Ends the observation early. What was seen by then is still judged and stored. */
  signal?: AbortSignal;
  /** Record that the cluster was not seen, and dial nothing. */
  unreachable?: Unreachable;
  /** In place of the areas that rotawatch has. */
  areas?: readonly AreaDefinition[];
  /** Receives each step of each probe, with its timing and no secrets. */
  trace?: (step: string) => void;
  /** Receives an observation's work so far, each time that it grows. A second look starts from nothing. */
  onWork?: (work: Readonly<Work>) => void;
  /** Called if the check reads all of the cluster's objects afresh. */
  onFullRead?: () => void;
}

export interface Checked {
  result: ClusterResult;
  /** Those that were committed to the outbox. */
  notices: Notice[];
  /** After a `conflict` the observation was dropped, and `result` is that of the check that won. */
  outcome: 'committed' | 'conflict' | 'read-only';
}

/** One whole check. No fault of the cluster makes it fail; a fault of the store does, with a `StoreError`. */
export async function checkCluster(spec: ClusterSpec, options: CheckOptions): Promise<Checked> {
  const { store, areas = ALL_AREAS, clock = Date.now, readOnly, full, signal, trace } = options;
  const corruptSilences: string[] = [];
  const [earlier, silences] = await Promise.all([
    loadForCheck(store, spec.key),
    store.silences(clock(), ({ message }) => corruptSilences.push(message)),
  ]);
  const now = clock();
  const endsAt = performance.now() + spec.timeout;
  const observeBy = (plan: ProbePlan): Promise<Observed> =>
    observe(readOnly ? { ...spec, canary: undefined } : spec, {
      ...options,
      discoverers: discoverersFor(spec, areas),
      plan,
      remembered: earlier?.state.observer,
      now,
      remaining: endsAt - performance.now(),
    });
  const judged = (observed: Observed, confirmed?: string[], after = { earlier, now }): Verdict & { of: Observed } => {
    const { observation, remedies, memory } = observed;
    const verdict = judge({ areas, spec, observation, remedies, silences, confirmed, ...after });
    const observer = storedOrCopy(memory, after.earlier?.state.observer);
    return { ...verdict, state: { ...verdict.state, observer }, of: observed };
  };

  const first = await observeBy(full ? { kind: 'full' } : planAfter(earlier));
  const { parts } = first;
  const warnings = [...first.warnings, ...corruptSilences];
  let verdict = judged(first);
  const { fired } = verdict;
  const { memory } = verdict.state;
  const findingsOf = (keys: readonly string[]) => keys.flatMap((key) => memory?.findings[key] ?? []);
  const toConfirm = findingsOf(fired).filter(({ finding }) => finding.rule !== 'not-observable');
  const plan = memory && confirmationPlan(parts, dependenciesOf(toConfirm), probesToRefresh(memory));
  if (plan) {
    // A rotation between reading a Secret and a replica's handshake looks like a violation, but not twice.
    trace?.('what a new finding rests on is looked at again');
    const second = judged(await observeBy(plan), fired);
    const finished = !signal?.aborted && performance.now() < endsAt - 1;
    // Nothing fires on the answers of an earlier check. The next check asks for them anew.
    const usesEarlierAnswers = earlierAnswersTest(parts);
    const isFresh = (key: string): boolean => !usesEarlierAnswers(dependenciesOf(findingsOf([key])));
    verdict = finished && sawAsMuch(second, verdict) ? second : judged(first, fired.filter(isFresh));
  }

  if (readOnly) return { result: resultOf(verdict, [], warnings), notices: [], outcome: 'read-only' };
  let outcome = await store.commit(commitOf(spec.key, verdict, earlier));
  const winner = outcome === 'conflict' ? await store.load(spec.key) : undefined;
  if (winner?.head.unreported && !options.unreachable) {
    // The stack's record of a pod's silence saw nothing. A pod whose checks always span one would otherwise never get in.
    verdict = judged(verdict.of, verdict.fired, { earlier: winner, now: Math.max(now, winner.head.checkedAt) });
    outcome = await store.commit(commitOf(spec.key, verdict, winner));
  }
  if (outcome === 'committed')
    return { result: resultOf(verdict, verdict.notices, warnings), notices: verdict.notices, outcome };
  return { result: resultOf(winner ?? verdict, [], warnings), notices: [], outcome };
}

/** Closes the findings of a cluster that left the fleet, saying so, and marks its entry as retired. */
export async function retireCluster(
  key: string,
  store: CheckStore,
  now: Instant,
  reason?: RetireReason,
): Promise<'committed' | 'conflict'> {
  const earlier = await store.load(key);
  if (!earlier?.state.memory) return 'committed';
  const verdict = retire(earlier, now, reason);
  return store.commit({ ...commitOf(key, verdict, earlier), entry: { ...verdict.state.identity, retiredAt: now } });
}

async function loadForCheck(store: CheckStore, key: string): Promise<ClusterSnapshot | undefined> {
  const stored = await store.load(key);
  const { history } = store;
  if (!stored?.state.memory || stored.state.outlook || !history) return stored;
  const { outlookFromHistory } = await import('./store/migrations/outlook.ts');
  const outlook = await outlookFromHistory({ history }, key, stored.state.memory, stored.head.checkedAt);
  return { ...stored, state: { ...stored.state, outlook }, migrated: true };
}

function planAfter(earlier: ClusterSnapshot | undefined): ProbePlan {
  if (!earlier?.state.memory) return { kind: 'full' };
  return {
    kind: 'scheduled',
    previousCheckAt: earlier.head.checkedAt,
    refresh: probesToRefresh(earlier.state.memory),
    needsClientExpiry: needsClientExpiry(earlier.state.memory),
  };
}

/** A second observation that failed refutes nothing. If it were believed, a slow cluster could put an alert off for ever. */
function sawAsMuch(second: Verdict, first: Verdict): boolean {
  const unknownIn = ({ state }: Verdict): string[] =>
    Object.entries(state.memory?.probes ?? {}).flatMap(([id, { unknown }]) => (unknown ? id : []));
  const before = new Set(unknownIn(first));
  return unknownIn(second).every((id) => before.has(id));
}

function commitOf(
  key: string,
  { head, state, history, notices }: Verdict,
  earlier: ClusterSnapshot | undefined,
): Commit {
  const { identity } = state;
  const stored = earlier?.migrated ? undefined : earlier?.state;
  const listed = stored?.memory !== undefined && isSameJson(identity, stored.identity);
  const changed = history || notices.length > 0 || !isSameJson(state, stored);
  return {
    key,
    head: identity.checkedBy === 'pod' ? { ...head, proofs: countProofs(state.view.certificates) } : head,
    state: changed ? state : undefined,
    entry: listed ? undefined : identity,
    history,
    outbox:
      notices.length > 0
        ? { cluster: identity, version: head.version, at: notices[0]?.at ?? head.checkedAt, notices }
        : undefined,
  };
}

function resultOf({ head, state }: ClusterSnapshot, raised: readonly Notice[], warnings: string[]): ClusterResult {
  const notices = raised.map(({ id, kind, finding }) => ({ id: finding.id, noticeId: id, kind, rule: finding.rule }));
  return { ...withLastSeen(state.view, head), checkedAt: formatInstant(head.checkedAt), notices, warnings };
}
