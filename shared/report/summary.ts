import { sum } from 'es-toolkit/math/sum';
import { clip, counted, printable } from '../model/text.ts';
import { formatDay, formatDuration } from '../model/time.ts';
import { type ClusterAudit, type Gap, isViolation, type Report, ROTATION_VERDICTS } from './audit/audit.ts';
import { addRotationCounts, rotationCount } from './audit/totals.ts';
import {
  GAP_WORDS,
  graceText,
  lengthText,
  meanCheckedShare,
  outcomeText,
  percentText,
  periodText,
  rotationName,
  scopeText,
  timeText,
  tookText,
  VERDICT_WORDS,
  verdictTally,
} from './audit/words.ts';
import { coverageText, proofText, totalCoverage } from './coverage.ts';
import { statusNow, statusTally, tally } from './current-status.ts';
import { withLargeGroupsAbridged } from './finding-groups.ts';
import { fleetRisks, isInPeriod } from './forecast/forecast.ts';
import { USUAL_PERIOD } from './forecast/risks.ts';
import { daysAway, headline, othersText } from './forecast/words.ts';
import { gapCauseText } from './gap-causes.ts';
import { narrowingTexts } from './narrowing.ts';
import { worstFindingFirst } from './open-findings.ts';

/** With these, seven sections and the forecast's lines stay under the 256 KiB of an SNS message, whatever their characters. */
const MOST_ITEMS = 30;
const ITEM_LENGTH = 800;
const ITEM_BYTES = 1100;

function itemText(item: string): string {
  const text = clip(printable(item), ITEM_LENGTH);
  return Buffer.byteLength(text) > ITEM_BYTES ? clip(text, ITEM_BYTES / 4) : text;
}

/** `count` also counts the items that an abridged report has dropped, and findings that are shown as one. */
function section(title: string, items: string[], count = 0): string[] {
  const total = Math.max(count, items.length);
  if (!total) return [];
  const lines = items.slice(0, MOST_ITEMS).map((item) => `- ${itemText(item)}`);
  const rest = total > lines.length ? [`- and ${total - lines.length} more`] : [];
  return [[`${title} (${total})`, ...lines, ...rest].join('\n')];
}

function uncheckedItems({ currentStatus, totals }: ClusterAudit): string[] {
  const times = Object.entries(totals.gapTime).map(
    ([kind, length]) => `${lengthText(length)} (${GAP_WORDS[kind as Gap['kind']]})`,
  );
  const [unknown, ...others] = currentStatus.unknown;
  const now =
    unknown && `unknown now: ${unknown.subject}: ${unknown.cause}${others.length ? ` And ${others.length} more.` : ''}`;
  const parts = [times.join(', '), now].filter(Boolean);
  return parts.length ? [`${currentStatus.title}: ${parts.join('; ')}`] : [];
}

const MOST_RISKS = 5;

function forecastSection({ clusters, now }: Report, where: string): string[] {
  const fleet = clusters.flatMap(({ forecast }) => forecast ?? []);
  const question = { now, within: USUAL_PERIOD };
  const shown = fleetRisks(fleet)
    .filter((risk) => isInPeriod(risk, question))
    .slice(0, MOST_RISKS);
  if (shown.length === 0) return [];
  const lines = shown.map((risk) => {
    const when = `${formatDay(risk.at)} (${daysAway(risk.at, now)})`;
    return `- ${itemText([`${when}, ${risk.cluster}: ${risk.summary}`, ...othersText(risk)].join(' '))}`;
  });
  const title = `FORECAST: ${headline(fleet, question)}`;
  return [[title, ...lines, `With their cures${where}:`, '$ rotawatch forecast'].join('\n')];
}

