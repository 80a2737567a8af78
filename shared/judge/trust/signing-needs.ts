import type { Certificate, Chain } from '../../model/certificate.ts';
import { trustedCas } from '../../model/issuer-bundle.ts';
import type { BundleObservation, StoredBundle } from '../../model/trust.ts';
import type { Facts } from '../condition.ts';
import { clusterNow } from '../context.ts';
import { bestPath } from '../paths.ts';
import type { TrackedCertificate } from '../track/certificates.ts';

/** What a difference between a bundle and its copies means for the CA that signs now, which has this `name`. */
export type SigningNeed =
  /** These copies lack its root. */
  | { kind: 'refused'; name: string; by: string[] }
  /** The source lacks its root, so a copy that catches up would refuse it. */
  | { kind: 'not-in-source'; name: string }
  /** A copy has none of the source's roots, and nothing shows that the CA is of one of those. */
  | { kind: 'unproven'; name: string }
  | undefined;

/** The chains of the CA that its servers sign with or, where none was seen, of the one that is stored. */
export function signingChainsOf({ locations, source }: TrackedCertificate): Chain[] {
  const seen = locations.flatMap(({ seen = [] }) => seen);
  return seen.length > 0 || !source?.chain ? seen : [source.chain];
}

export function whatSigningNeeds(
  facts: Facts,
  { source, signingCertificate }: BundleObservation,
  behind: readonly StoredBundle[],
): SigningNeed {
  const tracked = facts.certificates.find(({ observation }) => observation.id === signingCertificate);
  const roots = source?.certificates.value;
  if (!signingCertificate || !roots) return undefined;
  const { name = "the mesh's CA", trust } = tracked?.observation ?? {};
  const accepts = (cas: readonly Certificate[], chain: Chain): boolean =>
    bestPath(facts.observation.signers, chain, cas, clusterNow(facts)).anchored;
  const seen = tracked?.locations.flatMap((location) => location.seen ?? []) ?? [];
  const chains = tracked ? signingChainsOf(tracked) : [];
  if (chains.some((chain) => !accepts(roots, chain))) return { kind: 'not-in-source', name };

  // A server takes up a stored CA only once its root is published.
  const published = trustedCas(trust) ?? [];
  const inUse = seen.length > 0 ? seen : chains.filter((chain) => accepts(published, chain));
  const refuses = ({ certificates: { value }, readAt }: StoredBundle): boolean => {
    const isUnknown = !value || (readAt !== undefined && value.length === 0);
    return !isUnknown && inUse.some((chain) => !accepts(value, chain));
  };
  const refusing = behind.filter(refuses);
  if (refusing.length > 0) return { kind: 'refused', name, by: refusing.map(({ location }) => location) };
  const sharesAKey = ({ certificates: { value = [] } }: StoredBundle): boolean =>
    value.some(({ keyId }) => roots.some((root) => root.keyId === keyId));
  return inUse.length === 0 && !behind.every(sharesAKey) ? { kind: 'unproven', name } : undefined;
}
