import type { Certificate, CertificateRef } from './certificate.ts';
import type { DeclaredCertificate, TrustBundle } from './observation.ts';
import { type ProbeId, probeId } from './probe.ts';
import type { Instant } from './time.ts';

/**
 * The CAs that a certificate's issuer hands to clients. No client names them for a server, as a `caBundle` does, so they
 * say nothing of another certificate that the same server gives.
 */
export type IssuerBundle = SecretBundle | (TrustBundle & { from: 'service-ca' });

/** A Secret's `ca.crt`. */
export interface SecretBundle extends TrustBundle {
  from: 'secret';
  probe: ProbeId;
  /** The leaf that is stored with it. */
  leaf: CertificateRef;
  /** The `ca.crt` of a later Certificate of the same issuer, whose CAs did not sign this leaf. */
  newer?: SecretBundle;
}

export function isServiceCaName(name: string): boolean {
  return /^CN=openshift-service-serving-signer@\d+$/.test(name);
}

/** For the `dependsOn` of what is found by a Secret's `ca.crt`. This probe is never recorded. */
export const SECRET_CAS_PROBE: ProbeId = probeId({ kind: 'gap', name: 'ca.crt', label: "a Secret's ca.crt" });

type Trust = DeclaredCertificate['trust'];
type WithTrust = Pick<DeclaredCertificate, 'trust'>;

/** The outcome of reading what a certificate's clients trust, where an object of the cluster has that. */
export function trustReading(trust: Trust): Exclude<Trust, string> {
  return typeof trust === 'object' ? trust : undefined;
}

/** The CAs in that object, if it could be read. */
export function trustedCas(trust: Trust): Certificate[] | undefined {
  return trustReading(trust)?.value?.certificates;
}

export function issuerBundleOf({ trust }: WithTrust): IssuerBundle | undefined {
  const bundle = trustReading(trust)?.value;
  return bundle && 'from' in bundle ? (bundle as IssuerBundle) : undefined;
}

export function hasSecretBundle(certificate: WithTrust): boolean {
  return issuerBundleOf(certificate)?.from === 'secret';
}

/** Whether some client is known to verify whatever its servers give. */
export function hasDeclaredTrust(certificate: WithTrust): boolean {
  return certificate.trust !== undefined && issuerBundleOf(certificate) === undefined;
}

/** By Secret, the `ca.crt` against which a leaf has verified, where cert-manager did not write it. */
export type SecretCasMemory = Record<string, VerifiedSecretCas>;

export interface VerifiedSecretCas {
  /** The name of the leaf's issuer. */
  issuer: string;
  /** Short fingerprints. */
  cas: string[];
  /** The start of the week in which a check last read it. */
  readIn: Instant;
}
