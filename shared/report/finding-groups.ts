import { groupBy } from '../model/group.ts';
import type { FindingResult } from '../model/result.ts';
import { distinct, someOf } from '../model/text.ts';

const MOST_IN_FULL = 3;
const MOST_NAMED = 8;

/** Many alike findings of one cause are shown as the first of them, so that they push no other cause out of sight. */
export function withLargeGroupsAbridged(findings: readonly FindingResult[]): FindingResult[] {
  const alike = groupBy(findings, ({ group, rule, state, severity, silencedBy, repairedAt }) =>
    [group, rule, state, severity, silencedBy, repairedAt].join(),
  );
  return [...alike.values()].flatMap(([first, ...others]) => {
    if (others.length < MOST_IN_FULL) return [first, ...others];
    const names = others.flatMap(({ certificate, replicas }) =>
      certificate === undefined || certificate === first.certificate ? replicas : certificate,
    );
    const which = names.length > 0 ? `: ${someOf(distinct(names), MOST_NAMED)}` : '';
    return { ...first, summary: `${first.summary} The same cause has ${others.length} more findings${which}.` };
  });
}
