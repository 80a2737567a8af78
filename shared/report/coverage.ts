import { sumBy } from 'es-toolkit/math/sumBy';
import { OPTIONAL_AREAS, type OptionalArea } from '../model/area.ts';
import { type ClusterView, PROOFS, type Proof } from '../model/result.ts';
import { counted } from '../model/text.ts';
import { addGapCauses, type GapCause, gapCausesOf } from './gap-causes.ts';

/** The proofs that rest on a handshake. Only these count as covered. */
const SERVED_PROOFS: readonly Proof[] = ['proven', 'seen', 'sampled'];

export type ProofCounts = Record<Proof, number>;

/** How much a check saw. "Compliant" says nothing of the rest. */
export interface CoverageCounts {
  /** Those that a replica or a balancer was seen to serve. */
  certificates: number;
  /** Those of them whose source was read. */
  compared: number;
  /** Of every certificate. */
  proofs: ProofCounts;
  /** The replicas and balancers that served one. */
  replicas: number;
  /** The length of that list, whose items are of many kinds. `gaps` is what to show. */
  notCovered: number;
  gaps: GapCause[];
  areasOff: OptionalArea[];
}

const countEachProof = (count: (proof: Proof) => number): ProofCounts =>
  Object.fromEntries(PROOFS.map((proof) => [proof, count(proof)])) as ProofCounts;

export const countProofs = (certificates: ClusterView['certificates']): ProofCounts =>
  countEachProof((proof) => certificates.filter((one) => one.proof === proof).length);

export function countCoverage(view: Pick<ClusterView, 'certificates' | 'notCovered' | 'areasOff'>): CoverageCounts {
  const covered = view.certificates.filter(({ proof }) => SERVED_PROOFS.includes(proof));
  // A controller's pod serves the certificates of many namespaces.
  const replicas = covered.flatMap(({ served, area, component, namespace }) =>
    served.map(
      ({ replica, foundIn = { area, component } }) =>
        `${foundIn.area === 'ingress' ? foundIn.component : namespace}/${replica}`,
    ),
  );
  return {
    certificates: covered.length,
    compared: covered.filter(({ expected }) => expected).length,
    proofs: countProofs(view.certificates),
    replicas: new Set(replicas).size,
    notCovered: view.notCovered.length,
    gaps: gapCausesOf(view.notCovered),
    areasOff: view.areasOff ?? [],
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
