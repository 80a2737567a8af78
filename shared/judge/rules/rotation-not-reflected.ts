import { APISERVER } from '../../model/cluster.ts';
import type { SupersededClientCertificate } from '../../model/memory.ts';
import { distinct, listed } from '../../model/text.ts';
import { formatInstant } from '../../model/time.ts';
import { type Condition, cause, type Facts } from '../condition.ts';
import type { TrackedCertificate } from '../track/certificates.ts';
import { aboutCertificate, adviceRequest, atFault, expectedOf, staleParts } from './stale.ts';

export function rotationNotReflected(facts: Facts): Condition[] {
  return facts.certificates.flatMap((tracked) => [...atCopyOrReplica(facts, tracked), ...atClient(facts, tracked)]);
}

function atCopyOrReplica(facts: Facts, tracked: TrackedCertificate): Condition[] {
  const { observation, source, stale } = tracked;
  if (!source || stale.length === 0) return [];
  const { who, chainOnly, explains = [], ...common } = staleParts(facts, tracked);
  const copies = distinct(
    atFault(facts, tracked)
      .filter(({ location }) => location.stage === 'copy')
      .map(({ location }) => location.name),
  );
  const atCopy = copies.length > 0;
  return [
    {
      ...common,
      rule: 'rotation-not-reflected',
      stage: atCopy ? 'copy' : 'replica',
      expected: expectedOf(tracked),
      summary: atCopy
        ? `The rotation of ${source.location} stopped at its copy ${listed(copies)}.`
        : `The ${chainOnly ? 'chain' : 'certificate'} in ${source.location} has not reached ${who} of ${observation.component}.`,
      remedy: facts.advise(atCopy ? 'copy' : 'reload', adviceRequest(tracked, common.replicas)),
      explains: [
        ...explains,
        ...(observation.usage === 'client' && !observation.storedOnly
          ? [cause.clientCertificate(observation.component)]
          : []),
      ],
    },
  ];
}

const HOW_SURE: Record<NonNullable<SupersededClientCertificate['certainty']>, string> = {
  likely:
    "Likely: the apiservers' client-expiry histogram began to rise in a quiet bucket just as the old certificate entered it.",
  possible:
    "Possible: the apiservers' client-expiry histogram rises in the old certificate's bucket, where no other known certificate is. It names no client, so an unknown one could be the cause.",
};

function atClient(facts: Facts, tracked: TrackedCertificate): Condition[] {
  const { id, name, component } = tracked.observation;
  const superseded = facts.clients.superseded.find(({ certificate, certainty }) => certificate === id && certainty);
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
