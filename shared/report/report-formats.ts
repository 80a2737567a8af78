import type { Between } from '../model/history.ts';
import { withRemedyTexts } from '../model/remedy-text.ts';
import { listed } from '../model/text.ts';
import { type Duration, formatInstant, type Instant } from '../model/time.ts';
import { byArea } from './areas.ts';
import {
  type ClusterAudit,
  type Report,
  ROTATION_VERDICTS,
  type Rotation,
  type RotationVerdict,
} from './audit/audit.ts';
import { uncheckedTime } from './audit/totals.ts';
import { fleetVerdict } from './audit/verdict.ts';
import {
  GAP_WORDS,
  graceText,
  lengthText,
  outcomeText,
  periodVerdictText,
  rotationName,
  scopeText,
  tookText,
  VERDICT_WORDS,
} from './audit/words.ts';
import { coverageText, totalCoverage } from './coverage.ts';
import {
  coverageProperties,
  GAPS_HELP,
  gapSamples,
  NARROWING_HELP,
  narrowingCases,
  narrowingSamples,
  PROOF_COLUMNS,
  PROOFS_HELP,
  proofCells,
  proofSamples,
} from './coverage-records.ts';
import { statusNow } from './current-status.ts';
import { type CsvRow, renderCsv } from './formats/csv.ts';
import { renderJson } from './formats/json.ts';
import { renderJunit, type TestCase } from './formats/junit.ts';
import { gauge, type Sample } from './formats/prometheus.ts';
import { gapCauseWords, gapCountTexts } from './gap-causes.ts';
import { inventoryOf } from './inventory.ts';
import { narrowingOf } from './narrowing.ts';
import { publicSilence } from './silences.ts';

const time = (at: Instant | undefined) => (at === undefined ? undefined : formatInstant(at));
const seconds = (duration: Duration | undefined) => (duration === undefined ? undefined : duration / 1000);
const between = (when: Between | undefined) => when && { earliest: time(when.earliest), latest: time(when.latest) };

function publicRotation({ when, grace, deadline, took, reflected, endedAt, takenUp, ...rest }: Rotation) {
  return {
    ...rest,
    when: between(when),
    graceSeconds: seconds(grace),
    deadline: time(deadline),
    tookSeconds: { least: seconds(took.least), most: seconds(took.most) ?? null },
    reflected: between(reflected) ?? null,
    endedAt: time(endedAt) ?? null,
    takenUp: takenUp.map(({ holder, by }) => ({ holder, by: time(by) })),
  };
}

function json(report: Report): string {
  const clusters = report.clusters.map((audit) => {
    const {
      certificates: _certificates,
      internalCertificates: _internal,
      replicas: _replicas,
      ...currentStatus
    } = withRemedyTexts(audit.currentStatus);
    return {
      verdict: audit.verdict,
      ...currentStatus,
      checkedShare: audit.checkedShare,
      coverage: audit.coverage,
      groups: audit.totals.groups,
      rotations: audit.rotations.map(publicRotation),
      violations: audit.violations.map((one) => ({
        ...one,
        since: time(one.since),
        firedAt: time(one.firedAt),
        ended: one.ended ? { ...one.ended, at: time(one.ended.at) } : null,
      })),
      restarts: audit.restarts.map((restart) => ({ ...restart, at: time(restart.at) })),
      gaps: audit.gaps.map(({ kind, from, to }) => ({ kind, from: time(from), to: time(to) })),
      inventory: inventoryOf(audit.currentStatus),
    };
  });
  const period = { from: time(report.from), to: time(report.to), generatedAt: time(report.now) };
  return renderJson({
    verdict: fleetVerdict(report.clusters),
    ...period,
    coverage: totalCoverage(report.clusters.map(({ coverage }) => coverage)),
    clusters,
    silences: report.silences.map(publicSilence),
  });
}

const COLUMNS = [
  'record',
  'cluster',
  'component',
  'subject',
  'start',
  'end',
  'outcome',
  'least_seconds',
  'most_seconds',
  'grace_seconds',
  'deadline',
  'old_serial',
  'new_serial',
  'detail',
  'verdict',
  'checked_share',
  'area',
  'namespace',
  'replica',
  ...PROOF_COLUMNS,
] as const;
type Row = CsvRow<(typeof COLUMNS)[number]>;

