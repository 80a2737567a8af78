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

/** One leaf of a certificate, and where it is. */
export interface PlacedLeaf extends Pick<InventoryItem, 'name' | 'notAfter' | 'servedBy' | 'storedIn' | 'stale'> {
  certificate: CertificateResult;
  facts: CertificateFacts;
  servers: ServedResult[];
}

function placeLeaves(certificate: CertificateResult): PlacedLeaf[] {
  const { name, usage, source, expected, copies, served, leaves } = certificate;
  const placed = new Map<string, PlacedLeaf>();
  function place(facts: CertificateFacts, stale: boolean, storedIn?: string): PlacedLeaf {
    const { sha256, notAfter } = facts;
    const leaf = placed.get(sha256) ?? {
      name,
      notAfter,
      certificate,
      facts,
      servers: [],
      servedBy: [],
      storedIn: [],
      stale,
    };
    placed.set(sha256, leaf);
    leaf.stale ||= stale;
    if (storedIn !== undefined) leaf.storedIn.push(storedIn);
    return leaf;
  }

  if (expected) place(expected, false, source);
  if (usage === 'ca') {
    const held = new Set([expected, ...copies, ...served].map((each) => each?.sha256));
    for (const otherRoot of leaves.filter(({ sha256 }) => !held.has(sha256))) place(otherRoot, false, source);
  }
  for (const copy of copies) place(copy, copy.stale, copy.location);
  for (const server of served) {
    const leaf = place(server, server.stale);
    leaf.servers.push(server);
    leaf.servedBy.push(server.replica);
  }
  return [...placed.values()];
}

function itemsOf(certificate: CertificateResult): InventoryItem[] {
  const { name, proof, area, namespace, component, leaves } = certificate;
  const leafOf = new Map(leaves.map((leaf) => [leaf.sha256, leaf]));
  return placeLeaves(certificate).map(({ facts, servers, servedBy, storedIn, stale }) => {
    const { sha256, serial, notBefore, notAfter } = facts;
    const leaf = leafOf.get(sha256);
    const { subject = null, issuer = null, names = [], keyType = null } = leaf ?? {};
    const { keySha256 = null, usages = null, signatureAlgorithm = null } = leaf ?? {};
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
      servedBy,
      negotiated: negotiatedBy(servers),
      lastSeenAt: servers.flatMap(({ lastSeenAt }) => lastSeenAt ?? []).sort()[0],
      storedIn,
      stale,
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

type Dated = Pick<InventoryItem, 'name' | 'notAfter'>;

export const soonestFirst = (a: Dated, b: Dated): number => byText(a.notAfter, b.notAfter) || byText(a.name, b.name);

/** Every leaf that a check saw, soonest expiry first. */
export const inventoryOf = ({ certificates, internalCertificates = [] }: ClusterView): InventoryItem[] =>
  [...certificates, ...internalCertificates].flatMap(itemsOf).sort(soonestFirst);

/** The same leaves in the same order, without their details. */
export const placedLeavesOf = ({ certificates, internalCertificates = [] }: ClusterView): PlacedLeaf[] =>
  [...certificates, ...internalCertificates].flatMap(placeLeaves).sort(soonestFirst);

/** The leaves of a cluster that expire first. */
export interface ShortInventory {
  leaves: Pick<
    InventoryItem,
    'name' | 'area' | 'namespace' | 'proof' | 'notAfter' | 'servedBy' | 'storedIn' | 'stale'
  >[];
  /** How many others there are. */
  more: number;
}

const MOST_IN_SHORT_INVENTORY = 10;

export function shortInventoryOf(view: ClusterView): ShortInventory {
  const all = placedLeavesOf(view);
  const leaves = all
    .slice(0, MOST_IN_SHORT_INVENTORY)
    .map(({ certificate, name, notAfter, servedBy, storedIn, stale }) => {
      const { area, namespace, proof } = certificate;
      return { name, area, namespace, proof, notAfter, servedBy, storedIn, stale };
    });
  return { leaves, more: all.length - leaves.length };
}
