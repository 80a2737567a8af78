import { groupBy } from '../model/group.ts';
import { STATUSES } from '../model/result.ts';
import { byText } from '../model/text.ts';
import { countCoverage, coverageText, totalCoverage } from './coverage.ts';
import { type CurrentStatus, findingsToShow, statusNotes, tally, titleOf } from './current-status.ts';
import { withLargeGroupsAbridged } from './finding-groups.ts';
import { areaLines, areasOffLines } from './terminal/areas.ts';
import { certificateLines, moreLine } from './terminal/certificates.ts';
import { blindspotLines, findingLines, some } from './terminal/findings.ts';
import { blocks, grid, PLAIN, page, paint, painted, type Screen, STATUS_TONES } from './terminal/screen.ts';
import { shortener } from './terminal/shorten.ts';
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
  const open = findingsToShow(cluster).sort((a, b) => byText(a.state, b.state));
  const findings = detail === 'all' ? open : withLargeGroupsAbridged(open);
  const [mostFindings, mostNames] = detail === 'all' ? [Infinity, Infinity] : [MOST_FINDINGS, MOST_NAMES];
  const { first, rest } = certificateLines(cluster, { now, screen, detail });
  return blocks(
    [
      ...painted(screen, STATUS_TONES[cluster.status], '', title),
      ...paragraph('  Covered: ', coverageText({ ...countCoverage(cluster), areasOff: [] }), screen.width),
      ...(cluster.warnings ?? []).flatMap((warning) => paragraph('  Warning: ', warning, screen.width)),
    ],
    first,
    ...findings.slice(0, mostFindings).map((finding) => findingLines(finding, now, screen, mostNames)),
    moreLine(findings.length - mostFindings, 'finding'),
    blindspotLines('Unknown', 'unsure', cluster.unknown, screen, mostNames),
    rest,
    areaLines(cluster, now, screen),
    blindspotLines('Not covered', 'faint', cluster.notCovered, screen, detail === 'all' ? Infinity : 3),
  );
}

function healthyLines(clusters: CurrentStatus[], screen: Screen): string[] {
  const title = shortener(clusters.map(titleOf), screen.width - 46, 'ends');
  const warned = groupBy(
    clusters.flatMap((cluster) => (cluster.warnings ?? []).map((warning) => ({ warning, name: titleOf(cluster) }))),
    ({ warning }) => warning,
  );
  const notCovered = clusters.flatMap((cluster) =>
    cluster.notCovered.map((blindspot) => ({ ...blindspot, subject: `${titleOf(cluster)} ${blindspot.subject}` })),
  );
  const cures = [...groupBy(notCovered, ({ cure }) => cure).values()].sort((a, b) => b.length - a.length);
  return blocks(
    grid(
      clusters.map((cluster) => [
        title(titleOf(cluster)),
        { text: cluster.status, tone: 'good' },
        statusNotes(cluster),
      ]),
      screen,
    ),
    [...warned].flatMap(([warning, group]) => {
      const names = group.map(({ name }) => name);
      return paragraph('  Warning: ', `${some(names, 3)}: ${warning}`, screen.width);
    }),
    blindspotLines('Not covered on compliant clusters', 'faint', cures.flat(), screen, 2),
  );
}

/** What was covered, and then how many clusters have each status. */
export function totalLines(clusters: readonly CurrentStatus[], screen: Screen): string[] {
  const coverage = { ...totalCoverage(clusters.map(countCoverage)), areasOff: [] };
  return [
    ...paragraph('Covered: ', coverageText(coverage), screen.width),
    ...areasOffLines(clusters, screen),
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
    return page(clusterLines(only, screen, verbose ? 'all' : 'brief'), areasOffLines(clusters, screen));
  const groups = groupBy(clusters, ({ status, findings }) => !verbose && status === 'compliant' && !findings.length);
  return page(
    healthyLines(groups.get(true) ?? [], screen),
    ...(groups.get(false) ?? [])
      .sort((a, b) => STATUSES.indexOf(b.status) - STATUSES.indexOf(a.status))
      .map((cluster) => clusterLines(cluster, screen, verbose ? 'all' : 'differences')),
    totalLines(clusters, screen),
  );
}
