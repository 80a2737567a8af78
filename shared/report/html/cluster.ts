import type { Blindspot } from '../../model/result.ts';
import { counted } from '../../model/text.ts';
import { areaLabel, byArea } from '../areas.ts';
import { type ClusterAudit, isAboutRotation, type PeriodVerdict, type Report } from '../audit/audit.ts';
import { noRotations, rotationCount } from '../audit/totals.ts';
import { percentText, periodVerdictText, timeText, verdictTally } from '../audit/words.ts';
import { coverageText } from '../coverage.ts';
import { findingsToShow, STATUS_WORDS, statusNotes, statusNow, unknownBelow } from '../current-status.ts';
import { withLargeGroupsAbridged } from '../finding-groups.ts';
import { type Content, type Markup, markup } from '../formats/markup.ts';
import { worstFindingFirst } from '../open-findings.ts';
import { chart } from './chart.ts';
import { type ChartData, chartDataOf, chartPeriods } from './chart-data.ts';
import { findingCard, leftOutFindings, steps } from './findings.ts';
import { areaTable, coverageTables, evidenceTables, inventoryTable, tableByArea } from './tables.ts';
import { trustFigures } from './trust.ts';

/** Each verdict has a shape as well as a colour. */
export const SIGNS: Record<PeriodVerdict, string> = { violation: '✕', unknown: '?', compliant: '✓' };

/** How much one cluster may show. */
export interface Limits {
  /** Of each table, and open findings. */
  rows: number;
  /** Charts of certificates that were in trouble, and of the others. */
  troubledCharts: number;
  otherCharts: number;
}

/** `complete` says that the audit lists every rotation, so that this certificate's can be counted. */
function figure(data: ChartData, report: Report, complete: boolean): Markup {
  const periods = chartPeriods(data, report, 4);
  const replicas = data.lanes.filter(({ stage, segments }) => stage === 'replica' && segments.at(-1)?.to === report.to);
  const stale = replicas.filter(({ segments }) => segments.at(-1)?.condition === 'overdue').length;
  const drawn = data.rotations.filter(({ when }) =>
    periods.some(({ from, to }) => from <= when.latest && when.latest < to),
  ).length;
  const counts = noRotations();
  for (const { verdict } of data.rotations) counts[verdict]++;
  const notes = [
    areaLabel(data),
    data.component,
    complete && data.rotations.length > 0 && verdictTally(counts),
    drawn > 0 && drawn < data.rotations.length && `${drawn} drawn`,
  ];
  return markup`<figure><figcaption><h4>${data.certificate} <small>${notes.filter(Boolean).join(' · ')}</small></h4>${
    stale > 0 && markup`<strong>${stale} of ${counted(replicas.length, 'replica')} stale past grace</strong>`
  }</figcaption>${periods.map((period) => chart(data, period))}</figure>`;
}

/** Of the priorities that `chartDataOf` gives, the least that means trouble. */
const TROUBLE = 3;
const MOST_OPEN_CHARTS = 8;
const MOST_IN_INVENTORY = 100;

function figures(audit: ClusterAudit, report: Report, limits: Limits): { main: Content; rest: Content } {
  const charts = chartDataOf(audit, report.to).sort((a, b) => b.priority - a.priority);
  const troubled = charts.filter(({ priority }) => priority >= TROUBLE).slice(0, limits.troubledCharts);
  const others = charts.filter(({ priority }) => priority < TROUBLE).slice(0, limits.otherCharts);
  const changed = others.filter(({ priority }) => priority > 0).length;
  const leading = troubled.length ? troubled : others.splice(0, Math.min(MOST_OPEN_CHARTS, changed || 1));
  const complete = audit.rotations.length === rotationCount(audit.totals.rotations);
  const draw = (all: ChartData[]): Markup[] => all.map((data) => figure(data, report, complete));
  const stillOpen = new Set(audit.currentStatus.findings.filter(isAboutRotation).map(({ certificate }) => certificate));
  const isFinished = (data: ChartData): boolean => data.priority === TROUBLE && !stillOpen.has(data.certificate);
  const finished = leading.filter(isFinished);
  const undrawn = charts.length - leading.length - others.length;
  return {
    main: [
      draw(leading.filter((data) => !isFinished(data))),
      finished.length > 0 && [markup`<p class="title">Finished incidents</p>`, draw(finished)],
    ],
    rest: [
      others.length > 0 &&
        markup`<details class="more"><summary>${counted(others.length, 'more certificate')}</summary>${draw(others.sort(byArea))}</details>`,
      undrawn > 0 && markup`<p class="note">Not drawn, to keep the page small: ${counted(undrawn, 'certificate')}.</p>`,
    ],
  };
}

