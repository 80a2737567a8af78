import { isConnected, type ProbeContext } from '../discover/context.ts';
import type { Replica, Workload } from '../discover/workload.ts';
import type { Outcome } from '../model/failure.ts';
import { probeId, replicaKey } from '../model/probe.ts';
import { outcomeOf } from '../net/failure.ts';
import { type Contact, contact } from './handshakes.ts';
import { pinnedFingerprints, workloadKey } from './remember.ts';
import { scrapeHandshake } from './replica-metrics.ts';
import type { Sighting } from './sightings.ts';
import type { Server } from './turns.ts';
import type { AreaPlan, ProbedCertificate, ProbedWorkload } from './workload.ts';

export interface Reached {
  replica: Replica;
  reached: Outcome<Contact>;
  /** The certificates that it was not asked for, since its earlier answers stand. */
  recalled: Map<ProbedCertificate, Sighting>;
  /** The deadline passed before its handshakes were done, so a failure says nothing about it. */
  cutShort?: boolean;
}

export function serverOf({ ref, address, container, version }: Replica): Server {
  return { key: replicaKey(ref), probe: probeId(ref), address, container, version };
}

/** Gives nothing for a pod that turns out to have gone since it was listed. */
export function contactReplicas(
  context: ProbeContext,
  probed: ProbedWorkload,
  asked: readonly ProbedCertificate[],
  plan: AreaPlan,
): Promise<Reached | undefined>[] {
  const { workload } = probed;
  const { replicas, listAgain } = workload;
  const expected = isExpected(context, workload);
  const reach = (replica: Replica): Promise<Reached> =>
    reachReplica(context, probed, plan, { replica, asked, expected });
  let relisted: Promise<Outcome<Replica[]>> | undefined;
  return replicas.map(async (replica) => {
    const first = await reach(replica);
    if (first.reached.value || first.cutShort || !listAgain) return first;
    relisted ??= outcomeOf(listAgain());
    const { value: listed = [replica] } = await relisted;
    const now = listed.find(({ name }) => name === replica.name);
    const { newestStart = Number.POSITIVE_INFINITY } = context.remembered.replicas[workloadKey(workload)] ?? {};
    const starting = now?.mayNotListenYet && (now.container?.startedAt ?? 0) > newestStart;
    if (now && now.address !== replica.address) return reach(now);
    return now && !starting ? first : undefined;
  });
}

function isExpected({ remembered }: ProbeContext, workload: Workload): boolean {
  const { membership, replicas, configured } = workload;
  const keys = membership === 'transient' ? [workloadKey(workload)] : replicas.map(({ ref }) => replicaKey(ref));
  return configured === true || keys.some((key) => remembered.replicas[key]?.answered);
}

async function reachReplica(
  context: ProbeContext,
  { workload, certificates }: ProbedWorkload,
  { turns, pacer }: AreaPlan,
  { replica, asked, expected }: { replica: Replica; asked: readonly ProbedCertificate[]; expected: boolean },
): Promise<Reached> {
  const server = serverOf(replica);
  const recalled: Reached['recalled'] = new Map();
  let asBefore: Contact | undefined;
  for (const certificate of asked) {
    const sighting = turns?.recall(certificate, server);
    const route = replica.routes.find(({ name }) => name === sighting?.route)?.value;
    if (!sighting || !route) continue;
    recalled.set(certificate, sighting);
    asBefore = { route, routeName: sighting.route, results: [] };
  }
  const due = asked.filter((certificate) => !recalled.has(certificate));
  if (asBefore && due.length === 0) {
    const failedRoutes = context.remembered.routes[server.key];
    if (failedRoutes) context.memory.routes[server.key] ??= failedRoutes;
    return { replica, reached: { value: asBefore }, recalled };
  }

  // A proxy may refuse just the names that are due. One that it is known to serve shows whether it is up.
  const witness = [...recalled.keys()].slice(0, 1);
  const planned = [...witness, ...due].map((certificate) => certificate.planned);
  const scrape =
    workload.metrics && !replica.duplicate && isConnected(context)
      ? scrapeHandshake(context, replica, pinnedFingerprints(context, certificates))
      : undefined;
  const reached = await pacer(workload, replica, (paced) => contact(context, paced, planned, expected, scrape));
  if (turns && context.deadline.signal.aborted)
    return { replica, reached: reached.failure && asBefore ? { value: asBefore } : reached, recalled, cutShort: true };
  for (const certificate of reached.failure ? asked : witness) recalled.delete(certificate);
  return { replica, reached, recalled };
}
