import { refOf } from '../../model/certificate.ts';
import type { Hazard } from '../../model/outlook.ts';
import type { Facts } from '../condition.ts';
import { replaceCaRemedy } from '../rules/ca-remedies.ts';
import { adviceRequest } from '../rules/stale.ts';
import { type CaNeed, SAME_END } from '../trust/ca-needs.ts';
import { type EntryFacts, endingLeaf, ownerOf } from './entry-facts.ts';
import { type Renewal, renewalOf } from './renewers.ts';

/** The first of an entry's CAs to end with nothing to replace it. */
export function caHazards(facts: Facts, { entry, inUse }: EntryFacts, needs: readonly CaNeed[]): Hazard[] {
  const current = new Map(inUse.filter(({ succeeded }) => !succeeded).map((each) => [each.ref.sha256, each]));
  const [first] = needs
    .filter(
      (need) => current.has(need.leaf.sha256) && takesAction(need, renewalOf(facts.observation, entry, need.leaf)),
    )
    .sort((a, b) => a.certificate.notAfter - b.certificate.notAfter || b.leaf.notAfter - a.leaf.notAfter);
  if (!first) return [];
  const { certificate, leaf, bundle, atIssuer, of } = first;
  const { replicas = [], stored = [] } = current.get(leaf.sha256) ?? {};
  return [
    {
      ...ownerOf(entry),
      risk: 'ca-ends-first',
      leaf: endingLeaf(leaf, leaf, replicas.length > 0 ? replicas : stored),
      ca: { ...refOf(certificate), subject: certificate.subject },
      evidence: [
        `The CA has the serial ${certificate.serial}, and ${bundle ? `clients have it from ${bundle}` : 'comes with the chain'}.`,
        ...(atIssuer?.state === 'renewed' ? ['It has a successor, which this certificate does not get in time.'] : []),
      ],
      cure: replaceCaRemedy(facts, first, adviceRequest({ observation: of }, replicas)),
    },
  ];
}

function takesAction({ certificate, leaf, succeeded, comesAnewWithLeaf }: CaNeed, renewal: Renewal): boolean {
  if (succeeded || (renewal.by === 'known' && renewal.renewsCas)) return false;
  // Whoever made a CA together with its leaf replaces both, and the leaf's own hazard tells of that.
  const endsWithLeaf = Math.abs(certificate.notAfter - leaf.notAfter) < SAME_END && renewal.by !== 'known';
  const isPublicIntermediate = comesAnewWithLeaf && leaf.hasCtTimestamps;
  return !endsWithLeaf && !isPublicIntermediate;
}
