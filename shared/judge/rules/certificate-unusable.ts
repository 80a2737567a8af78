import type { CertificateObservation, KeyFault, StoredChain } from '../../model/observation.ts';
import { distinct } from '../../model/text.ts';
import { type Condition, cause, type Facts, findingKey } from '../condition.ts';
import { contextFor, subjectOf } from '../overrides.ts';
import { graceFor } from '../track/grace.ts';
import { supersededAt } from '../track/source-changes.ts';
import { aboutCertificate, adviceRequest, expectedOf, holdingsOf, unusableCause } from './stale.ts';

export const KEY_FAULTS: Record<KeyFault, string> = {
  mismatch: 'its private key does not match its certificate',
  unreadable: 'its private key is empty or damaged',
  absent: 'it has no private key',
};

const OTHER_FAULTS: Record<NonNullable<StoredChain['fault']>, string> = {
  missing: 'that Secret does not exist',
  'no-certificate': 'that Secret holds no certificate',
  'lacks-name': 'it lacks a name that it is meant for',
  unanchored: 'it leads to none of the roots that are trusted',
};

function reasonFor(
  { fault, keyFault, key, chain }: StoredChain,
  { usage }: CertificateObservation,
): string | undefined {
  if (!fault) return keyFault && KEY_FAULTS[keyFault];
  // It may be in a ConfigMap.
  if (usage === 'stored-only')
    return fault === 'missing' ? 'it does not exist' : `it has none under ${key ?? 'tls.crt'}`;
  const [leaf] = chain.value ?? [];
  if (fault === 'lacks-name' && leaf?.commonName && leaf.dnsNames.length === 0)
    return `it has ${leaf.commonName} only as its common name, which clients ignore. It needs its hosts as subject alternative names`;
  return OTHER_FAULTS[fault];
}

export function certificateUnusable(facts: Facts): Condition[] {
  return facts.certificates.flatMap((tracked): Condition[] => {
    const { observation, unusable, stale, locations } = tracked;
    const [first] = unusable;
    const why = first && reasonFor(first, observation);
    if (!first || !why) return [];
    const open = facts.earlier.findings[findingKey('certificate-unusable', observation.id)];
    const since = open?.finding.since ?? supersededAt(facts, observation);
    const grace = graceFor(contextFor(facts, subjectOf(observation)), observation.usage, stale[0]?.held, {
      at: since,
      arrival: observation.arrival,
    });
    const affected = first.fault ? locations : stale.map(({ location }) => location);
    const reissue = `Put a certificate with the names that it is meant for, and its key, in the Secret ${first.location}. If cert-manager should, see why it has not. A restart does not help.`;
    const action = first.fault === 'unanchored' ? 'trust' : 'renew';
    const repair = observation.usage === 'serving' ? [reissue] : facts.advise(action, adviceRequest(tracked, []));
    return [
      {
        ...aboutCertificate(tracked),
        rule: 'certificate-unusable',
        replicas: distinct(affected.filter(({ stage }) => stage === 'replica').map(({ name }) => name)),
        summary: `${observation.component} cannot use the certificate in ${first.location}: ${why}.`,
        remedy: first.fault ? repair : facts.advise('reload', adviceRequest(tracked, [])),
        expected: expectedOf(tracked),
        seen: holdingsOf(tracked),
        evidence: [],
        since,
        fires: { at: since + grace },
        dependsOn: distinct([...unusable.map(({ chain }) => chain.probe), ...observation.dependsOn]),
        explains: [...unusableCause(tracked), cause.crashing(observation.component)],
        // Two discoverers can follow one Secret.
        symptomOf: unusableCause(tracked),
      },
    ];
  });
}