const blindspotTable = (caption: string, blindspots: Blindspot[], most: number) =>
  tableByArea({
    caption,
    headings: ['What', 'Why', 'Cure'],
    items: blindspots.slice(0, most),
    total: blindspots.length,
    elsewhere: 'the JSON format has them all',
    cells: ({ subject, cause, cure, accepted }) => [
      subject,
      cause,
      accepted === undefined ? steps(cure ? [cure] : []) : `Accepted: ${accepted}`,
    ],
  });

/** The charts, findings and tables of one cluster. */
export function clusterDetail(audit: ClusterAudit, report: Report, limits: Limits): Markup {
  const { currentStatus } = audit;
  const { rows } = limits;
  const { main, rest } = figures(audit, report, limits);
  const findings = withLargeGroupsAbridged(findingsToShow(currentStatus)).sort(worstFindingFirst);
  const shown = findings.slice(0, rows);
  // Those of a single cluster are all at the top of the page.
  const isListedAbove = report.clusters.length === 1 && !currentStatus.retiredAt;
  const open = findings.length > 0 &&
    !isListedAbove && [
      markup`<p class="title">Open at the last check</p>`,
      shown.map((finding) => findingCard(finding)),
      leftOutFindings(findings.length - rows),
    ];
  const trust = trustFigures(audit, report, limits.troubledCharts);
  const { notCovered } = currentStatus;
  const eachGap =
    notCovered.length > 0 &&
    markup`<details class="more"><summary>Each gap</summary>${blindspotTable('Not covered', notCovered, rows)}</details>`;
  const trustLeads = audit.violations.some(({ rule }) => rule === 'trust-not-reflected');
  return markup`${open}${trustLeads && trust}${main}${!trustLeads && trust}${blindspotTable('Unknown', unknownBelow(shown, currentStatus), rows)}${areaTable(audit, rows)}${rest}${evidenceTables(audit, rows)}${coverageTables(audit, rows)}${eachGap}${inventoryTable(audit, Math.min(rows, MOST_IN_INVENTORY))}`;
}

const NO_DETAIL = markup`<p>Its detail is left out to keep the page small. A report with --cluster has it.</p>`;

export function clusterSection(
  audit: ClusterAudit,
  { id, open, detail = NO_DETAIL }: { id: string; open: boolean; detail?: Markup },
): Markup {
  const { verdict, currentStatus, totals, coverage } = audit;
  const labels = Object.entries(currentStatus.labels).map((pair) => pair.join('='));
  const place = [currentStatus.profile, currentStatus.account, currentStatus.region, ...labels]
    .filter(Boolean)
    .join(' · ');
  const checkedAt = Date.parse(currentStatus.checkedAt);
  const checked = checkedAt ? `last checked ${timeText(checkedAt)}` : 'no result can be read';
  const status = STATUS_WORDS[statusNow(currentStatus)];
  const now = currentStatus.retiredAt
    ? `left the fleet ${currentStatus.retiredAt.slice(0, 10)}`
    : `now ${status}: ${currentStatus.old ? checked : statusNotes(currentStatus, coverage)}`;
  const rules = new Set(audit.violations.map(({ rule }) => rule));
  return markup`<details class="cluster" id="${id}" data-status="${verdict}" data-words="${[place, ...rules].join(' ')}"${open && markup` open`}>
    <summary><span class="badge ${verdict}">${SIGNS[verdict]} ${verdict}</span><h3>${currentStatus.title}</h3><span>${
      totals.violations > 0 && markup`<b class="late">${counted(totals.violations, 'violation')}</b> · `
    }${verdictTally(totals.rotations)} · checked ${percentText(audit.checkedShare)}</span><span>${now}</span></summary>
    <div class="body"><p class="note">For this period, ${periodVerdictText(audit)}. Covered: ${coverageText(coverage)}.<br>${[place, checked].filter(Boolean).join(' · ')}</p>
    ${detail}</div></details>\n`;
}
