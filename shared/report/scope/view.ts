import type { Blindspot, ClusterView, FindingResult } from '../../model/result.ts';
import { allows } from '../../model/silence.ts';
import { statusOf } from '../../model/status.ts';
import { blindsEverything, gapOfFinding, relevanceTo } from './relevance.ts';
import { describeScope, isInScope, type Scope } from './scope.ts';

/** The cluster as if it had only what is in the scope: its status follows from what is left. */
export function narrowView<View extends ClusterView>(view: View, scope: Scope): View & { scope: Scope } {
  const { owns, isHiddenBy } = relevanceTo(scope, view);
  const isApiUnseen = view.unknown.some(({ probe }) => probe === 'api');
  const isRelevant = (finding: FindingResult): boolean => {
    if (finding.rule !== 'not-observable') return owns(finding);
    const gap = gapOfFinding(finding);
    return isHiddenBy(gap) || (isApiUnseen && gap.area === 'control-plane' && gap.component === undefined);
  };
  const certificates = view.certificates.filter((each) => isInScope(scope, each));
  const findings = view.findings.filter(isRelevant);
  const notCovered = view.notCovered.filter(isHiddenBy);
  const blinding = view.unknown.filter((gap) => blindsEverything(gap) || isHiddenBy(gap));
  const unknown = blinding.length > 0 ? blinding : neverReached(scope, { certificates, notCovered });
  const ignored = view.narrowedBy?.ignored?.filter(({ namespace }) => allows(scope.namespaces, namespace));
  return {
    ...view,
    scope,
    status: statusOf(findings, unknown.length > 0),
    areasOff: view.areasOff?.filter((area) => allows(scope.areas, area)),
    areasDenied: view.areasDenied?.filter((area) => allows(scope.areas, area)),
    narrowedBy: view.narrowedBy && { ...view.narrowedBy, ignored },
    certificates,
    internalCertificates: view.internalCertificates?.filter((each) => isInScope(scope, each)),
    replicas: view.replicas.filter(owns),
    findings,
    unknown,
    notCovered,
  };
}

/** A cluster stays compliant when one workload among others was never reached. A scope in which none was reached does not. */
function neverReached(
  scope: Scope,
  { certificates, notCovered }: Pick<ClusterView, 'certificates' | 'notCovered'>,
): Blindspot[] {
  if (certificates.some(({ served }) => served.length > 0)) return [];
  const gap = notCovered.find(
    ({ certificate, kind, accepted }) => certificate !== undefined && kind !== 'absent' && accepted === undefined,
  );
  if (!gap) return [];
  const { kind, cause, cure } = gap;
  const subject = `the servers of ${describeScope(scope)}`;
  return [{ subject, cause: `none has ever answered: ${cause}`, kind, code: 'never-seen', cure }];
}
