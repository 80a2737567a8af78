import { type Certificate, refOf } from '../../model/certificate.ts';
import { trustReading } from '../../model/issuer-bundle.ts';
import type { EndingCa, Hazard } from '../../model/outlook.ts';
import type { Facts } from '../condition.ts';
import { replaceCaRemedy } from '../rules/ca-remedies.ts';
import { adviceRequest } from '../rules/stale.ts';
import { type CaNeed, SAME_END } from '../trust/ca-needs.ts';
import { type EntryFacts, endingLeaf, ownerOf } from './entry-facts.ts';
import { type Renewal, renewalOf } from './renewers.ts';

const endingCa = (ca: Certificate): EndingCa => ({ ...refOf(ca), subject: ca.subject });

/** The first of an entry's CAs to end with nothing to replace it. */
export function caHazards(facts: Facts, own: EntryFacts, needs: readonly CaNeed[]): Hazard[] {
  const { entry, inUse } = own;
  if (inUse.length === 0) return lastTrustedCa(facts, own);
  const current = new Map(inUse.filter(({ succeeded }) => !succeeded).map((each) => [each.ref.sha256, each]));
  const [first] = needs
    .filter(
      (need) => current.has(need.leaf.sha256) && takesAction(need, renewalOf(facts.observation, entry, need.leaf)),
    )
    .sort((a, b) => a.certificate.notAfter - b.certificate.notAfter || b.leaf.notAfter - a.leaf.notAfter);
  if (!first) return [];
  const { certificate, leaf, bundle, atIssuer, of } = first;
  const { replicas = [], stored = [] } = current.get(leaf.sha256) ?? {};
  const successor = { renewed: 'has a successor', kept: 'will be renewed', unknown: undefined }[
    atIssuer?.state ?? 'unknown'
  ];
  return [
    {
      ...ownerOf(entry),
      risk: 'ca-ends-first',
      leaf: endingLeaf(leaf, leaf, replicas.length > 0 ? replicas : stored),
      ca: endingCa(certificate),
      evidence: [
        `The CA has the serial ${certificate.serial}, and ${bundle ? `clients have it from ${bundle}` : 'comes with the chain'}.`,
        ...(successor ? [`The CA ${successor}, but this certificate is not due to be reissued in time.`] : []),
      ],
      cure: replaceCaRemedy(facts, first, adviceRequest({ observation: of }, replicas)),
    },
  ];
}

function takesAction(need: CaNeed, renewal: Renewal): boolean {
  const { certificate, leaf, of, succeeded, comesAnewWithLeaf } = need;
  if (renewal.by === 'known' && renewal.renewsCas) return false;
  if (succeeded) return missesRenewedCa(need);
  // Whoever made a CA together with its leaf replaces both, and the leaf's own hazard tells of that. A mesh's root takes more.
  const endsWithLeaf = Math.abs(certificate.notAfter - leaf.notAfter) < SAME_END;
  const isReplacedWithLeaf = endsWithLeaf && renewal.by !== 'known' && of.usage !== 'signing';
  const isPublicIntermediate = comesAnewWithLeaf && leaf.hasCtTimestamps;
  return !isReplacedWithLeaf && !isPublicIntermediate;
}

/** cert-manager may reissue a leaf just before it renews the CA, and not again until the old CA has ended. */
function missesRenewedCa({ certificate, leaf, of: { renewer }, atIssuer }: CaNeed): boolean {
  if (atIssuer?.state !== 'kept' || renewer.kind !== 'cert-manager') return false;
  const [leafDueAt, caDueAt] = [renewer.dueAt, atIssuer.renewer.dueAt];
  if (leafDueAt === undefined || caDueAt === undefined || leafDueAt >= caDueAt) return false;
  const period = leafDueAt - leaf.notBefore;
  return period > 0 && leafDueAt + Math.ceil((caDueAt - leafDueAt) / period) * period >= certificate.notAfter;
}

/** Where no server answers and no source is read, it still fails once the last CA that its clients trust has ended. */
function lastTrustedCa(facts: Facts, { entry }: EntryFacts): Hazard[] {
  const of = entry.servers.find(({ served, trust }) => served.length > 0 && trustReading(trust)?.value);
  const { location: bundle, certificates = [] } = trustReading(of?.trust)?.value ?? {};
  const [ca] = certificates.toSorted((a, b) => b.notAfter - a.notAfter);
  if (!of || !ca || renewalOf(facts.observation, entry, ca).by === 'known') return [];
  return [
    {
      ...ownerOf(entry),
      risk: 'ca-ends-first',
      ca: endingCa(ca),
      evidence: [`No CA in ${bundle} lasts longer. The certificate itself was not seen.`],
      cure: replaceCaRemedy(facts, { bundle, of }, adviceRequest({ observation: of }, [])),
    },
  ];
}
