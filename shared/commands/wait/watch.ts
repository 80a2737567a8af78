import { setTimeout as sleep } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import type { OpenAccess } from '../../access/access.ts';
import { discoverersFor } from '../../areas/index.ts';
import { type Tracking, track } from '../../judge/track.ts';
import type { ClusterSpec } from '../../model/cluster.ts';
import type { ObserverMemory } from '../../model/observer-memory.ts';
import type { Duration } from '../../model/time.ts';
import { observe } from '../../probe/observe.ts';
import type { WaitPlan } from '../../probe/plan.ts';
import { type Goal, noProgress, type RotationProgress, rotationProgress } from './progress.ts';
import { certificatesToAsk, discoverersWith } from './scope.ts';

export interface WatchOptions {
  goal: Goal;
  interval: Duration;
  openAccess: OpenAccess;
  /** Ends the wait. A poll that it cuts short is dropped, since it would call everything unseen. */
  signal: AbortSignal;
  onPoll(now: RotationProgress, before: RotationProgress | undefined): void;
}

const POLLS_AT_ONCE = 64;

/** Polls each cluster until it is done, or until waiting for it cannot help. Writes nothing anywhere. */
export function watchClusters(clusters: readonly ClusterSpec[], options: WatchOptions): Promise<RotationProgress[]> {
  const limit = pLimit(POLLS_AT_ONCE);
  return Promise.all(clusters.map((cluster) => watch(cluster, options, limit)));
}

async function watch(
  cluster: ClusterSpec,
  { goal, interval, openAccess, signal, onPoll }: WatchOptions,
  limit: LimitFunction,
): Promise<RotationProgress> {
  const spec = { ...cluster, canary: undefined, policy: { ...cluster.policy, strict: false } };
  let remembered: ObserverMemory | undefined;
  let tracking: Tracking | undefined;
  let last: RotationProgress | undefined;
  let plan: WaitPlan = { kind: 'wait', certificates: goal.certificates ?? 'all', discoverers: 'all' };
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
      plan = { kind: 'wait', certificates, discoverers: 'all' };
      continue;
    }
    remembered = observed.memory;
    const previous = tracking && { checkedAt: tracking.facts.now, memory: tracking.memory };
    tracking = track(spec, previous, observed.observation, now);
    const before = last;
    last = rotationProgress(spec.name, tracking.facts, goal, before);
    plan = { kind: 'wait', certificates, discoverers: discoverersWith(observed.parts, tracking.facts, goal, last) };
    onPoll(last, before);
    if (last.done || last.hopeless || last.unusable) break;
    await sleep(interval, undefined, { signal }).catch(() => undefined);
  }
  return last ?? noProgress(spec.name, 'The time ran out before it had answered once.');
}
