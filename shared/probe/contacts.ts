import { isConnected, type Probe, type ProbeContext } from '../discover/context.ts';
import { metricsRules } from '../discover/permissions.ts';
import { type Discoverer, type Replica, type Workload, workloadKey } from '../discover/workload.ts';
import type { Failure, Outcome } from '../model/failure.ts';
import { probeId, replicaKey } from '../model/probe.ts';
import { outcomeOf } from '../net/failure.ts';
import type { CachedHandshake } from './handshake-cache.ts';
import { type Contact, contact, describedFor } from './handshakes.ts';
import { refusalPolicy } from './refusing-ports.ts';
import { pinnedFingerprints } from './remember.ts';
import { handshakeKey, type Server } from './schedule.ts';
import { scrapeHandshake } from './scrape.ts';
import { longestUnaskedFirst, waitingSince } from './unasked.ts';
import type { AreaRun, ProbedCertificate, ProbedWorkload } from './workload.ts';

export interface Reached {
  replica: Replica;
  server: Server;
  reached: Outcome<Contact>;
  /** The certificates that it should serve. Past the workload's limit, only some of them. */
  asked: readonly ProbedCertificate[];
  /** The certificates that it was not asked for, since its earlier answers stand. */
  reused: Map<ProbedCertificate, CachedHandshake>;
  /** The deadline passed before its handshakes were done, so a failure says nothing about it. */
  cutShort: boolean;
}

export function probeOf({ area }: Discoverer, workload: Workload, { ref, node, listedBy }: Replica): Probe {
  const { component, namespace, membership, configured, metrics } = workload;
  return {
    ref,
    parents: listedBy && [listedBy],
    configured,
    // A CA is judged where it is stored, so its servers' handshakes only add to that.
    optIn: workload.certificates.some(({ usage }) => usage === 'signing') || undefined,
    group: probeId({ kind: 'group', name: `${area}/${ref.component}` }),
    fixed: membership === 'fixed' || undefined,
    // The nodes of other pods are not read, and their updates give no more time.
    node: membership === 'transient' ? undefined : node,
    area,
    namespace,
    rules: configured
      ? undefined
      : ['certificate-expired', 'certificate-untrusted', ...(metrics ? metricsRules(component) : [])],
  };
}

const STARTING: Failure = { kind: 'no-route', code: 'not-asked', cause: 'it has only just started' };

/** Gives nothing for a pod that has gone since it was listed, or that may not listen yet. */
export function contactReplicas(
  context: ProbeContext,
  run: AreaRun,
  probed: ProbedWorkload,
  certificates: readonly ProbedCertificate[],
): Promise<Reached | undefined>[] {
  const { workload } = probed;
  const { replicas, listAgain } = workload;
  const expected = isExpected(context, workload);
  let relisted: Promise<Outcome<Replica[]>> | undefined;
  return replicas.map(async (replica, index) => {
    const asked = certificates.filter(({ planned: { mostReplicas = replicas.length } }) => index < mostReplicas);
    const reach = (at: Replica): Promise<Reached> =>
      reachReplica(context, run, probed, { replica: at, asked, expected });
    const first = await reach(replica);
    if (first.reached.value || first.cutShort || !listAgain) return first;
    relisted ??= outcomeOf(listAgain());
    const { value: listed = [replica] } = await relisted;
    const now = listed.find(({ name }) => name === replica.name);
    if (!now) return undefined;
    if (now.address !== replica.address) return reach(now);
    const { newestStart = Number.POSITIVE_INFINITY } = context.remembered.replicas[workloadKey(workload)] ?? {};
    const isStarting = now.mayNotListenYet && (now.container?.startedAt ?? 0) > newestStart;
    if (!isStarting) return first;
    probed.replicaProbes.push({ ...first.server.probe, failure: STARTING });
    return undefined;
  });
}

export function isExpected({ remembered }: ProbeContext, workload: Workload): boolean {
  const { membership, replicas, configured } = workload;
  const keys = membership === 'transient' ? [workloadKey(workload)] : replicas.map(({ ref }) => replicaKey(ref));
  return configured === true || keys.some((key) => remembered.replicas[key]?.answered);
}

async function reachReplica(
  context: ProbeContext,
  { plan, discoverer, schedule, pacer }: AreaRun,
  { workload, certificates }: ProbedWorkload,
  { replica, asked, expected }: { replica: Replica; asked: readonly ProbedCertificate[]; expected: boolean },
): Promise<Reached> {
  const { ref, address, container, version } = replica;
  const server = { key: replicaKey(ref), probe: probeOf(discoverer, workload, replica), address, container, version };
  const reused: Reached['reused'] = new Map();
  let asBefore: Contact | undefined;
  for (const certificate of asked) {
    const cached = schedule?.reusable(certificate, server);
    const route = replica.routes.find(({ name }) => name === cached?.route)?.value;
    if (!cached || !route) continue;
    reused.set(certificate, cached);
    asBefore = { route, routeName: cached.route, results: [] };
  }
  const notReused = asked.filter((certificate) => !reused.has(certificate));
  const due = longestUnaskedFirst(context, notReused, server);
  if (asBefore && due.length === 0) {
    const failedRoutes = context.remembered.routes[server.key];
    if (failedRoutes) context.memory.routes[server.key] ??= failedRoutes;
    return { replica, server, asked, reached: { value: asBefore }, reused, cutShort: false };
  }

  // A proxy may refuse just the names that are due. One that it is known to serve shows whether it is up.
  const knownGood = [...reused.keys()].slice(0, 1);
  const planned = [...knownGood, ...due].map((certificate) => certificate.planned);
  // A replica that may be sent the credential is judged by nothing but its own handshake.
  const asking =
    workload.metrics && !replica.duplicate && isConnected(context)
      ? { scrape: scrapeHandshake(context, replica, pinnedFingerprints(context, certificates)) }
      : { described: describedFor(context) };
  const mayBeClosedOff = discoverer.kind === 'untrusted' && !expected;
  const all = asked.map((certificate) => certificate.planned);
  const refusals =
    mayBeClosedOff && ref.kind === 'in-pod' ? refusalPolicy(context, plan, replica, server, all) : undefined;
  const { reached, silent } = await pacer({
    workload,
    replica,
    expected,
    since: due[0] ? waitingSince(context, handshakeKey(due[0], server)) : context.now,
    contact: (paced) => contact(context, paced, planned, { expected, mayBeClosedOff, refusals }, asking),
  });
  const timedOutByItself = silent && reached.failure !== undefined;
  if (schedule && context.deadline.signal.aborted && !timedOutByItself) {
    const soFar = reached.failure && asBefore ? { value: asBefore } : reached;
    return { replica, server, asked, reached: soFar, reused, cutShort: true };
  }
  for (const certificate of reached.failure ? asked : knownGood) reused.delete(certificate);
  return { replica, server, asked, reached, reused, cutShort: false };
}
