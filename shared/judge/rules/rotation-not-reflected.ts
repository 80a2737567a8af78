import { distinct, listed } from '../../model/text.ts';
import { type Condition, cause, type Facts } from '../condition.ts';
import type { TrackedCertificate } from '../track/certificates.ts';
import { adviceRequest, atFault, expectedOf, staleParts } from './stale.ts';

export function rotationNotReflected(facts: Facts): Condition[] {
  return facts.certificates.flatMap((tracked) => atCopyOrReplica(facts, tracked));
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
        ...(observation.usage === 'client' ? [cause.clientCertificate(observation.component)] : []),
      ],
    },
  ];
}