const verdictMessage = (audit: ClusterAudit): string =>
  `For the period, ${periodVerdictText(audit)}. Covered at the last check: ${coverageText(audit.coverage)}.`;

function csvRows(audit: ClusterAudit, report: Report): Row[] {
  const { currentStatus, rotations, violations, gaps } = audit;
  const rows: Row[] = [
    {
      record: 'cluster',
      start: time(report.from),
      end: time(report.to),
      outcome: currentStatus.retiredAt ? 'retired' : statusNow(currentStatus),
      detail: verdictMessage(audit),
      verdict: audit.verdict,
      checked_share: audit.checkedShare,
      ...proofCells(audit.coverage),
    },
    ...rotations.toSorted(byArea).map((one) => ({
      record: 'rotation',
      component: one.component,
      subject: one.certificate,
      start: time(one.when.latest),
      end: time(one.endedAt),
      outcome: one.verdict,
      least_seconds: seconds(one.took.least),
      most_seconds: seconds(one.took.most),
      grace_seconds: seconds(one.grace),
      deadline: time(one.deadline),
      old_serial: one.from?.serial,
      new_serial: one.to.serial,
      detail: one.note,
      area: one.area,
      namespace: one.namespace,
      replica: one.replica,
    })),
    ...violations.toSorted(byArea).map((one) => ({
      record: 'violation',
      component: one.component,
      subject: one.rule,
      start: time(one.firedAt),
      end: time(one.ended?.at),
      outcome: one.ended?.as ?? 'firing',
      detail: one.summary + (one.silencedBy ? ` Silenced by ${one.silencedBy}.` : ''),
      area: one.area,
      namespace: one.namespace,
    })),
    ...gaps.map(({ kind, from, to }) => ({
      record: 'gap',
      start: time(from),
      end: time(to),
      outcome: kind,
      detail: GAP_WORDS[kind],
    })),
    ...audit.coverage.gaps.map((cause) => ({
      record: 'not-covered',
      subject: listed(gapCountTexts(cause.counts)),
      outcome: gapCauseWords(cause),
      detail: cause.cure,
    })),
    ...narrowingOf(currentStatus).map(({ by, subject, reason, until }) => ({
      record: 'narrowed',
      subject,
      end: until,
      outcome: by,
      detail: reason,
    })),
  ];
  return rows.map((row) => ({ ...row, cluster: currentStatus.title }));
}

function csv(report: Report): string {
  const silences = report.silences.map((one) => ({
    record: 'silence',
    subject: scopeText(one),
    start: time(one.startsAt),
    end: time(one.endsAt),
    outcome: one.endsAt > report.now ? 'active' : 'ended',
    detail: `${one.id} by ${one.by}${one.endedBy ? `, ended by ${one.endedBy}` : ''}: ${one.reason}`,
  }));
  return renderCsv(COLUMNS, [...report.clusters.flatMap((audit) => csvRows(audit, report)), ...silences]);
}

const OUTCOMES: Record<RotationVerdict, 'failure' | 'error' | 'skipped' | undefined> = {
  late: 'failure',
  undetermined: 'error',
  'under-way': 'skipped',
  overtaken: 'skipped',
  'in-time': undefined,
};

