import { blindspotOf } from '../../judge/blindspots.ts';
import type { FailedProbe } from '../../judge/coverage.ts';
import type { Tracking } from '../../judge/track.ts';
import { areasOff } from '../../model/area.ts';
import { blindsEverything, relevanceTo } from '../../report/scope/relevance.ts';
import type { Scope } from '../../report/scope/scope.ts';

/** Gives the test of whether a failure bears on the scope, by the same rules as for `status`. */
export function failuresHiding(facts: Tracking['facts'], scope: Scope | undefined): (probe: FailedProbe) => boolean {
  if (!scope) return () => true;
  const components = facts.certificates.map(({ observation }) => observation);
  const { isHiddenBy } = relevanceTo(scope, { certificates: [], areasOff: areasOff(facts.cover) }, components);
  return (probe) => {
    const gap = blindspotOf(probe);
    return blindsEverything(gap) || isHiddenBy(gap);
  };
}
