import { isConnected, type ProbeContext } from '../discover/context.ts';
import { metricsRules } from '../discover/permissions.ts';
import type { Discoverer, PlannedCertificate, Replica, Workload } from '../discover/workload.ts';
import { isOptional } from '../model/area.ts';
import { covers } from '../model/certificate.ts';
import type { Outcome } from '../model/failure.ts';
import type { Metrics } from '../model/metrics.ts';
import type { Answer, ComponentObservation, ReplicaObservation, ServedChains } from '../model/observation.ts';
import { probeId, replicaKey } from '../model/probe.ts';
import { outcomeOf } from '../net/failure.ts';
import { sampleBalancer } from './balancer.ts';
import { type Contact, contact, hangUpAll, type ScrapeHandshake } from './handshakes.ts';
import type { Pacer } from './pacing.ts';
import { samplePublished } from './published.ts';
import { pinnedFingerprints, rememberReplica, rememberVouched } from './remember.ts';
import {
  type ProbedMetrics,
  probeHiddenReplica,
  probeMetrics,
  readMetrics,
  scrapeHandshake,
} from './replica-metrics.ts';
import { answersAt, distinctAnswers } from './sampling.ts';

export interface ProbedCertificate {
  id: string;
  planned: PlannedCertificate;
  served: ServedChains[];
}

export interface ProbedWorkload {
  workload: Workload;
  component: ComponentObservation;
  certificates: ProbedCertificate[];
  /** Reads a replica's metrics again, by its key. */
  rescrape: Map<string, () => Promise<Metrics>>;
  /** For each replica of which only `/metrics/slis` was read, puts its whole metrics in place of those. */
  readInFull: (() => Promise<void>)[];
}

interface Reached {
  replica: Replica;
  reached: Outcome<Contact>;
}

/** The one pipeline that every workload goes through. */
export async function probeWorkload(
  context: ProbeContext,
  { name, area }: Discoverer,
  workload: Workload,
  pacer: Pacer,
): Promise<ProbedWorkload> {
  const certificates = workload.certificates.map(
    (planned): ProbedCertificate => ({ id: `${name}/${planned.name}`, planned, served: [] }),
  );
  const asked = certificates.filter(({ planned }) => planned.serverNames.length > 0);
  const probed: ProbedWorkload = {
    workload,
    certificates,
    component: { name: workload.component, area, replicas: [] },
    rescrape: new Map(),
    readInFull: [],
  };
  const { hiddenMetricsPath } = workload;
  const hidden =
    hiddenMetricsPath && isConnected(context) && probeHiddenReplica(context, workload.component, hiddenMetricsPath);

  const contacts = contactReplicas(
    context,
    probed,
    asked.map(({ planned }) => planned),
    pacer,
  );
  const seen = await Promise.all(
    contacts.map(async (contacting) => {
      const each = await contacting;
      if (!each) return [];
      const [observation, ...served] = await Promise.all([
        observeReplica(context, probed, each),
        ...asked.map(({ planned }) => servedBy(context, workload, each, planned)),
      ]);
      return [{ ...each, observation, served }];
    }),
  ).then((all) => all.flat());

  for (const [index, certificate] of asked.entries())
    certificate.served = seen.flatMap(({ served }) => served[index] ?? []);
  if (workload.behindKubeconfigServer && isConnected(context) && seen.every(({ reached }) => reached.failure))
    await sampleBalancer(context, asked, seen.length);
  if (seen.every(({ reached }) => reached.failure)) await samplePublished(context, workload, area, asked);
  if (workload.metrics) rememberVouched(context, certificates);
  const own = seen.filter(({ replica }) => !replica.duplicate).map(({ observation }) => observation);
  probed.component = {
    ...probed.component,
    ...(await workload.signals),
    replicas: hidden ? [...own, await hidden] : own,
  };
  return probed;
}

/** Replicas that come and go are remembered as one. */
function workloadKey({ component, namespace = '' }: Workload): string {
  return `${component}/${namespace}/*`;
}

