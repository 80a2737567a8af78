import { type Certificate, shortFingerprint } from '../model/certificate.ts';
import type { HandshakeCache } from '../model/observer-memory.ts';

/** Gives what an earlier check read of the certificate with this SHA-256, which spares parsing it. */
export type Described = (sha256: string) => Omit<Certificate, 'pem'> | undefined;

/** A certificate that an earlier release cached without its signature algorithm is parsed again. */
export function describedIn({ certificates }: HandshakeCache): Described {
  return (sha256) => {
    const kept = certificates[shortFingerprint({ sha256 })];
    if (kept?.sha256 !== sha256 || kept.signatureAlgorithm === undefined) return undefined;
    const { signer: _, ...facts } = kept;
    return facts;
  };
}
