import type { Area } from '../model/area.ts';
import { groupBy } from '../model/group.ts';
import type { CertificateFacts, CertificateResult, ClusterView, Proof } from '../model/result.ts';
import { byText } from '../model/text.ts';

/** One leaf certificate. Its subject, issuer and key type are null if the result does not describe it. */
export interface InventoryItem extends CertificateFacts {
  name: string;
  /** That of the certificate whose leaf this is. */
  proof: Proof;
  /** These two are also that certificate's. */
  whyNotProven?: string;
  trustNotJudged?: string;
  area: Area;
  namespace?: string;
  component: string;
  subject: string | null;
  issuer: string | null;
  names: string[];
  keyType: string | null;
  /** The replicas that serve it. */
  servedBy: string[];
  /** In an area, when the one of those that was asked longest ago was asked. Elsewhere every check asks them. */
  lastSeenAt?: string;
  /** The Secret and the copies that hold it. */
  storedIn: string[];
  /** Another has replaced it. */
  stale: boolean;
}

function itemsOf(certificate: CertificateResult): InventoryItem[] {
  const { name, proof, area, namespace, component, source, expected, copies, served, leaves } = certificate;
  const leafOf = new Map(leaves.map((leaf) => [leaf.sha256, leaf]));
  const placed = new Set([expected, ...copies, ...served].map((each) => each?.sha256));
  const otherRoots = certificate.usage === 'ca' ? leaves.filter(({ sha256 }) => !placed.has(sha256)) : [];
  const inSource = [...(expected ? [expected] : []), ...otherRoots];
  const stored = [...inSource.map((each) => ({ ...each, location: source, stale: false })), ...copies];
  return [...groupBy([...stored, ...served], ({ sha256 }) => sha256).values()].map((held) => {
    const [{ sha256, serial, notBefore, notAfter }] = held;
    const { subject = null, issuer = null, names = [], keyType = null } = leafOf.get(sha256) ?? {};
    return {
      name,
      proof,
      whyNotProven: certificate.whyNotProven,
      trustNotJudged: certificate.trustNotJudged,
      area,
      namespace,
      component,
      subject,
      issuer,
      names,
      keyType,
      sha256,
      serial,
      notBefore,
      notAfter,
      servedBy: held.flatMap((one) => ('replica' in one ? one.replica : [])),
      lastSeenAt: held.flatMap((one) => ('replica' in one ? (one.lastSeenAt ?? []) : [])).sort()[0],
      storedIn: held.flatMap((one) => ('location' in one ? (one.location ?? []) : [])),
      stale: held.some(({ stale }) => stale),
    };
  });
}

export const soonestFirst = (a: InventoryItem, b: InventoryItem): number =>
  byText(a.notAfter, b.notAfter) || byText(a.name, b.name);

/** Every leaf that a check saw, soonest expiry first. */
export const inventoryOf = ({ certificates, internalCertificates = [] }: ClusterView): InventoryItem[] =>
  [...certificates, ...internalCertificates].flatMap(itemsOf).sort(soonestFirst);