/** The daily message, in plain text that reads well on a phone. The subject is short ASCII, as SNS needs. `where` follows "In full". */
export function renderSummary(
  report: Report,
  where = ", with this stack's --table",
): { subject: string; body: string } {
  const { clusters } = report;
  const active = clusters.map(({ currentStatus }) => currentStatus).filter(({ retiredAt }) => !retiredAt);
  const rotations = clusters
    .flatMap(({ currentStatus, rotations }) =>
      rotations.map((rotation) => ({ ...rotation, cluster: currentStatus.title })),
    )
    .sort(
      (a, b) =>
        ROTATION_VERDICTS.indexOf(a.verdict) - ROTATION_VERDICTS.indexOf(b.verdict) ||
        (b.took.most ?? 0) - (a.took.most ?? 0),
    );
  const findings = active
    .flatMap(({ title, findings }) =>
      withLargeGroupsAbridged(findings).map((finding) => ({ ...finding, cluster: title })),
    )
    .sort(worstFindingFirst);
  const counts = addRotationCounts(clusters.map(({ totals }) => totals.rotations));
  const coverage = totalCoverage(
    clusters.filter(({ currentStatus }) => !currentStatus.retiredAt).map((audit) => audit.coverage),
  );
  const stillFiring = active
    .flatMap((one) => one.findings)
    .filter((finding) => finding.state === 'firing' && isViolation(finding)).length;
  const allWell = active.length > 0 && active.every((one) => statusNow(one) === 'compliant');
  const fleet = allWell
    ? [
        `${counted(active.length, 'cluster')} compliant`,
        counted(coverage.certificates, 'certificate'),
        proofText(coverage.proofs, ['unseen']),
      ]
        .filter(Boolean)
        .join(', ')
    : tally(active);

  const body = [
    [
      periodText(report),
      '',
      `For this period, ${statusTally(clusters.map(({ verdict }) => verdict))}. Checked ${percentText(meanCheckedShare(clusters))} of the time.`,
      `Now, ${tally(active)}.`,
      `Covered: ${coverageText(coverage)}.`,
      `${verdictTally(counts)}.`,
    ].join('\n'),
    ...section(
      'OPEN FINDINGS',
      findings.map(({ cluster, rule, state, severity, silencedBy, since, summary }) => {
        const facts = [
          state,
          severity,
          `since ${timeText(Date.parse(since))}`,
          silencedBy && `silenced by ${silencedBy}`,
        ];
        return `${cluster}: ${rule} (${facts.filter(Boolean).join(', ')}). ${summary}`;
      }),
      sum(active.map((one) => one.findings.length)),
    ),
    ...section('COULD NOT BE CHECKED', clusters.flatMap(uncheckedItems)),
    ...forecastSection(report, where),
    ...section(
      'FIRED AND ENDED',
      clusters.flatMap(({ currentStatus, violations }) =>
        violations
          .filter(({ ended }) => ended)
          .map((one) => `${currentStatus.title}: ${one.rule}, ${outcomeText(one)}. ${one.summary}`),
      ),
      sum(clusters.map(({ totals }) => totals.violations)) - stillFiring,
    ),
    ...section(
      'ROTATIONS, WITH THE TIME TO THE LAST REPLICA',
      rotations.map(
        (one) =>
          `${one.cluster}: ${rotationName(one)}: ${VERDICT_WORDS[one.verdict]}, ${tookText(one.took)} (grace ${graceText(one)})`,
      ),
      rotationCount(counts),
    ),
    ...section(
      'SILENCES',
      report.silences.map((one) => `${scopeText(one)}, until ${timeText(one.endsAt)}, by ${one.by}: ${one.reason}`),
    ),
    ...section('NOT COVERED, BY CAUSE', coverage.gaps.map(gapCauseText)),
    ...section('TAKEN OUT OF THE CHECKS', narrowingTexts(active, 3)),
    `In full${where}:\n$ rotawatch report --since ${formatDuration(report.now - report.from)}`,
  ];
  const subject = `rotawatch summary: ${fleet}${counts.late ? `; ${counts.late} late` : ''}`;
  return { subject: subject.slice(0, 99), body: `${body.join('\n\n')}\n` };
}
