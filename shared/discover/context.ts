import type { ClusterClient, Connection } from '../kube/connect.ts';
import type { NamespaceTier } from '../kube/permission.ts';
import type { ClusterSpec } from '../model/cluster.ts';
import type { ObserverMemory } from '../model/observer-memory.ts';
import { API_PROBE, type Probed, type ProbeResult, probeId } from '../model/probe.ts';
import type { Instant } from '../model/time.ts';
import type { Deadline } from '../net/deadline.ts';
import { outcomeOf } from '../net/failure.ts';
import type { Profile } from './distributions/profile.ts';
import type { Discoverer } from './workload.ts';

/** One observation under way: what every probe needs, and where each records its result. */
export interface ProbeContext extends Connection {
  spec: ClusterSpec;
  /** Those of the areas that are on, also if this observation runs only some. */
  discoverers: readonly Discoverer[];
  deadline: Deadline;
  now: Instant;
  probes: ProbeResult[];
  /** What the observation before left, and what this one leaves. */
  remembered: ObserverMemory;
  memory: ObserverMemory;
  /** The namespaces in which an opt-in turned out to be granted. */
  optIns: { tier: NamespaceTier; namespace: string }[];
  /** Does a read that several parts need only once. */
  once<T>(key: string, read: () => Promise<T>): Promise<T>;
  /** Present once the API has answered. */
  profile?: Profile;
}

export type ConnectedContext = ProbeContext & { cluster: ClusterClient; profile: Profile };

export function isConnected(context: ProbeContext): context is ConnectedContext {
  return context.cluster !== undefined && context.profile !== undefined;
}

export type Probe = Omit<ProbeResult, 'failure'>;

/** Whatever goes wrong in the work becomes this probe's failure, and spoils nothing else. */
export async function recordProbe<T>(context: ProbeContext, probe: Probe, work: Promise<T>): Promise<Probed<T>> {
  const outcome = await outcomeOf(work);
  const { grantedBy } = probe;
  if (grantedBy && outcome.failure?.code === 'permission-denied')
    outcome.failure = { ...outcome.failure, grantedBy, cause: `not in use: ${grantedBy} was not granted for it` };
  context.probes.push({ parents: [API_PROBE], ...probe, failure: outcome.failure });
  return { ...outcome, probe: probeId(probe.ref) };
}

/** Records something that this cluster does not have or cannot show. */
export function recordGap(context: ProbeContext, probe: Probe, cause: string): void {
  context.probes.push({ ...probe, failure: { kind: 'absent', cause } });
}
