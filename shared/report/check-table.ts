import { groupBy } from '../model/group.ts';
import { STATUSES } from '../model/result.ts';
import { someOf } from '../model/text.ts';
import { countCoverage, coverageText, totalCoverage } from './coverage.ts';
import {
  type CountedStatus,
  type CurrentStatus,
  findingsToShow,
  statusNotes,
  tally,
  titleOf,
  unknownBelow,
} from './current-status.ts';
import { withLargeGroupsAbridged } from './finding-groups.ts';
import { worstFindingFirst } from './open-findings.ts';
import { areaLines } from './terminal/areas.ts';
import { certificateLines, moreLine } from './terminal/certificates.ts';
import {
  fleetNotCoveredLines,
  narrowingLines,
  notCoveredLines,
  trustNotJudgedLines,
  unknownLines,
} from './terminal/coverage.ts';
import { findingLines } from './terminal/findings.ts';
import { blocks, fittedGrid, PLAIN, page, paint, painted, type Screen, STATUS_TONES } from './terminal/screen.ts';
import { paragraph } from './terminal/width.ts';

export interface TableOptions {
  screen?: Screen;
  /** Every holder of every certificate of every cluster. */
  verbose?: boolean;
}

const MOST_FINDINGS = 15;
const MOST_NAMES = 8;

export function clusterLines(
  cluster: CurrentStatus,
  screen: Screen,
  detail: 'differences' | 'brief' | 'all',
): string[] {
  const now = Date.parse(cluster.checkedAt);
  const notes = [
    cluster.profile && `profile ${cluster.profile}`,
    cluster.asleep && 'asleep',
    cluster.old && 'OLD',
  ].filter(Boolean);
  const title = `${titleOf(cluster)}: ${cluster.status.toUpperCase()}${notes.length ? ` (${notes.join(', ')})` : ''}`;
  const open = findingsToShow(cluster).sort(worstFindingFirst);
  const findings = detail === 'all' ? open : withLargeGroupsAbridged(open);
  const [mostFindings, mostNames] = detail === 'all' ? [Infinity, Infinity] : [MOST_FINDINGS, MOST_NAMES];
  const shown = findings.slice(0, mostFindings);
  const { above, others, rest } = certificateLines(cluster, shown, { now, screen, detail });
  return blocks(
    [
      ...painted(screen, STATUS_TONES[cluster.status], '', title),
      ...paragraph('  Covered: ', coverageText(countCoverage(cluster)), screen.width),
      ...(cluster.warnings ?? []).flatMap((warning) => paragraph('  Warning: ', warning, screen.width)),
    ],
    ...shown.flatMap((finding) => [above(finding), findingLines(finding, now, screen, mostNames)]),
    moreLine(findings.length - mostFindings, 'finding'),
    unknownLines({ ...cluster, unknown: unknownBelow(shown, cluster) }, screen, detail === 'all'),
    others,
    rest,
    areaLines(cluster, now, screen),
    notCoveredLines(cluster, screen, detail === 'all'),
    trustNotJudgedLines(cluster, screen, detail === 'all'),
  );
}

function healthyLines(clusters: CurrentStatus[], screen: Screen): string[] {
  const warned = groupBy(
    clusters.flatMap((cluster) => (cluster.warnings ?? []).map((warning) => ({ warning, name: titleOf(cluster) }))),
    ({ warning }) => warning,
  );
  return blocks(
    fittedGrid(
      clusters.map((cluster) => [titleOf(cluster), { text: cluster.status, tone: 'good' }, statusNotes(cluster)]),
      0,
      screen,
    ),
    [...warned].flatMap(([warning, group]) => {
      const names = group.map(({ name }) => name);
      return paragraph('  Warning: ', `${someOf(names, 3)}: ${warning}`, screen.width);
    }),
    fleetNotCoveredLines('Not covered on compliant clusters', clusters, screen),
  );
}

/** What was covered and what narrows it, and then how many clusters have each status. */
export function totalLines(clusters: readonly CountedStatus[], screen: Screen, verbose = false): string[] {
  const coverage = totalCoverage(clusters.map(countCoverage));
  return [
    ...paragraph('Covered: ', coverageText(coverage), screen.width),
    ...narrowingLines(clusters, screen, verbose),
    paint(screen, 'strong', tally(clusters)),
  ];
}

/** One cluster in full. Of a fleet, a line for each healthy cluster and then the others, so the worst stays in sight. */
export function renderCheckTable(
  clusters: readonly CurrentStatus[],
  { screen = PLAIN, verbose }: TableOptions = {},
): string {
  const [only] = clusters;
  if (only && clusters.length === 1)
    return page(clusterLines(only, screen, verbose ? 'all' : 'brief'), narrowingLines(clusters, screen, verbose));
  const groups = groupBy(clusters, ({ status, findings }) => !verbose && status === 'compliant' && !findings.length);
  return page(
    healthyLines(groups.get(true) ?? [], screen),
    ...(groups.get(false) ?? [])
      .sort((a, b) => STATUSES.indexOf(b.status) - STATUSES.indexOf(a.status))
      .map((cluster) => clusterLines(cluster, screen, verbose ? 'all' : 'differences')),
    totalLines(clusters, screen, verbose),
  );
}
