import { sumBy } from 'es-toolkit/math/sumBy';
import type { FindingResult } from '../model/result.ts';
import { type BriefStatus, findingsToShow } from './current-status.ts';
import { type Abridged, abridgeLargeGroups } from './finding-groups.ts';

/** Worst first. The first two are firing. */
const URGENCIES = ['critical', 'warning', 'pending', 'silenced', 'repaired'] as const;
export type Urgency = (typeof URGENCIES)[number];

export function urgencyOf({ state, severity, silencedBy, repairedAt }: FindingResult): Urgency {
  if (repairedAt) return 'repaired';
  if (silencedBy) return 'silenced';
  return state === 'firing' ? severity : 'pending';
}

export function worstFindingFirst(a: FindingResult, b: FindingResult): number {
  const rank = (finding: FindingResult): number =>
    2 * URGENCIES.indexOf(urgencyOf(finding)) + Number(finding.severity !== 'critical');
  return rank(a) - rank(b);
}

/** What a finding is about, in a few words. */
export const findingName = ({ certificate, component, subject }: FindingResult): string =>
  certificate ?? component ?? subject;

export interface OpenInFleet extends Abridged {
  cluster: BriefStatus;
}

/** What is open in the clusters that have not left the fleet, worst first. */
export function openInFleet(clusters: readonly (BriefStatus & { retiredAt?: string })[]): OpenInFleet[] {
  return clusters
    .filter(({ retiredAt }) => !retiredAt)
    .flatMap((cluster) => abridgeLargeGroups(findingsToShow(cluster)).map((one) => ({ ...one, cluster })))
    .sort((a, b) => worstFindingFirst(a.finding, b.finding));
}

/** `2 critical, 5 warning, 1 pending`. */
export function openTally(open: readonly Abridged[]): string {
  const parts = URGENCIES.flatMap((urgency) => {
    const own = open.filter(({ finding }) => urgencyOf(finding) === urgency);
    return own.length > 0 ? `${sumBy(own, ({ alike }) => 1 + alike)} ${urgency}` : [];
  });
  return parts.join(', ');
}
