import type { ProbeContext } from '../discover/context.ts';
import type { Workload } from '../discover/workload.ts';
import { covers } from '../model/certificate.ts';
import { isInferredFrom } from '../model/entry.ts';
import type { Answer, ServedChains } from '../model/observation.ts';
import { probeId } from '../model/probe.ts';
import { isExpected, type Reached } from './contacts.ts';
import type { CachedHandshake } from './handshake-cache.ts';
import { answersAt, distinctAnswers, keepSamples } from './sampling.ts';
import { NOT_REACHED } from './shared-replicas.ts';
import { signerAnswers } from './signer-answers.ts';
import { leaveUnasked } from './unasked.ts';
import type { AreaRun, ProbedCertificate } from './workload.ts';

/** What one replica serves for one certificate. Nothing if it only might have had the certificate, and does not. */
export async function servedBy(
  context: ProbeContext,
  workload: Workload,
  { schedule }: AreaRun,
  { replica, server, reached, reused, cutShort }: Reached,
  certificate: ProbedCertificate,
): Promise<ServedChains | undefined> {
  const { planned } = certificate;
  const probe = probeId(server.probe.ref);
  const place = { key: server.key, name: replica.name, node: replica.node, address: replica.address };
  const showing = (value: Answer[], handshake: CachedHandshake | undefined): ServedChains | undefined => {
    const hasIt =
      !isInferredFrom(planned, 'name') || value.every(({ chain, serverName = '' }) => covers(chain[0], serverName));
    const timing = { schedule: handshake?.schedule, previousSchedule: handshake?.previousSchedule };
    return hasIt ? { ...place, answers: { probe, value }, ...timing } : undefined;
  };

  const earlier = reused.get(certificate);
  if (earlier) {
    schedule?.reuse(certificate, server, earlier);
    keepSamples(context, replica, planned);
    return showing(earlier.answers, earlier);
  }
  const results = reached.value?.results.filter((each) => each.certificate === planned) ?? [];
  const failure = reached.failure ?? results.find(({ outcome }) => outcome.failure)?.outcome.failure;
  if (cutShort && (failure || results.length === 0))
    return { ...place, answers: leaveUnasked(context, certificate, server) };
  if (reached.failure) {
    // Nothing tells which address has replaced which, so this one may have the fault of one that has gone.
    const mayBeReplacement = replica.ref.kind === 'at-address' && workload.membership === 'transient';
    if (mayBeReplacement && planned.ownProbe && isExpected(context, workload))
      context.probes.push({ ...planned.ownProbe, failure: NOT_REACHED });
    return { ...place, answers: { probe, failure: reached.failure } };
  }
  if (failure && planned.ownProbe && !isInferredFrom(planned, 'name'))
    context.probes.push({ ...planned.ownProbe, failure });
  if (failure) return { ...place, answers: { probe, failure } };

  const { route, routeName } = reached.value;
  const asked = { replica, route, probe: planned.ownProbe ?? server.probe };
  const gathering = results.flatMap(({ outcome, ...question }) =>
    outcome.value ? answersAt(context, workload, asked, question, outcome.value.answer) : [],
  );
  const sent = distinctAnswers((await Promise.all(gathering)).flat());
  const { value: answers, failure: notShown } =
    planned.usage === 'signing' ? signerAnswers(planned, replica, sent) : { value: sent };
  if (notShown) return { ...place, answers: { probe, failure: notShown } };
  return showing(answers, schedule?.record(certificate, server, routeName, answers));
}

/** Lets a certificate with several possible sources take the one that its servers have chosen. */
export async function followServedSource(certificate: ProbedCertificate): Promise<void> {
  const { planned, served } = certificate;
  if (!planned.sourceFor) return;
  const leaves = served.flatMap(({ answers }) => answers.value?.map(({ chain }) => chain[0]) ?? []);
  certificate.planned = { ...planned, ...(await planned.sourceFor(leaves)) };
}
