import { sumBy } from 'es-toolkit/math/sumBy';
import { groupBy } from '../../model/group.ts';
import type { Blindspot, FindingResult } from '../../model/result.ts';
import { someOf, withCount } from '../../model/text.ts';
import type { Instant } from '../../model/time.ts';
import { areaLabel } from '../areas.ts';
import { type BriefStatus, titleOf } from '../current-status.ts';
import { findingName, openInFleet, openTally, urgencyOf } from '../open-findings.ts';
import { graceOf, moreLine, STATUS_VERBOSE } from './certificates.ts';
import { type Cell, grid, paint, painted, type Screen, type Tone } from './screen.ts';
import { instructions, paragraph } from './width.ts';

/** `most` is how many replicas are named. */
export function findingLines(finding: FindingResult, now: Instant, screen: Screen, most: number): string[] {
  const { width } = screen;
  const firing = finding.state === 'firing';
  const title = [
    `${finding.state.toUpperCase()} ${finding.rule} (${finding.severity})`,
    areaLabel(finding),
    firing ? `since ${finding.since}` : graceOf(finding, now),
    finding.silencedBy && `silenced by ${finding.silencedBy}`,
  ];
  const stale = groupBy(
    (finding.seen ?? []).filter(({ stale }) => stale),
    ({ sha256 }) => sha256,
  );
  const replicas = stale.size ? [] : finding.replicas;
  const staleLines = [...stale.values()].map((group) => {
    const holders = group.map(({ holder }) => holder);
    return `${group[0].serial} on ${someOf(holders, most)}`;
  });
  return [
    ...painted(screen, firing ? 'bad' : 'wait', '  ', title.filter(Boolean).join(', ')),
    ...paragraph('    ', finding.summary, width),
    ...(finding.expected ? paragraph('    Expected ', finding.expected.serial, width) : []),
    ...withCount(staleLines, most).flatMap((line) => paragraph('    Stale    ', line, width)),
    ...(replicas.length ? paragraph('    On ', someOf(replicas, most), width) : []),
    ...finding.evidence.slice(0, 2 * most).flatMap((fact) => paragraph('    - ', fact, width)),
    ...moreLine(finding.evidence.length - 2 * most, 'fact', '    - '),
    // The remedy of a repaired finding only says that it is repaired.
    ...instructions(finding.repairedAt ? '    ' : '    Fix: ', finding.remedy, width),
  ];
}

const MOST_OPEN = 10;

/** A line for each of the worst findings of a fleet, for the commands that do not show findings in full. */
export function openLines(clusters: readonly BriefStatus[], screen: Screen): string[] {
  const open = openInFleet(clusters);
  if (open.length === 0) return [];
  const rows = open.slice(0, MOST_OPEN).map(({ cluster, finding, alike }): Cell[] => {
    const urgency = urgencyOf(finding);
    const where = clusters.length > 1 ? `${titleOf(cluster)}: ` : '';
    const more = alike > 0 ? `, and ${alike} more of the same cause` : '';
    const text = `${where}${finding.rule} for ${findingName(finding)}${more}`;
    return [{ text: urgency, tone: urgency === 'critical' ? 'bad' : 'wait' }, text];
  });
  const rest = sumBy(open.slice(MOST_OPEN), ({ alike }) => 1 + alike);
  return [
    ...painted(screen, 'strong', '', `Open at the last check: ${openTally(open)}`),
    ...grid([...rows, ...(rest > 0 ? [['', `and ${rest} more`]] : [])], screen, '  '),
    ...paragraph('  ', `For the cause and the fix of each: ${STATUS_VERBOSE}`, screen.width),
  ];
}

/** Each cause is said once for the subjects that share it, and each cure once for its causes. */
export function blindspotLines(
  title: string,
  tone: Tone,
  blindspots: Blindspot[],
  screen: Screen,
  { most = Infinity, moreIn = '--verbose' } = {},
): string[] {
  if (!blindspots.length) return [];
  const lines = [paint(screen, tone, `  ${title}`)];
  const cures = [...groupBy(blindspots, ({ cure }) => cure)];
  for (const [cure, cured] of cures.slice(0, 2 * most)) {
    const causes = [...groupBy(cured, ({ cause }) => cause)];
    const shown = causes.length > most + 1 ? causes.slice(0, most) : causes;
    for (const [cause, group] of shown) {
      const subjects = [...new Set(group.map(({ subject }) => subject))];
      lines.push(...paragraph('    - ', `${someOf(subjects, most)}: ${cause}`, screen.width));
    }
    if (shown.length < causes.length) lines.push(`    - and ${causes.length - shown.length} more (see ${moreIn})`);
    if (cure) lines.push(...paragraph('      Fix: ', cure, screen.width));
  }
  const rest = cures.slice(2 * most).flatMap(([, cured]) => cured).length;
  return rest ? [...lines, `    - and ${rest} more (see ${moreIn})`] : lines;
}
