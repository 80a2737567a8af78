import type { Certificate, Chain } from '../../model/certificate.ts';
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
  if (!tracked || !roots) return undefined;
  const { name } = tracked.observation;
  const accepts = (cas: readonly Certificate[], chain: Chain): boolean =>
    bestPath(facts.observation.signers, chain, cas, clusterNow(facts)).anchored;
  const chains = signingChainsOf(tracked);
  if (chains.some((chain) => !accepts(roots, chain))) return { kind: 'not-in-source', name };
  const refusing = behind.filter(
    ({ certificates: { value } }) => value && chains.some((chain) => !accepts(value, chain)),
  );
  return refusing.length > 0 ? { kind: 'refused', name, by: refusing.map(({ location }) => location) } : undefined;
}
