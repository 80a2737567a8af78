import { isDeepStrictEqual } from 'node:util';
import type { OpenAccess } from './access/access.ts';
import { judge, type Verdict } from './judge/judge.ts';
import { type RetireReason, retire } from './judge/retire.ts';
import type { ClusterSpec } from './model/cluster.ts';
import type { Notice } from './model/finding.ts';
import type { Observation } from './model/observation.ts';
import type { ClusterResult } from './model/result.ts';
import { formatInstant, type Instant } from './model/time.ts';
import { observe } from './observe/observe.ts';
import type { CheckStore, Commit, Stored } from './store/store.ts';

export interface CheckOptions {
  store: CheckStore;
  openAccess: OpenAccess;
  clock?: () => Instant;
  /** Judge against the stored state and write nothing, to the store or to the cluster. */
  readOnly?: boolean;
  /** Ends the observation early. What was seen by then is still judged and stored. */
  signal?: AbortSignal;
  /** Receives each step of each probe, with its timing and no secrets. */
  trace?: (step: string) => void;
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
  const { store, openAccess, clock = Date.now, readOnly, signal, trace } = options;
  const [earlier, silences] = await Promise.all([store.load(spec.key), store.silences(clock())]);
  const now = clock();
  const endsAt = performance.now() + spec.timeout;
  const look = (canary: ClusterSpec['canary']): ReturnType<typeof observe> =>
    observe(
      { ...spec, canary },
      { openAccess, earlier: earlier?.state.memory, now, clock, signal, trace, remaining: endsAt - performance.now() },
    );

  const { observation, warnings } = await look(readOnly ? undefined : spec.canary);
  let verdict = judge({ spec, earlier, observation, silences, now });
  if (verdict.fired.some((key) => !key.startsWith('not-observable '))) {
    // A rotation between reading a Secret and greeting a replica looks like a violation, but not twice.
    trace?.('a finding is about to fire, so everything is looked at again');
    const again = withCanaryOf(observation, (await look(undefined)).observation);
    const second = judge({ spec, earlier, observation: again, silences, now, confirmed: verdict.fired });
    const cutShort = signal?.aborted || performance.now() >= endsAt - 1;
    if (!cutShort && sawAsMuch(second, verdict)) verdict = second;
  }

  if (readOnly) return { result: resultOf(verdict, [], warnings), notices: [], outcome: 'read-only' };
  const outcome = await store.commit(commitOf(spec.key, verdict, earlier));
  if (outcome === 'committed')
    return { result: resultOf(verdict, verdict.notices, warnings), notices: verdict.notices, outcome };
  return { result: resultOf((await store.load(spec.key)) ?? verdict, [], warnings), notices: [], outcome };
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

function withCanaryOf({ canary, looks }: Observation, again: Observation): Observation {
  return { ...again, canary, looks: [...again.looks, ...looks.filter(({ subject }) => subject === canary?.look)] };
}

/** A second look that failed refutes nothing. Were it believed, a slow cluster could put an alert off for ever. */
function sawAsMuch(second: Verdict, first: Verdict): boolean {
  const unknown = new Set(first.state.view.unknown.map(({ subject }) => subject));
  return second.state.view.unknown.every(({ subject }) => unknown.has(subject));
}

function commitOf(key: string, { head, state, history, notices }: Verdict, earlier: Stored | undefined): Commit {
  const { identity } = state;
  const listed = earlier?.state.memory !== undefined && isDeepStrictEqual(identity, earlier.state.identity);
  const changed = history || notices.length > 0 || !isDeepStrictEqual(state, earlier?.state);
  return {
    key,
    head,
    state: changed ? state : undefined,
    entry: listed ? undefined : identity,
    history,
    outbox:
      notices.length > 0
        ? { cluster: identity, version: head.version, at: notices[0]?.at ?? head.checkedAt, notices }
        : undefined,
  };
}

function resultOf({ head, state }: Stored, raised: readonly Notice[], warnings: string[]): ClusterResult {
  const notices = raised.map(({ id, kind, finding }) => ({ id: finding.id, noticeId: id, kind, rule: finding.rule }));
  return { ...state.view, checkedAt: formatInstant(head.checkedAt), notices, warnings };
}
