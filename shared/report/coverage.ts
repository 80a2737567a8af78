import { sumBy } from 'es-toolkit/math/sumBy';
import { OPTIONAL_AREAS, type OptionalArea } from '../model/area.ts';
import {
  type CertificateCounts,
  countCertificates,
  countEachProof,
  type ProofCounts,
  SERVED_PROOFS,
} from '../model/certificate-counts.ts';
import { type ClusterView, PROOFS, type Proof } from '../model/result.ts';
import { counted } from '../model/text.ts';
import { addGapCauses, type GapCause, gapCausesOf } from './gap-causes.ts';

/** How much a check saw. "Compliant" says nothing of the rest. */
export interface CoverageCounts extends CertificateCounts {
  /** The length of that list, whose items are of many kinds. `gaps` is what to show. */
  notCovered: number;
  gaps: GapCause[];
  areasOff: OptionalArea[];
}

/** A result has its certificates, and a summary has only their counts. */
export type CertificatesOrCounts = Pick<ClusterView, 'certificates'> | { counts: CertificateCounts };

export const certificateCountsOf = (view: CertificatesOrCounts): CertificateCounts =>
  'counts' in view ? view.counts : countCertificates(view.certificates);

export function countCoverage(
  view: Pick<ClusterView, 'notCovered' | 'areasOff'> & CertificatesOrCounts,
): CoverageCounts {
  const { certificates, compared, proofs, replicas } = certificateCountsOf(view);
  const { notCovered, areasOff = [] } = view;
  return {
    certificates,
    compared,
    proofs,
    replicas,
    notCovered: notCovered.length,
    gaps: gapCausesOf(notCovered),
    areasOff,
  };
}

/** An area is off if it is off in any of them. */
export function totalCoverage(all: readonly CoverageCounts[]): CoverageCounts {
  const sum = (count: (one: CoverageCounts) => number): number => sumBy(all, count);
  return {
    certificates: sum((one) => one.certificates),
    compared: sum((one) => one.compared),
    proofs: countEachProof((proof) => sum((one) => one.proofs[proof])),
    replicas: sum((one) => one.replicas),
    notCovered: sum((one) => one.notCovered),
    gaps: addGapCauses(all.flatMap(({ gaps }) => gaps)),
    areasOff: OPTIONAL_AREAS.filter((area) => all.some(({ areasOff }) => areasOff.includes(area))),
  };
}

/** `5 proven, 2 seen, 1 unseen`. Empty if there is none of those. */
export function proofText(counts: ProofCounts, proofs: readonly Proof[] = PROOFS): string {
  return proofs.flatMap((proof) => (counts[proof] ? `${counts[proof]} ${proof}` : [])).join(', ');
}

/** `4 stored, 1 unseen`. */
export const notServedText = (counts: ProofCounts): string => proofText(counts, ['stored', 'unseen']);

/** `7 certificates (5 proven, 2 seen) on 9 replicas; 4 stored, 1 unseen`. */
export function coverageText({ certificates, proofs, replicas }: CoverageCounts): string {
  const covered = `${counted(certificates, 'certificate')} (${proofText(proofs, SERVED_PROOFS)}) on ${counted(replicas, 'replica')}`;
  return [certificates ? covered : 'no certificate', notServedText(proofs)].filter(Boolean).join('; ');
}
