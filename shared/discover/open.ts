import type { OpenAccess } from '../access/access.ts';
import type { Api } from '../kube/api.ts';
import { connectToCluster } from '../kube/connect.ts';
import type { ClusterSpec } from '../model/cluster.ts';
import type { Failure, Outcome } from '../model/failure.ts';
import { emptyObserverMemory, type ObserverMemory } from '../model/observer-memory.ts';
import type { ProbeResult } from '../model/probe.ts';
import type { Instant } from '../model/time.ts';
import { type DeadlineOptions, startDeadline } from '../net/deadline.ts';
import { outcomeOf } from '../net/failure.ts';
import { type ConnectedContext, isConnected, type ProbeContext } from './context.ts';
import { detectProfile, startDetection } from './distributions/detect.ts';
import type { Discoverer } from './workload.ts';

export interface OpenOptions extends Partial<Omit<DeadlineOptions, 'timeout'>> {
  openAccess: OpenAccess;
  remembered?: ObserverMemory | undefined;
  now?: Instant;
  discoverers?: readonly Discoverer[];
  unreachable?: Unreachable;
  /** Called before the first read, which is that of the distribution. */
  prepare?(context: ProbeContext): void;
}

/** Why there is no way into the cluster from here. Nothing is dialled, and all that would be is unknown. */
export interface Unreachable extends Pick<ProbeResult, 'missed'> {
  failure: Failure;
}

/** Connects, finds the distribution, and does some work within the cluster's deadline, also if the API is down. */
export async function withProbeContext<T>(
  spec: ClusterSpec,
  options: OpenOptions,
  work: (context: ProbeContext) => Promise<T>,
): Promise<T> {
  const { openAccess, unreachable, discoverers = [], remembered = emptyObserverMemory() } = options;
  const { signal, trace, onWork, clock = Date.now, now = clock(), remaining = spec.timeout } = options;
  const deadline = startDeadline({ timeout: spec.timeout, remaining, clock, signal, trace, onWork });
  const reads = new Map<string, Promise<unknown>>();
  const once = <R>(key: string, read: () => Promise<R>): Promise<R> => {
    if (!reads.has(key)) reads.set(key, read());
    return reads.get(key) as Promise<R>;
  };
  // What is known of replicas is written anew by the probes of those that are still there.
  const { replicas, routes, sampled, handshakes, waitingSince } = emptyObserverMemory();
  const anew = { replicas, routes, sampled, handshakes, waitingSince };
  // These are large, and are replaced and never changed.
  const { lists, issuedRequests, negotiated, ...changing } = remembered;
  const memory = { ...structuredClone({ ...changing, ...anew }), lists, issuedRequests, negotiated };
  const context: ProbeContext = { spec, discoverers, deadline, now, probes: [], optIns: [], remembered, memory, once };
  try {
    options.prepare?.(context);
    if (unreachable) {
      deadline.end(unreachable.failure.cause);
      context.failure = unreachable.failure;
    } else {
      const onApi = (api: Api): void => startDetection(context, api);
      const { serverTookClient } = remembered;
      Object.assign(context, await connectToCluster(spec, { deadline, openAccess, now, serverTookClient, onApi }));
    }
    context.probes.push({ ref: { kind: 'api' }, failure: context.failure, ...unreachable });
    if (context.cluster) context.profile = await detectProfile(context, context.cluster);
    return await work(context);
  } finally {
    deadline.end();
  }
}

/** The same for work that needs the API. Never fails. */
export function withCluster<T>(
  spec: ClusterSpec,
  options: OpenOptions,
  work: (context: ConnectedContext) => Promise<T>,
): Promise<Outcome<T>> {
  return withProbeContext(spec, options, async (context) =>
    isConnected(context) ? outcomeOf(work(context)) : { failure: context.failure as Failure },
  );
}
