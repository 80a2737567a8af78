import pLimit from 'p-limit';
import type { ProbeContext } from '../discover/context.ts';
import type { PlannedCertificate, Workload } from '../discover/workload.ts';
import type { Area } from '../model/area.ts';
import { covers } from '../model/certificate.ts';
import { probeId } from '../model/probe.ts';
import { ProbeError } from '../net/failure.ts';
import { byFirstRoute } from './routes.ts';
import { sample } from './sampling.ts';
import type { AreaPlan, ProbedCertificate } from './workload.ts';

const SAMPLES = { forReplica: 3, least: 2, most: 24, inAll: 1500 };
const USUAL_REPLICAS = 2;
const CERTIFICATES_AT_ONCE = 4;
/** A proxy may refuse some names, so this many are tried before the address is taken to be out of reach. */
const TRIAL_NAMES = 3;

/** Where no pod can be reached, the address that clients use stands in for all of them. */
export async function samplePublished(
  context: ProbeContext,
  { component, namespace, replicas, published }: Workload,
  { area, turns, leaveUnasked }: AreaPlan & { area: Area },
  certificates: readonly ProbedCertificate[],
): Promise<void> {
  if (!published || certificates.length === 0) return;
  const optionsFor = ({ serverNames: [name] }: PlannedCertificate) => ({ name, ca: context.server?.ca });
  const key = `${component}/${published.name}`;
  const expected = context.remembered.replicas[key]?.answered === true;
  const choice = { key, routes: [published.route], expected };
  const reached = await byFirstRoute(context, choice, async (route) => {
    const trials = certificates
      .slice(0, TRIAL_NAMES)
      .map(({ planned }) => sample(context, route, optionsFor(planned), 1));
    const outcomes = await Promise.all(trials);
    if (outcomes.some(({ value }) => value)) return route;
    throw new ProbeError('no-route', outcomes[0]?.failure?.cause ?? 'it did not answer');
  });
  context.memory.replicas[key] = { answered: expected || !reached.failure };
  const ref = { kind: 'balancer', certificate: component, address: published.name } as const;
  const probe = probeId(ref);
  const failure = reached.failure && { ...reached.failure, code: undefined };
  context.probes.push({ ref, failure, area, namespace, rules: ['rotation-not-reflected', 'certificate-expired'] });

  const wanted = Math.min(SAMPLES.most, SAMPLES.forReplica * Math.max(replicas.length, USUAL_REPLICAS));
  const count = Math.max(SAMPLES.least, Math.min(wanted, Math.floor(SAMPLES.inAll / certificates.length)));
  const atOnce = pLimit(CERTIFICATES_AT_ONCE);
  const server = { key: published.name, probe };
  const place = { key: published.name, name: published.name, sampled: true };
  const sampling = certificates.map(async (certificate) => {
    const { planned, served } = certificate;
    if (reached.failure) return void served.push({ ...place, answers: { probe, failure: reached.failure } });
    const earlier = turns?.recall(certificate, server);
    const { value: answers, failure } = earlier
      ? { value: earlier.answers }
      : await atOnce(() => sample(context, reached.value, optionsFor(planned), count));
    if (failure && leaveUnasked && context.deadline.signal.aborted)
      return void served.push({ ...place, answers: leaveUnasked() });
    if (failure && planned.ownProbe && !planned.optional) context.probes.push({ ...planned.ownProbe, failure });
    if (failure) return void served.push({ ...place, answers: { probe, failure } });

    if (earlier) turns?.accept(certificate, server, earlier);
    const { turn, formerTurn } = earlier ?? turns?.note(certificate, server, 'direct', answers) ?? {};
    const value = answers.filter(({ chain, serverName = '' }) => !planned.optional || covers(chain[0], serverName));
    if (value.length > 0) served.push({ ...place, answers: { probe, value }, turn, formerTurn });
  });
  await Promise.all(sampling);
}