function testCases(audit: ClusterAudit, { to }: Report): TestCase[] {
  const { verdict, rotations, violations, gaps } = audit;
  const cases: TestCase[] = [
    ...(gaps.length ? [] : [{ name: 'checked throughout' }]),
    ...rotations.map((one): TestCase => {
      const lateAfterPeriod = one.verdict === 'late' && one.deadline > to;
      const kind = lateAfterPeriod || one.excused ? 'skipped' : OUTCOMES[one.verdict];
      const message = `${VERDICT_WORDS[one.verdict]}: ${tookText(one.took)}, with a grace of ${graceText(one)}`;
      return {
        name: `rotation of ${rotationName(one)} at ${time(one.when.latest)}`,
        outcome: kind && { kind, message },
      };
    }),
    ...violations.map(
      (one): TestCase => ({
        name: `${one.rule} ${one.id} at ${time(one.firedAt)}`,
        outcome: { kind: 'failure', message: one.summary, details: [outcomeText(one)] },
      }),
    ),
    ...gaps.map(
      ({ kind, from, to }): TestCase => ({
        name: `gap from ${time(from)}`,
        outcome: {
          kind: kind === 'before-first-check' || kind === 'asleep' ? 'skipped' : 'error',
          message: `${lengthText(to - from)}: ${GAP_WORDS[kind]}`,
        },
      }),
    ),
    ...audit.coverage.gaps.map(
      (cause): TestCase => ({
        name: `not covered: ${gapCauseWords(cause)}`,
        outcome: {
          kind: 'skipped',
          message: listed(gapCountTexts(cause.counts)),
          details: cause.cure ? [cause.cure] : [],
        },
      }),
    ),
    ...narrowingCases(audit.currentStatus),
  ];
  // One fault is one failure or error, so the verdict is a case only where no other case gives it.
  const name = 'verdict on the period';
  if (verdict === 'compliant') return [{ name }, ...cases];
  if (verdict === 'violation' || cases.some(({ outcome }) => outcome?.kind === 'error')) return cases;
  return [{ name, outcome: { kind: 'error', message: verdictMessage(audit) } }, ...cases];
}

function prometheus(report: Report): string {
  const each = (name: string, help: string, samplesOf: (audit: ClusterAudit) => Sample[]): string =>
    gauge(
      `report_${name}`,
      help,
      report.clusters.flatMap((audit) =>
        samplesOf(audit).map(([labels, value]): Sample => [{ cluster: audit.currentStatus.title, ...labels }, value]),
      ),
    );
  return [
    each('verdict', 'Whether this is the verdict on the period.', (audit) =>
      (['violation', 'unknown', 'compliant'] as const).map((verdict) => [
        { verdict },
        Number(audit.verdict === verdict),
      ]),
    ),
    each('checked_ratio', 'The share of the period in which the cluster was checked.', ({ checkedShare }) => [
      [{}, checkedShare],
    ]),
    each('certificates', 'How many certificates the last check saw served.', ({ coverage }) => [
      [{}, coverage.certificates],
    ]),
    each('not_covered', 'How many things the last check did not cover.', ({ coverage }) => [[{}, coverage.notCovered]]),
    each('certificates_by_proof', PROOFS_HELP, ({ coverage }) => proofSamples(coverage)),
    each('gaps', GAPS_HELP, ({ coverage }) => gapSamples(coverage)),
    each('narrowed', NARROWING_HELP, ({ currentStatus }) => narrowingSamples(currentStatus)),
    gauge('report_period_seconds', "The length of the report's period.", [[{}, (report.to - report.from) / 1000]]),
    each('rotations', 'Rotations in the period, by verdict.', ({ rotations }) =>
      ROTATION_VERDICTS.map((verdict) => [{ verdict }, rotations.filter((one) => one.verdict === verdict).length]),
    ),
    each('slowest_rotation_seconds', 'The longest that a finished rotation can have taken.', ({ rotations }) =>
      rotations.flatMap(({ took }): Sample[] => (took.most === undefined ? [] : [[{}, took.most / 1000]])),
    ),
    each('violations', 'Findings that fired in the period.', ({ violations }) => [[{}, violations.length]]),
    each('unchecked_seconds', 'Time in which nothing was checked.', ({ totals }) => [
      [{}, uncheckedTime(totals) / 1000],
    ]),
    each('area_rotations', 'Rotations in the period, by area, namespace and verdict.', ({ totals }) =>
      totals.groups.flatMap(({ area, namespace, rotations }) =>
        ROTATION_VERDICTS.map((verdict): Sample => [{ area, namespace, verdict }, rotations[verdict]]),
      ),
    ),
    each('area_violations', 'Findings that fired in the period, by area and namespace.', ({ totals }) =>
      totals.groups.map(({ area, namespace, violations }) => [{ area, namespace }, violations]),
    ),
  ].join('');
}

export const REPORT_FORMATS = {
  json,
  csv,
  junit: (report) =>
    renderJunit(
      report.clusters.map((audit) => ({
        name: audit.currentStatus.title,
        at: formatInstant(report.now),
        properties: { verdict: audit.verdict, summary: verdictMessage(audit), ...coverageProperties(audit.coverage) },
        cases: testCases(audit, report),
      })),
    ),
  prometheus,
} satisfies Record<string, (report: Report) => string>;
