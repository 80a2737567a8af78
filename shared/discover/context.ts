import type { ClusterClient, Connection } from '../kube/connect.ts';
import type { NamespaceTier } from '../kube/permission.ts';
import type { ClusterSpec } from '../model/cluster.ts';
import type { Failure, FailureCode } from '../model/failure.ts';
import type { ObserverMemory } from '../model/observer-memory.ts';
import { API_PROBE, type Probed, type ProbeId, type ProbeResult, probeId } from '../model/probe.ts';
import type { Duration, Instant } from '../model/time.ts';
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
  /** Does work that several parts need only once, such as recording a probe. `Api` itself shares plain reads. */
  once<T>(key: string, read: () => Promise<T>): Promise<T>;
  /** The kind of its plan. Only a `scheduled` check may rest on what an earlier one read. */
  occasion?: 'full' | 'scheduled' | 'confirm' | 'wait' | 'gate';
  /** In a `scheduled` check, the probes of open findings and unfinished rotations. */
  refresh?: ReadonlySet<ProbeId>;
  /** Present once the API has answered. */
  profile?: Profile;
}

export type ConnectedContext = ProbeContext & { cluster: ClusterClient; profile: Profile };

export function isConnected(context: ProbeContext): context is ConnectedContext {
  return context.cluster !== undefined && context.profile !== undefined;
}

export type Probe = Omit<ProbeResult, 'failure'>;

/** Whatever goes wrong in the work becomes this probe's failure, and affects no other probe. */
export async function recordProbe<T>(context: ProbeContext, probe: Probe, work: Promise<T>): Promise<Probed<T>> {
  const outcome = await outcomeOf(work);
  const { grantedBy } = probe;
  if (grantedBy && outcome.failure?.code === 'permission-denied')
    outcome.failure = { ...outcome.failure, grantedBy, cause: 'not granted to rotawatch' };
  context.probes.push({ parents: [API_PROBE], ...probe, failure: outcome.failure });
  return { ...outcome, probe: probeId(probe.ref) };
}

export function failuresSoFar({ probes }: ProbeContext): Map<ProbeId, Failure> {
  return new Map(probes.flatMap(({ ref, failure }) => (failure ? [[probeId(ref), failure]] : [])));
}

/** Something that this cluster does not have or cannot show. `name` identifies it, and `label` is for people. */
export interface Gap extends Omit<Probe, 'ref'> {
  name: string;
  label: string;
  cause: string;
  code?: FailureCode;
}

export function recordGap(context: ProbeContext, { name, label, cause, code, ...probe }: Gap): ProbeId {
  const { grantedBy } = probe;
  const ref = { kind: 'gap', name, label } as const;
  const failure: Failure = { kind: 'absent', cause, ...(code && { code }), ...(grantedBy && { grantedBy }) };
  context.probes.push({ ...probe, ref, failure });
  return probeId(ref);
}

/** Why something that needs an opt-in was not read: the setting `skip` has it, or this flag of `rbac` was not applied. */
export function withoutOptIn(skipped: boolean, grantedBy: string): Pick<Gap, 'cause' | 'code' | 'grantedBy'> {
  if (skipped) return SKIPPED;
  return { cause: 'not granted to rotawatch', grantedBy };
}

export const SKIPPED = { cause: 'the configuration skips them', code: 'skipped-by-setting' } as const;

export interface Clocks {
  /** When the check began, by our clock. */
  now: Instant;
  /** The cluster's clock minus ours. */
  offset: Duration;
}

export function clocksOf({ now, deadline }: ProbeContext): Clocks {
  return { now, offset: Math.round(deadline.clockOffset() ?? 0) };
}
