import { OPTIONAL_AREAS, type OptionalArea } from '../model/area.ts';
import type { ClusterView } from '../model/result.ts';
import { counted, listed } from '../model/text.ts';

/** How much a check saw. "Compliant" says nothing of the rest. */
export interface CoverageCounts {
  certificates: number;
  /** Those of them whose source was read and compared with a copy or a replica. */
  compared: number;
  /** The replicas and balancers that served one. */
  replicas: number;
  notCovered: number;
  areasOff: OptionalArea[];
}

export function countCoverage(view: Pick<ClusterView, 'certificates' | 'notCovered' | 'areasOff'>): CoverageCounts {
  const seen = view.certificates.filter(({ expected, copies, served }) => expected || copies.length || served.length);
  // A controller's pod serves the certificates of many namespaces.
  const replicas = seen.flatMap(({ served, area, component, namespace }) =>
    served.map(
      ({ replica, foundIn = { area, component } }) =>
        `${foundIn.area === 'ingress' ? foundIn.component : namespace}/${replica}`,
    ),
  );
  return {
    certificates: seen.length,
    compared: seen.filter(({ expected, copies, served }) => expected && (copies.length || served.length)).length,
    replicas: new Set(replicas).size,
    notCovered: view.notCovered.length,
    areasOff: view.areasOff ?? [],
  };
}

/** An area is off if it is off in any of them. */
export function totalCoverage(all: readonly CoverageCounts[]): CoverageCounts {
  const sum = (key: Exclude<keyof CoverageCounts, 'areasOff'>): number =>
    all.reduce((total, one) => total + one[key], 0);
  return {
    certificates: sum('certificates'),
    compared: sum('compared'),
    replicas: sum('replicas'),
    notCovered: sum('notCovered'),
    areasOff: OPTIONAL_AREAS.filter((area) => all.some(({ areasOff }) => areasOff.includes(area))),
  };
}

/** `7 certificates (5 compared with a source), 9 replicas; 2 not covered; etcd off`. */
export function coverageText({ certificates, compared, replicas, notCovered, areasOff }: CoverageCounts): string {
  const seen = `${counted(certificates, 'certificate')} (${compared} compared with a source), ${counted(replicas, 'replica')}`;
  const parts = [
    certificates ? seen : 'no certificate',
    notCovered && `${notCovered} not covered`,
    areasOff.length && `${listed(areasOff)} off`,
  ];
  return parts.filter(Boolean).join('; ');
}
