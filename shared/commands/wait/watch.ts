import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import type { OpenAccess } from '../../access/access.ts';
import { discoverersFor } from '../../areas/index.ts';
import { type Tracking, track } from '../../judge/track.ts';
import { areasOff } from '../../model/area.ts';
import { type ClusterSpec, possibleAreas } from '../../model/cluster.ts';
import type { ObserverMemory } from '../../model/observer-memory.ts';
import type { Duration } from '../../model/time.ts';
import { observe } from '../../probe/observe.ts';
import type { WaitPlan } from '../../probe/plan.ts';
import { checkScope, presenceOf, type ScopeCandidate } from '../../report/scope/match.ts';
import { type Goal, mayHideScope, noProgress, type RotationProgress, rotationProgress } from './progress.ts';
import { certificatesToAsk, discoverersWith } from './scope.ts';

export interface WatchOptions {
  goal: Goal;
  interval: Duration;
  openAccess: OpenAccess;
  /** Ends the wait. A poll that it cuts short is dropped, since it would call everything unseen. */
  signal: AbortSignal;
  onPoll(now: RotationProgress, before: RotationProgress | undefined): void;
  /** What there is to say of the scope's names, such as a cluster in which an area is off. */
  onNote?(note: string): void;
}

const POLLS_AT_ONCE = 64;

/**
 * Polls each cluster until it is done, or until waiting for it cannot help. Writes nothing anywhere. Throws as soon as
 * the clusters have shown that a name of the goal's scope is a mistake.
 */
export function watchClusters(clusters: readonly ClusterSpec[], options: WatchOptions): Promise<RotationProgress[]> {
  const { scope } = options.goal;
  const limit = pLimit(POLLS_AT_ONCE);
  const failed = new AbortController();
  const signal = AbortSignal.any([options.signal, failed.signal]);
  setMaxListeners(0, signal);
  const candidates = new Map<ClusterSpec, ScopeCandidate>();
  const said = new Set<string>();

  function hasScope(cluster: ClusterSpec, facts: Tracking['facts']): boolean {
    if (!scope) return true;
    const candidate = candidateOf(cluster, facts);
    candidates.set(cluster, candidate);
    for (const note of candidates.size === clusters.length ? checkScope([...candidates.values()], scope) : []) {
      if (!said.has(note)) options.onNote?.(note);
      said.add(note);
    }
    return ['present', 'hidden'].includes(presenceOf(candidate, scope));
  }

  const watching = clusters.map((cluster) =>
    watch(cluster, { ...options, signal }, limit, (facts) => hasScope(cluster, facts)),
  );
  return Promise.all(watching).finally(() => failed.abort());
}

function candidateOf(cluster: ClusterSpec, facts: Tracking['facts']): ScopeCandidate {
  const possible = possibleAreas(cluster);
  // While the API does not answer, it is not known what the credential may list.
  const on = facts.coverage.apiFailure ? possible : facts.cover;
  return {
    title: cluster.name,
    areasOff: areasOff(on),
    areasDenied: possible.filter((area) => !on.includes(area)),
    narrowedBy: { namespaces: cluster.namespaces },
    owners: facts.entries.map(({ entry: { area, namespace } }) => ({ area, namespace })),
    mayHide: (scope) => mayHideScope(facts, scope),
  };
}

async function watch(
  cluster: ClusterSpec,
  { goal, interval, openAccess, signal, onPoll }: WatchOptions,
  limit: LimitFunction,
  hasScope: (facts: Tracking['facts']) => boolean,
): Promise<RotationProgress> {
  const spec = { ...cluster, canary: undefined, policy: { ...cluster.policy, strict: false } };
  let remembered: ObserverMemory | undefined;
  let tracking: Tracking | undefined;
  let last: RotationProgress | undefined;
  // With a scope the first poll only discovers, since whose certificates there are is not known before.
  let plan: WaitPlan = {
    kind: 'wait',
    certificates: goal.scope ? [] : (goal.certificates ?? 'all'),
    discoverers: 'all',
  };
  while (!signal.aborted) {
    const now = Date.now();
    const observed = await limit(() =>
      signal.aborted
        ? undefined
        : observe(spec, { discoverers: discoverersFor(spec), plan, openAccess, signal, remembered }),
    );
    if (signal.aborted || !observed) break;
    const certificates = certificatesToAsk(observed.parts, goal);
    const asked = plan.certificates;
    if (asked !== 'all' && (certificates === 'all' || certificates.some((name) => !asked.includes(name)))) {
      plan = {
        kind: 'wait',
        certificates: certificates === 'all' ? 'all' : [...asked, ...certificates],
        discoverers: 'all',
      };
      continue;
    }
    remembered = observed.memory;
    const previous = tracking && { checkedAt: tracking.facts.now, memory: tracking.memory };
    tracking = track(spec, previous, observed.observation, now);
    // What was waited for and has gone is not done.
    if (!hasScope(tracking.facts) && !last?.holders.length)
      return { name: spec.name, done: true, skipped: true, holders: [], obstacles: [], notes: [] };
    const before = last;
    last = rotationProgress(spec.name, tracking.facts, goal, before);
    plan = { kind: 'wait', certificates, discoverers: discoverersWith(observed.parts, tracking.facts, goal, last) };
    onPoll(last, before);
    if (last.done || last.hopeless || last.unusable) break;
    await sleep(interval, undefined, { signal }).catch(() => undefined);
  }
  return last ?? noProgress(spec.name, 'The time ran out before it had answered once.');
}
