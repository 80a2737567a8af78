import { isSignedBy } from '../input/signatures.ts';
import type { Certificate, Chain } from '../model/certificate.ts';
import { storedChains } from '../model/entry.ts';
import { groupBy } from '../model/group.ts';
import type { CertificateObservation, KubeconfigServer, Observation } from '../model/observation.ts';

/** A bundle full of CAs with one name must not hold up the check. */
const MOST_CANDIDATES = 32;

/**
 * Finds the key that signed each certificate, among those that came with it and those that its clients trust.
 * `signers` starts with those of cached certificates, whose signatures are not at hand.
 */
export function signersOf(
  certificates: readonly CertificateObservation[],
  server: KubeconfigServer | undefined,
  signers: Observation['signers'],
): Observation['signers'] {
  const findSigners = (chains: readonly Chain[], trusted: readonly Certificate[]): void => {
    const pool = [...chains.flatMap((chain) => chain.slice(1)), ...trusted, ...(server?.trust.certificates ?? [])];
    const bySubject = groupBy(
      [...new Set(pool)].filter(({ pem }) => pem),
      ({ subject }) => subject,
    );
    for (const certificate of new Set(chains.flat())) {
      if (signers[certificate.sha256] || !certificate.pem) continue;
      const named = [...(bySubject.get(certificate.issuer) ?? []).slice(0, MOST_CANDIDATES), certificate];
      const signer = named.find((issuer) => isSignedBy(certificate, issuer));
      if (signer) signers[certificate.sha256] = signer.keyId;
    }
  };
  for (const { expected, served, trust } of certificates) {
    const stored = storedChains({ expected }).flatMap(({ chain }) => (chain.value ? [chain.value] : []));
    const answered = served.flatMap(({ answers }) => answers.value?.map(({ chain }) => chain) ?? []);
    findSigners([...stored, ...answered], (typeof trust === 'object' && trust.value?.certificates) || []);
  }
  findSigners(server?.answers.map(({ chain }) => chain) ?? [], []);
  return signers;
}
