import { distinctNegotiated, type Negotiated } from '../../model/negotiated.ts';
import type { CertificateLocation } from './certificate-locations.ts';

/** What the handshakes in which a replica gave this leaf negotiated, added to what its other ports did. */
export function negotiatedAt(
  { answers = [] }: CertificateLocation,
  { sha256 }: { sha256: string },
  onOtherPorts: readonly Negotiated[] = [],
): Negotiated[] | undefined {
  const own = answers.flatMap(({ chain: [leaf], negotiated = [] }) => (leaf.sha256 === sha256 ? negotiated : []));
  return distinctNegotiated([...onOtherPorts, ...own]);
}
