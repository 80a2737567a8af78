import pLimit from 'p-limit';
import type { ProbeContext } from '../discover/context.ts';
import type { PlannedCertificate, Workload } from '../discover/workload.ts';
import { covers } from '../model/certificate.ts';
import { isInferredFrom } from '../model/entry.ts';
import { probeId } from '../model/probe.ts';
import { ProbeError } from '../net/failure.ts';
import { caFor, describedFor } from './handshakes.ts';
import { byFirstRoute } from './routes.ts';
import { sample } from './sampling.ts';
import { leaveUnasked, longestUnaskedFirst, OUT_OF_TIME } from './unasked.ts';
import type { AreaRun, ProbedCertificate } from './workload.ts';

const SAMPLES = { forReplica: 3, least: 2, most: 24, inAll: 1500 };
const USUAL_REPLICAS = 2;
const CERTIFICATES_AT_ONCE = 4;
/** A proxy may refuse some names, so this many are tried before the address is taken to be out of reach. */
const TRIAL_NAMES = 3;

/** Where no pod can be reached, the address that clients use stands in for all of them. */
export async function samplePublished(
  context: ProbeContext,
  workload: Workload,
  { discoverer: { area }, schedule }: AreaRun,
  certificates: readonly ProbedCertificate[],
): Promise<void> {
  const { component, namespace, replicas, published } = workload;
  if (!published || certificates.length === 0) return;
  const described = describedFor(context);
  const optionsFor = (planned: PlannedCertificate) => ({
    name: planned.serverNames[0],
    ca: caFor(context, planned),
    described,
  });
  const key = `${component}/${published.name}`;
  const expected = context.remembered.replicas[key]?.answered === true;
  const choice = { key, routes: [published.route], expected };
  const reached = await byFirstRoute(context, choice, async (route) => {
    const trials = certificates
      .slice(0, TRIAL_NAMES)
      .map(({ planned }) => sample(context, route, optionsFor(planned), 1));
    const outcomes = await Promise.all(trials);
    if (outcomes.some(({ value, failure }) => value || failure.code === 'name-rejected')) return route;
    throw new ProbeError('no-route', outcomes[0]?.failure?.cause ?? 'it did not answer');
  });
  const outOfTime = reached.failure && schedule && context.deadline.signal.aborted;
  context.memory.replicas[key] = { answered: expected || !reached.failure, servedMetrics: false };
  const ref = { kind: 'balancer', certificate: component, address: published.name } as const;
  const probe = probeId(ref);
  const failure = outOfTime ? OUT_OF_TIME : reached.failure && { ...reached.failure, code: undefined };
  context.probes.push({
    ref,
    failure,
    area,
    namespace,
    rules: ['rotation-not-reflected', 'certificate-expired'],
  });

  const wanted = Math.min(SAMPLES.most, SAMPLES.forReplica * Math.max(replicas.length, USUAL_REPLICAS));
  const count = Math.max(SAMPLES.least, Math.min(wanted, Math.floor(SAMPLES.inAll / certificates.length)));
  const atOnce = pLimit(CERTIFICATES_AT_ONCE);
  const server = { key: published.name, probe: { ref, area, namespace } };
  const place = { key: published.name, name: published.name, sampled: true };
  const sampling = longestUnaskedFirst(context, certificates, server).map(async (certificate) => {
    const { planned, served } = certificate;
    if (outOfTime) return void served.push({ ...place, answers: leaveUnasked(context, certificate, server) });
    if (reached.failure) return void served.push({ ...place, answers: { probe, failure: reached.failure } });
    const earlier = schedule?.reusable(certificate, server);
    const { value: answers, failure } = earlier
      ? { value: earlier.answers }
      : await atOnce(() => sample(context, reached.value, optionsFor(planned), count));
    if (failure && schedule && context.deadline.signal.aborted)
      return void served.push({ ...place, answers: leaveUnasked(context, certificate, server) });
    if (failure && planned.ownProbe && !isInferredFrom(planned, 'name'))
      context.probes.push({ ...planned.ownProbe, failure });
    if (failure) return void served.push({ ...place, answers: { probe, failure } });

    if (earlier) schedule?.reuse(certificate, server, earlier);
    const handshake = earlier ?? schedule?.record(certificate, server, 'direct', answers);
    const timing = { schedule: handshake?.schedule, previousSchedule: handshake?.previousSchedule };
    const value = answers.filter(
      ({ chain, serverName = '' }) => !isInferredFrom(planned, 'name') || covers(chain[0], serverName),
    );
    if (value.length > 0) served.push({ ...place, answers: { probe, value }, ...timing });
  });
  await Promise.all(sampling);
}
