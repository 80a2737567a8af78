import { createHash } from 'node:crypto';
import { chunk } from 'es-toolkit/array/chunk';
import { sum } from 'es-toolkit/math/sum';
import { counted } from '../../model/text.ts';
import type { ClusterAudit, Report } from '../audit/audit.ts';
import { addRotationCounts, rotationCount } from '../audit/totals.ts';
import { fleetVerdict } from '../audit/verdict.ts';
import { meanCheckedShare, percentText, periodText, timeText } from '../audit/words.ts';
import { coverageText, totalCoverage } from '../coverage.ts';
import { STATUS_WORDS, statusTally, tally } from '../current-status.ts';
import { type Markup, markup, trusted } from '../formats/markup.ts';
import { narrowingTexts } from '../narrowing.ts';
import { SIGNS } from './cluster.ts';
import { openSection } from './findings.ts';
import { forecastSection } from './forecast.ts';
import { SCRIPT } from './script.ts';
import { clusterSections, tile } from './sections.ts';
import { STYLE } from './style.ts';
import { silenceTable } from './tables.ts';

const hashOf = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

const PATTERNS = markup`<svg class="defs" aria-hidden="true"><defs>
  <pattern id="stale" width="7" height="7" patternUnits="userSpaceOnUse" patternTransform="rotate(45)"><rect width="2" height="7" fill="#b45309" opacity=".55"/></pattern>
  <pattern id="overdue" width="12" height="12" patternUnits="userSpaceOnUse" patternTransform="rotate(45)"><rect width="12" height="12" fill="#b91c1c"/><rect width="5" height="12" fill="#921414"/></pattern>
  <pattern id="gap" width="5" height="5" patternUnits="userSpaceOnUse"><rect width="5" height="5" fill="#fff" opacity=".62"/><circle cx="2.5" cy="2.5" r=".9" fill="#64748b"/></pattern>
  </defs></svg>`;

const LEGEND = markup`<p class="legend">
  <span><svg aria-hidden="true"><rect class="v0" width="13" height="14"/><rect class="v1" x="13" width="13" height="14"/></svg> a letter and a colour for each serial</span>
  <span><svg aria-hidden="true"><rect fill="url(#stale)" width="26" height="14"/></svg> superseded</span>
  <span><svg aria-hidden="true"><rect fill="url(#overdue)" width="26" height="14"/></svg> past grace</span>
  <span><svg aria-hidden="true"><rect fill="url(#gap)" width="26" height="14"/></svg> not checked</span>
  <span>▲ restart</span><span>Quiet time is drawn shorter.</span></p>`;

function headline({ clusters }: Report): string {
  if (!clusters.length) return 'No cluster is being checked';
  if (meanCheckedShare(clusters) === 0 && fleetVerdict(clusters) === 'unknown') return 'Nothing was checked';
  const verdict = fleetVerdict(clusters);
  const count = clusters.filter((audit) => audit.verdict === verdict).length;
  const of = count < clusters.length ? `${count} of ${counted(clusters.length, 'cluster')}` : counted(count, 'cluster');
  return `${of} ${count === 1 ? 'is' : 'are'} ${STATUS_WORDS[verdict]}`;
}

function totals({ clusters }: Report): Markup {
  const counts = addRotationCounts(clusters.map((audit) => audit.totals.rotations));
  const violations = sum(clusters.map((audit) => audit.totals.violations));
  const figures: [label: string, value: string | number, tone?: string | false][] = [
    ['rotations in time', `${counts['in-time']} of ${rotationCount(counts)}`],
    ['late', counts.late, counts.late > 0 && 'late'],
    ['undetermined', counts.undetermined],
    ['under way or overtaken', counts['under-way'] + counts.overtaken],
    [violations === 1 ? 'violation' : 'violations', violations, violations > 0 && 'late'],
    ['of the period checked', percentText(meanCheckedShare(clusters))],
  ];
  return markup`<dl class="totals">${figures.map(([label, value, tone]) => markup`<div><dt>${label}</dt><dd class="${tone}">${value}</dd></div>`)}</dl>`;
}

/** A shorter list is its own overview. */
const FEWEST_TILES = 10;

