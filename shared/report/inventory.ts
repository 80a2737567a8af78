import type { Area } from '../model/area.ts';
import type { TlsUsage } from '../model/certificate.ts';
import { groupBy } from '../model/group.ts';
import { type Negotiated, negotiatedText } from '../model/negotiated.ts';
import type {
  CertificateFacts,
  CertificateResult,
  ClusterView,
  Proof,
  RenewerResult,
  ServedResult,
} from '../model/result.ts';
import { byText, distinct } from '../model/text.ts';
import { ownerName } from './areas.ts';

/** One leaf certificate. What the stored result does not say of it is null. */
export interface InventoryItem extends CertificateFacts {
  name: string;
  /** That of the certificate whose leaf this is. */
  proof: Proof;
  /** These two are also that certificate's. */
  whyNotProven?: string;
  trustNotJudged?: string;
  area: Area;
  namespace?: string;
  /** The namespace, or else the area. */
  owner: string;
  renewer: RenewerResult | null;
  component: string;
  subject: string | null;
  issuer: string | null;
  names: string[];
  keyType: string | null;
  keySha256: string | null;
  usages: TlsUsage[] | null;
  signatureAlgorithm: string | null;
  /** The replicas that serve it. */
  servedBy: string[];
  /** Each combination, with the replicas that negotiated it. */
  negotiated: (Negotiated & { replicas: string[] })[];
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
    const leaf = leafOf.get(sha256);
    const { subject = null, issuer = null, names = [], keyType = null } = leaf ?? {};
    const { keySha256 = null, usages = null, signatureAlgorithm = null } = leaf ?? {};
    const servers = held.filter((one) => 'replica' in one);
    return {
      name,
      proof,
      whyNotProven: certificate.whyNotProven,
      trustNotJudged: certificate.trustNotJudged,
      area,
      namespace,
      owner: ownerName(certificate),
      renewer: leaf?.renewer ?? certificate.renewer ?? null,
      component,
      subject,
      issuer,
      names,
      keyType,
      keySha256,
      usages,
      signatureAlgorithm,
      sha256,
      serial,
      notBefore,
      notAfter,
      servedBy: servers.map(({ replica }) => replica),
      negotiated: negotiatedBy(servers),
      lastSeenAt: servers.flatMap(({ lastSeenAt }) => lastSeenAt ?? []).sort()[0],
      storedIn: held.flatMap((one) => ('location' in one ? (one.location ?? []) : [])),
      stale: held.some(({ stale }) => stale),
    };
  });
}

function negotiatedBy(servers: readonly ServedResult[]): InventoryItem['negotiated'] {
  const all = servers.flatMap(({ replica, negotiated = [] }) => negotiated.map((each) => ({ each, replica })));
  return [...groupBy(all, ({ each }) => negotiatedText(each))]
    .sort(([a], [b]) => byText(a, b))
    .map(([, alike]) => ({ ...alike[0].each, replicas: distinct(alike.map(({ replica }) => replica)) }));
}

/** `cert-manager shop/web`. */
export const renewerText = ({ kind, name }: RenewerResult): string => (name ? `${kind} ${name}` : kind);

export const soonestFirst = (a: InventoryItem, b: InventoryItem): number =>
  byText(a.notAfter, b.notAfter) || byText(a.name, b.name);

/** Every leaf that a check saw, soonest expiry first. */
export const inventoryOf = ({ certificates, internalCertificates = [] }: ClusterView): InventoryItem[] =>
  [...certificates, ...internalCertificates].flatMap(itemsOf).sort(soonestFirst);
