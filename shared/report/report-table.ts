import { counted } from '../model/text.ts';
import { groupByArea } from './areas.ts';
import type { ClusterAudit, Report, Rotation, RotationVerdict, Violation } from './audit/audit.ts';
import { addRotationCounts } from './audit/totals.ts';
import { fleetVerdict } from './audit/verdict.ts';
import {
  GAP_WORDS,
  graceText,
  lengthText,
  meanCheckedShare,
  minuteText,
  outcomeText,
  percentText,
  periodText,
  periodVerdictText,
  rotationName,
  tookText,
  VERDICT_WORDS,
  verdictTally,
} from './audit/words.ts';
import { coverageText, totalCoverage } from './coverage.ts';
import { STATUS_WORDS, statusNow, statusTally } from './current-status.ts';
import { shortInventoryOf } from './inventory.ts';
import { inventoryLines } from './inventory-formats.ts';
import { silenceLines } from './silences.ts';
import { STATUS_VERBOSE } from './terminal/certificates.ts';
import { narrowingLines, notCoveredLines, unknownLines } from './terminal/coverage.ts';
import { openLines } from './terminal/findings.ts';
import {
  blocks,
  type Cell,
  fittedGrid,
  grid,
  headings,
  PLAIN,
  page,
  paint,
  painted,
  type Screen,
  STATUS_TONES,
  type Tone,
} from './terminal/screen.ts';
import { paragraph } from './terminal/width.ts';

const TONES: Record<RotationVerdict, Tone | undefined> = {
  late: 'bad',
  undetermined: 'unsure',
  'under-way': 'wait',
  overtaken: undefined,
  'in-time': 'good',
};

function rotationLines(rotations: Rotation[], screen: Screen): string[] {
  if (!rotations.length) return [];
  const notes = [...new Set(rotations.flatMap(({ note }) => note ?? []))];
  const mark = (note?: string): string => (note ? ` [${notes.indexOf(note) + 1}]` : '');
  const rows = rotations.map((rotation): Cell[] => [
    minuteText(rotation.when.latest),
    rotationName(rotation),
    tookText(rotation.took),
    graceText(rotation),
    { text: VERDICT_WORDS[rotation.verdict] + mark(rotation.note), tone: TONES[rotation.verdict] },
  ]);
  return [
    ...fittedGrid([headings('ROTATED', 'CERTIFICATE', 'LAST REPLICA', 'GRACE', 'VERDICT'), ...rows], 1, screen, '  '),
    ...notes.flatMap((note) => paragraph(` ${mark(note)} `, note, screen.width)),
  ];
}

const table = (titles: string[], rows: Cell[][], screen: Screen): string[] =>
  rows.length ? grid([headings(...titles), ...rows], screen, '  ') : [];

function violationLines(violations: Violation[], screen: Screen): string[] {
  const rows = violations.flatMap((one): Cell[][] => [
    [minuteText(one.firedAt), { text: `${one.rule}, ${outcomeText(one)}`, tone: one.ended ? undefined : 'bad' }],
    ['', one.summary],
  ]);
  return table(['FIRED', 'VIOLATION'], rows, screen);
}

function clusterLines(audit: ClusterAudit, report: Report, screen: Screen): string[] {
  const { currentStatus, rotations, violations, gaps } = audit;
  const now = currentStatus.retiredAt
    ? `left the fleet ${currentStatus.retiredAt}`
    : STATUS_WORDS[statusNow(currentStatus)];
  const groups = groupByArea<Rotation | Violation>([...rotations, ...violations]).map(({ name, items }) => {
    const rotated = items.filter((item) => 'verdict' in item);
    const fired = items.filter((item) => 'rule' in item);
    return [
      ...(name ? painted(screen, 'strong', '  ', name) : []),
      ...blocks(rotationLines(rotated, screen), violationLines(fired, screen)),
    ];
  });
  return blocks(
    [
      ...painted(screen, STATUS_TONES[audit.verdict], '', `${currentStatus.title} is ${periodVerdictText(audit)}`),
      ...paragraph('  ', `${verdictTally(audit.totals.rotations)}. Now: ${now}.`, screen.width),
      ...paragraph('  Covered: ', coverageText(audit.coverage), screen.width),
      ...narrowingLines([currentStatus], screen, false, '  '),
    ],
    ...groups,
    table(
      ['GAP FROM', 'TO', 'LENGTH', 'WHY'],
      gaps.map(({ from, to, kind }) => [minuteText(from), minuteText(to), lengthText(to - from), GAP_WORDS[kind]]),
      screen,
    ),
    unknownLines(currentStatus, screen, false, STATUS_VERBOSE),
    notCoveredLines(currentStatus, screen, false, STATUS_VERBOSE),
    inventoryLines(audit.shortInventory ?? shortInventoryOf(currentStatus), report.now, screen),
  );
}

export function renderReportTable(report: Report, screen: Screen = PLAIN): string {
  const { clusters, silences } = report;
  const verdict = fleetVerdict(clusters);
  const totals = [
    counted(clusters.flatMap(({ violations }) => violations).length, 'violation'),
    counted(silences.length, 'silence'),
    counted(clusters.flatMap(({ gaps }) => gaps).length, 'gap'),
    `checked ${percentText(meanCheckedShare(clusters))} of the time`,
  ];
  return page(
    [
      paint(screen, STATUS_TONES[verdict], `${STATUS_WORDS[verdict].toUpperCase()} from ${periodText(report)}`),
      statusTally(clusters.map((audit) => audit.verdict)),
      ...paragraph('', verdictTally(addRotationCounts(clusters.map((audit) => audit.totals.rotations))), screen.width),
      totals.join(', '),
      ...paragraph('Covered: ', coverageText(totalCoverage(clusters.map(({ coverage }) => coverage))), screen.width),
    ],
    openLines(
      clusters.map(({ currentStatus }) => currentStatus),
      screen,
    ),
    ...clusters.map((audit) => clusterLines(audit, report, screen)),
    silences.length ? [paint(screen, 'strong', 'Silences'), ...silenceLines(silences, report.now, screen)] : [],
  );
}
