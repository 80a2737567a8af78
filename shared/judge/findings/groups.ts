import { groupBy } from '../../model/group.ts';
import { byText } from '../../model/text.ts';
import { findingKey } from '../condition.ts';
import type { Candidate } from './candidates.ts';

/**
 * Gives the group of each candidate. Those of one cause share the id of the first of them. A finding that has fired
 * stays in its group, because receivers know its alert by that.
 */
export function groupsOf(
  candidates: readonly Candidate[],
  idOf: (candidate: Candidate) => string,
): Map<Candidate, string> {
  const groups = new Map<Candidate, string>();
  for (const members of byCause(candidates)) {
    const ranked = members.toSorted(
      (a, b) =>
        Number(hasFired(b)) - Number(hasFired(a)) ||
        Number(b.open !== undefined) - Number(a.open !== undefined) ||
        byText(a.severity, b.severity) ||
        a.since - b.since ||
        byText(a.key, b.key),
    );
    // An alert that was opened for a warning would wake nobody, so a critical finding does not join it.
    const firstCritical = ranked.find(({ severity }) => severity === 'critical');
    for (const member of members) {
      const first = (member.severity === 'critical' ? firstCritical : ranked[0]) ?? member;
      const leader = hasFired(member) ? member : first;
      groups.set(member, leader.open?.finding.group ?? idOf(leader));
    }
  }
  return groups;
}

const hasFired = ({ open }: Candidate): boolean => open?.finding.state === 'firing';

/** Two have one cause if their rule groups them alike, or if one explains the other. */
function byCause(candidates: readonly Candidate[]): Candidate[][] {
  const explained = new Set(candidates.flatMap(({ explains }) => explains));
  const shown = new Set(candidates.flatMap(({ symptomOf, remembered }) => (remembered ? [] : symptomOf)));
  const linksOf = ({ description, groupBy: causes, explains, symptomOf, remembered }: Candidate): string[] => [
    ...causes.map((each) => findingKey(description.rule, each)),
    ...explains.filter((tag) => shown.has(tag)),
    ...(remembered ? [] : symptomOf.filter((tag) => explained.has(tag))),
  ];
  const unvisited = groupBy(
    candidates.flatMap((candidate) => linksOf(candidate).map((link) => ({ link, candidate }))),
    ({ link }) => link,
  );
  const ungrouped = new Set(candidates);
  const causes: Candidate[][] = [];
  for (const start of ungrouped) {
    const members = new Set([start]);
    for (const member of members) {
      ungrouped.delete(member);
      for (const link of linksOf(member)) {
        for (const { candidate } of unvisited.get(link) ?? []) members.add(candidate);
        unvisited.delete(link);
      }
    }
    causes.push([...members]);
  }
  return causes;
}