/** Gives nothing for a pod that turns out to have gone since it was listed. */
function contactReplicas(
  context: ProbeContext,
  probed: ProbedWorkload,
  certificates: PlannedCertificate[],
  pacer: Pacer,
): Promise<Reached | undefined>[] {
  const { workload } = probed;
  const { replicas, configured, listAgain } = workload;
  const keys =
    workload.membership === 'transient' ? [workloadKey(workload)] : replicas.map(({ ref }) => replicaKey(ref));
  const expected = configured === true || keys.some((key) => context.remembered.replicas[key]?.answered);
  const scrapeOf = (replica: Replica): ScrapeHandshake | undefined =>
    workload.metrics && !replica.duplicate && isConnected(context)
      ? scrapeHandshake(context, replica, pinnedFingerprints(context, probed.certificates))
      : undefined;
  const reach = (replica: Replica): Promise<Outcome<Contact>> =>
    pacer(workload, replica, (paced) => contact(context, paced, certificates, expected, scrapeOf(replica)));
  let relisted: Promise<Outcome<Replica[]>> | undefined;
  return replicas.map(async (replica) => {
    const reached = await reach(replica);
    if (reached.value || !listAgain) return { replica, reached };
    relisted ??= outcomeOf(listAgain());
    const { value: listed = [replica] } = await relisted;
    const now = listed.find(({ name }) => name === replica.name);
    const { newestStart = Number.POSITIVE_INFINITY } = context.remembered.replicas[workloadKey(workload)] ?? {};
    const starting = now?.mayNotListenYet && (now.container?.startedAt ?? 0) > newestStart;
    if (now && now.address !== replica.address) return { replica: now, reached: await reach(now) };
    return now && !starting ? { replica, reached } : undefined;
  });
}

/** Records the probe of a replica's handshakes, and reads its metrics if it has any. */
async function observeReplica(
  context: ProbeContext,
  probed: ProbedWorkload,
  { replica, reached }: Reached,
): Promise<ReplicaObservation> {
  const { workload } = probed;
  const { component, namespace, membership, configured } = workload;
  const { ref, name, node, container, electionOff, listedBy } = replica;
  const transient = membership === 'transient' || undefined;
  const required = reached.value?.results.filter(({ certificate }) => !certificate.optional && !certificate.ownProbe);
  const knownCause = reached.failure?.kind === 'broken' ? replica.ifHandshakeFails : undefined;
  const failure = knownCause ?? reached.failure ?? required?.find(({ outcome }) => outcome.failure)?.outcome.failure;
  // A tenant's port that was declared to be TLS and never was has no certificate to miss.
  const isPlainPort = failure?.code === 'not-tls' && isOptional(probed.component.area);
  context.probes.push({
    ref,
    failure: failure && isPlainPort ? { ...failure, kind: 'absent' } : failure,
    parents: listedBy && [listedBy],
    configured,
    group: configured ? undefined : `${probed.component.area}/${ref.component}`,
    fixed: membership === 'fixed' || undefined,
    // The nodes of other pods are not read, and their updates give no more time.
    node: transient ? undefined : node,
    area: probed.component.area,
    namespace,
    rules: configured
      ? undefined
      : ['certificate-expired', 'certificate-untrusted', ...(workload.metrics ? metricsRules(component) : [])],
  });
  const key = replicaKey(ref);
  const observation: ReplicaObservation = {
    key,
    name,
    node,
    probe: probeId(ref),
    transient,
    container,
    electionOff,
    route: reached.value?.routeName,
  };
  const keep = ({ facts, learned }: Partial<ProbedMetrics>): void => {
    Object.assign(observation, facts);
    const known = transient ? { ...observation, key: workloadKey(workload), node: undefined } : observation;
    rememberReplica(context, known, learned);
  };
  if (reached.value && workload.metrics && !replica.duplicate && isConnected(context)) {
    const request = { replica, reached: reached.value, pinned: pinnedFingerprints(context, probed.certificates) };
    const { readInFull, ...read } = await probeMetrics(context, workload, request);
    keep(read);
    if (readInFull) probed.readInFull.push(() => readInFull().then(keep));
    probed.rescrape.set(key, () => readMetrics(context, { ...request, limit: context.deadline.requestTime }));
  } else {
    hangUpAll(reached.value);
    keep({});
  }
  return observation;
}

/** Nothing for an optional certificate that the replica does not have. */
async function servedBy(
  context: ProbeContext,
  workload: Workload,
  { replica, reached }: Reached,
  certificate: PlannedCertificate,
): Promise<ServedChains | undefined> {
  const place = { key: replicaKey(replica.ref), name: replica.name, node: replica.node };
  const probe = probeId(replica.ref);
  if (reached.failure) return { ...place, answers: { probe, failure: reached.failure } };
  const { route, results } = reached.value;
  const gathering: Promise<Answer[]>[] = [];
  for (const { outcome, ...question } of results.filter((each) => each.certificate === certificate)) {
    const { failure } = outcome;
    if (failure && certificate.ownProbe && !certificate.optional)
      context.probes.push({ ...certificate.ownProbe, failure });
    if (failure) return { ...place, answers: { probe, failure } };
    gathering.push(answersAt(context, workload, { replica, route }, question, outcome.value.answer));
  }
  const answers = distinctAnswers((await Promise.all(gathering)).flat());
  const hasIt = !certificate.optional || answers.every(({ chain, serverName = '' }) => covers(chain[0], serverName));
  return hasIt ? { ...place, answers: { probe, value: answers } } : undefined;
}
