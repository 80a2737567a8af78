import { SHARED_SERVERS_AREA } from './area.ts';
import { type CertificateResult, PROOFS, type Proof } from './result.ts';

/** The proofs that rest on a handshake. Only these count as covered. */
export const SERVED_PROOFS: readonly Proof[] = ['proven', 'seen', 'sampled'];

export type ProofCounts = Record<Proof, number>;

export interface CertificateCounts {
  /** Those that a replica or a balancer was seen to serve. */
  certificates: number;
  /** Those of them whose source was read. */
  compared: number;
  /** Of every certificate. */
  proofs: ProofCounts;
  /** The replicas and balancers that served one. */
  replicas: number;
}

export const countEachProof = (count: (proof: Proof) => number): ProofCounts =>
  Object.fromEntries(PROOFS.map((proof) => [proof, count(proof)])) as ProofCounts;

export const countProofs = (certificates: readonly CertificateResult[]): ProofCounts =>
  countEachProof((proof) => certificates.filter((one) => one.proof === proof).length);

export function countCertificates(certificates: readonly CertificateResult[]): CertificateCounts {
  const covered = certificates.filter(({ proof }) => SERVED_PROOFS.includes(proof));
  const replicas = covered.flatMap(({ served, area, component, namespace }) =>
    served.map(
      ({ replica, foundIn = { area, component } }) =>
        `${foundIn.area === SHARED_SERVERS_AREA ? foundIn.component : namespace}/${replica}`,
    ),
  );
  return {
    certificates: covered.length,
    compared: covered.filter(({ expected }) => expected).length,
    proofs: countProofs(certificates),
    replicas: new Set(replicas).size,
  };
}
