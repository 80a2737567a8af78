import { type Condition, cause } from '../../../judge/condition.ts';
import { aboutCertificate, expectedOf } from '../../../judge/rules/stale.ts';
import type { TrackedCertificate } from '../../../judge/track/certificates.ts';
import { APISERVER } from '../../../model/cluster.ts';
import { formatInstant } from '../../../model/time.ts';
import type { ControlPlaneFacts, SupersededClientCertificate } from '../facts.ts';
import { trackClients } from './client-use.ts';

const HOW_SURE: Record<NonNullable<SupersededClientCertificate['certainty']>, string> = {
  likely:
    "Likely: the apiservers' client-expiry histogram began to rise in a quiet bucket just as the old certificate entered it.",
  possible:
    "Possible: the apiservers' client-expiry histogram rises in the old certificate's bucket, where no other known certificate is. It names no client, so an unknown one could be the cause.",
};

/** The last stage of `rotation-not-reflected`: a process still presents the client certificate that was replaced. */
export function oldClientInUse(facts: ControlPlaneFacts): Condition[] {
  const replaced = trackClients(facts).superseded;
  return facts.certificates.flatMap((tracked) => atClient(facts, tracked, replaced));
}

function atClient(
  facts: ControlPlaneFacts,
  tracked: TrackedCertificate,
  replaced: readonly SupersededClientCertificate[],
): Condition[] {
  const { id, name, component } = tracked.observation;
  const superseded = replaced.find(({ certificate, certainty }) => certificate === id && certainty);
  if (!superseded?.certainty || superseded.deadline === undefined || !tracked.source) return [];
  const apiservers = facts.replicas.filter((replica) => replica.component.name === APISERVER);
  const { serial, notAfter } = superseded.old;
  const adverb = superseded.certainty === 'likely' ? 'is likely' : 'may be';
  return [
    {
      rule: 'rotation-not-reflected',
      ...aboutCertificate(tracked),
      about: `${id}/client`,
      subject: `${name} in use`,
      stage: 'client',
      severity: 'warning',
      replicas: [],
      expected: expectedOf(tracked),
      summary: `${component} ${adverb} still using its old client certificate ${serial}, which expires at ${formatInstant(notAfter)}.`,
      remedy: facts.advise('restart', { component }),
      evidence: [HOW_SURE[superseded.certainty]],
      since: superseded.since,
      fires: { at: superseded.deadline },
      dependsOn: [tracked.source.probe, ...apiservers.flatMap(({ observation }) => observation.metrics?.probe ?? [])],
      // The histogram cannot tell two certificates in one bucket apart.
      explains: [cause.bucket(superseded.next?.le)],
      symptomOf: [cause.bucket(superseded.next?.le), cause.clientRejected(component)],
    },
  ];
}
