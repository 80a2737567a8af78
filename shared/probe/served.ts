import type { ProbeContext } from '../discover/context.ts';
import type { Workload } from '../discover/workload.ts';
import { covers } from '../model/certificate.ts';
import type { Answer, ServedChains } from '../model/observation.ts';
import { type Reached, serverOf } from './contacts.ts';
import { answersAt, distinctAnswers, keepSamples } from './sampling.ts';
import type { Sighting } from './sightings.ts';
import type { AreaPlan, ProbedCertificate } from './workload.ts';

/** What one replica serves for one certificate. Nothing for an optional certificate that it does not have. */
export async function servedBy(
  context: ProbeContext,
  workload: Workload,
  { turns, leaveUnasked }: AreaPlan,
  { replica, reached, recalled, cutShort }: Reached,
  certificate: ProbedCertificate,
): Promise<ServedChains | undefined> {
  const { planned } = certificate;
  const server = serverOf(replica);
  const { key, probe } = server;
  const place = { key, name: replica.name, node: replica.node };
  const showing = (value: Answer[], sighting: Sighting | undefined): ServedChains | undefined => {
    const hasIt = !planned.optional || value.every(({ chain, serverName = '' }) => covers(chain[0], serverName));
    return hasIt
      ? { ...place, answers: { probe, value }, turn: sighting?.turn, formerTurn: sighting?.formerTurn }
      : undefined;
  };

  const earlier = recalled.get(certificate);
  if (earlier) {
    turns?.accept(certificate, server, earlier);
    keepSamples(context, replica, planned);
    return showing(earlier.answers, earlier);
  }
  const results = reached.value?.results.filter((each) => each.certificate === planned) ?? [];
  const failure = reached.failure ?? results.find(({ outcome }) => outcome.failure)?.outcome.failure;
  if (cutShort && leaveUnasked && (failure || results.length === 0)) return { ...place, answers: leaveUnasked() };
  if (reached.failure) return { ...place, answers: { probe, failure: reached.failure } };
  if (failure && planned.ownProbe && !planned.optional) context.probes.push({ ...planned.ownProbe, failure });
  if (failure) return { ...place, answers: { probe, failure } };

  const { route, routeName } = reached.value;
  const gathering = results.flatMap(({ outcome, ...question }) =>
    outcome.value ? answersAt(context, workload, { replica, route }, question, outcome.value.answer) : [],
  );
  const answers = distinctAnswers((await Promise.all(gathering)).flat());
  return showing(answers, turns?.note(certificate, server, routeName, answers));
}
