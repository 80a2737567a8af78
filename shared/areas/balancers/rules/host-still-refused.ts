import { type Condition, cause, findingKey, keptOpen } from '../../../judge/condition.ts';
import { covers } from '../../../model/certificate.ts';
import { type BalancerFacts, certificateName } from '../facts.ts';

const KEY_PREFIX = findingKey('certificate-unusable', '');

/**
 * Attaching a certificate for a host repairs nothing while an address still gives one without the name. The finding
 * stays open until that ends, or until `certificate-untrusted` fires and takes it over.
 */
export function hostStillRefused({ earlier, observation, certificates }: BalancerFacts): Condition[] {
  const holding = new Set(observation.listenerFaults?.map(({ kind, key }) => `${kind}|${key}`));
  return Object.entries(earlier.findings).flatMap(([key, open]): Condition[] => {
    const about = key.slice(KEY_PREFIX.length);
    if (!key.startsWith(`${KEY_PREFIX}host-uncovered|`) || holding.has(about)) return [];
    const { finding } = open;
    const refused = certificates.flatMap(
      ({ observation: { name, namespace = '', component, unusualPort }, locations }) =>
        (component === finding.component ? locations : []).flatMap(({ answers = [] }) =>
          answers.flatMap(({ serverName, chain: [leaf] }) => {
            if (!serverName || covers(leaf, serverName)) return [];
            const isOfHost = [name, certificateName(namespace, serverName, unusualPort)].includes(
              finding.certificate ?? '',
            );
            return isOfHost ? leaf : [];
          }),
        ),
    );
    if (refused.length === 0) return [];
    return [{ ...keptOpen(open, about), symptomOf: refused.map(cause.refused) }];
  });
}
