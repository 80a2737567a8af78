import type { KeyFault } from '../../model/observation.ts';
import { distinct } from '../../model/text.ts';
import { type Condition, cause, type Facts, findingKey } from '../condition.ts';
import { repairFirst } from '../remedies.ts';
import { supersededAt } from '../rotation/clocks.ts';
import { graceFor } from '../rotation/grace.ts';
import { aboutCertificate, expectedOf, holdingsOf } from './stale.ts';

export const KEY_FAULTS: Record<KeyFault, string> = {
  mismatch: 'its private key does not match its certificate',
  unreadable: 'its private key is empty or damaged',
};

export function certificateUnusable(facts: Facts): Condition[] {
  return facts.certificates.flatMap((tracked): Condition[] => {
    const { observation, unusable, stale, current } = tracked;
    const [first] = unusable;
    if (!first?.keyFault || !current) return [];
    const open = facts.earlier.findings[findingKey('certificate-unusable', observation.id)];
    const since = open?.finding.since ?? supersededAt(facts, observation);
    const grace = graceFor(facts, observation.usage, stale[0]?.held, { at: since, arrival: observation.arrival });
    return [
      {
        ...aboutCertificate(tracked),
        rule: 'certificate-unusable',
        replicas: distinct(
          stale.filter(({ location }) => location.stage === 'replica').map(({ location }) => location.name),
        ),
        summary: `${observation.component} cannot use the certificate in ${first.location}: ${KEY_FAULTS[first.keyFault]}.`,
        remedy: repairFirst([tracked]),
        expected: expectedOf(tracked),
        seen: holdingsOf(tracked),
        evidence: [],
        since,
        fires: { at: since + grace },
        dependsOn: distinct([...unusable.map(({ chain }) => chain.probe), ...observation.dependsOn]),
        explains: [cause.unusable(current), cause.crashing(observation.component)],
        // Two discoverers can follow one Secret.
        symptomOf: [cause.unusable(current)],
      },
    ];
  });
}