/** The tiles are a shortcut for the pointer. The list below has the same for the keyboard and for screen readers. */
function overview(clusters: ClusterAudit[], listed: number): Markup | false {
  if (clusters.length < 2) return false;
  const tiles = clusters.slice(0, listed).map(tile);
  const currentStatuses = clusters.map(({ currentStatus }) => currentStatus).filter(({ retiredAt }) => !retiredAt);
  return markup`<p class="note">For this period, ${statusTally(clusters.map(({ verdict }) => verdict))}. Now, ${tally(currentStatuses)}.</p><div class="tiles" aria-hidden="true"${clusters.length < FEWEST_TILES && markup` hidden`}>${tiles}</div>
    <search hidden><label>Filter <input type="search" id="words" placeholder="name, label or rule"></label>
    <label>Verdict <select id="status"><option value="">any</option>${Object.keys(SIGNS).map((status) => markup`<option>${status}</option>`)}</select></label>
    <output id="shown"></output></search>`;
}

/** What the open findings, the clusters and the silences may take. With the rest, a page stays under 10 MB. */
const MOST_BYTES = 9_000_000;

function leftOutNote(unlisted: ClusterAudit[], withoutDetail: number): Markup | false {
  const parts = [
    withoutDetail > 0 && `the detail of ${counted(withoutDetail, 'cluster')}`,
    unlisted.length > 0 && `all of ${statusTally(unlisted.map(({ verdict }) => verdict))}`,
  ].filter(Boolean);
  return (
    parts.length > 0 &&
    markup`<p class="left-out">Left out to keep the page small: ${parts.join(', and ')}. The totals count everything. A report with --cluster or --label has more, and the CSV and JSON formats have it all.</p>`
  );
}

const SECTIONS_IN_A_PART = 100;

export function renderHtml(report: Report): string {
  return [...renderHtmlInParts(report)].join('');
}

/** One page that loads nothing, and in which only its own script can run. */
export function* renderHtmlInParts(report: Report): Iterable<string> {
  const { clusters, unread } = report;
  const verdict = fleetVerdict(clusters);
  const text = headline(report);
  const coverage = totalCoverage(clusters.map((audit) => audit.coverage));
  const narrowing = narrowingTexts(
    clusters.map(({ currentStatus }) => currentStatus),
    3,
  ).map((line) => markup`<p class="note">${line}</p>`);
  const silences = markup`${silenceTable(report)}`;
  const lead = markup`${openSection(report)}${forecastSection(report)}`;
  const { sections, withoutDetail } = clusterSections(
    report,
    MOST_BYTES - Buffer.byteLength(lead.source + silences.source),
  );
  const policy = `default-src 'none'; style-src ${hashOf(STYLE)}; script-src ${hashOf(SCRIPT)}; img-src data:; base-uri 'none'; form-action 'none'`;
  yield markup`<!doctype html>
    <html lang="en"><head><meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${trusted(policy)}">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <title>rotawatch: ${text}</title><link rel="icon" href="data:,">
    <style>${trusted(STYLE)}</style></head>
    <body>${PATTERNS}<header><p class="note"><b>rotawatch</b> · certificate rotation from ${periodText(report)}</p>
    <h1><span class="sign ${verdict}" aria-hidden="true">${SIGNS[verdict]}</span><span>${text} <small>for this period</small></span></h1>
    <p class="covered">Covered at the last check: ${coverageText(coverage)}.${unread > 0 && ` The report ran out of time before it had read ${counted(unread, 'cluster')}.`}</p>${narrowing}</header>
    <main>${lead}
    <h2>Clusters in this period, worst first</h2>${totals(report)}${leftOutNote(clusters.slice(sections.length), withoutDetail)}${overview(clusters, sections.length)}${LEGEND}\n`
    .source;
  for (const some of chunk(sections, SECTIONS_IN_A_PART)) yield markup`${some}`.source;
  yield markup`${silences}</main>
    <footer class="note">Made ${timeText(report.now)}. Times are UTC. A verdict is on the period, and “now” is the last check. Unknown means that no violation was seen, but too little was checked to rule one out. The time to the last replica is a range, because a change is seen only by the next check. Undetermined means that the checks allow both in time and late, or that no replica was seen. A certificate is proven if every ready replica was seen and compared with its source, seen if no source could be read, sampled if only a balancer or some replicas answered, stored if only what is stored was judged, and unseen if something should serve it and nothing was seen to.</footer>
    <script>${trusted(SCRIPT)}</script></body></html>\n`.source;
}
