import { groupBy } from '../model/group.ts';
import type { FindingResult } from '../model/result.ts';
import { distinct, someOf } from '../model/text.ts';

const MOST_IN_FULL = 3;
const MOST_NAMED = 8;

/** A finding that stands for itself and for `alike` more. */
export interface Abridged {
  finding: FindingResult;
  alike: number;
}

/** Many alike findings of one cause are shown as the first of them, so that they push no other cause out of sight. */
export function abridgeLargeGroups(findings: readonly FindingResult[]): Abridged[] {
  const alike = groupBy(findings, ({ group, rule, state, severity, silencedBy, repairedAt }) =>
    [group, rule, state, severity, silencedBy, repairedAt].join(),
  );
  return [...alike.values()].flatMap(([first, ...others]) => {
    if (others.length < MOST_IN_FULL) return [first, ...others].map((finding) => ({ finding, alike: 0 }));
    const names = others.flatMap(({ certificate, replicas }) =>
      certificate === undefined || certificate === first.certificate ? replicas : certificate,
    );
    const which = names.length > 0 ? `: ${someOf(distinct(names), MOST_NAMED)}` : '';
    const summary = `${first.summary} The same cause has ${others.length} more findings${which}.`;
    return { finding: { ...first, summary }, alike: others.length };
  });
}

export const withLargeGroupsAbridged = (findings: readonly FindingResult[]): FindingResult[] =>
  abridgeLargeGroups(findings).map(({ finding }) => finding);
