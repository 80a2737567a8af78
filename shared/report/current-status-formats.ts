import type { Finding } from '../model/finding.ts';
import { remedyLines, withRemedyTexts } from '../model/remedy-text.ts';
import { type FindingResult, STATUSES } from '../model/result.ts';
import { countCoverage, coverageText } from './coverage.ts';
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
import { type CurrentStatus, statusNow, titleOf } from './current-status.ts';
import { asffFinding, type Hub } from './formats/asff.ts';
import { type CsvRow, renderCsv } from './formats/csv.ts';
import { clustersAsJson, safeJson } from './formats/json.ts';
import { renderJunit, type TestCase } from './formats/junit.ts';
import { ocsfFinding } from './formats/ocsf.ts';
import { gauge, type Sample } from './formats/prometheus.ts';
import { narrowingOf } from './narrowing.ts';

const COLUMNS = [
  'cluster',
  'status',
  'checked_at',
  'record',
  'component',
  'subject',
  'holder',
  'state',
  'serial',
  'expected_serial',
  'not_after',
  'rule',
  'since',
  'deadline',
  'detail',
  'area',
  'namespace',
  'proof',
  'kind',
  'code',
  'granted_by',
  'accepted',
  ...PROOF_COLUMNS,
] as const;
type Row = CsvRow<(typeof COLUMNS)[number]>;

function csvRows(cluster: CurrentStatus): Row[] {
  const coverage = countCoverage(cluster);
  const rows: Row[] = [
    {
      record: 'cluster',
      state: cluster.old ? 'old' : 'current',
      detail: coverageText(coverage),
      ...proofCells(coverage),
    },
  ];
  for (const { name, proof, component, expected, source, copies, served, area, namespace } of cluster.certificates) {
    const holders = [
      ...(expected ? [{ ...expected, record: 'secret', holder: source, stale: false }] : []),
      ...copies.map((copy) => ({ ...copy, record: 'copy', holder: copy.location })),
      ...served.map((one) => ({ ...one, record: 'replica', holder: one.replica })),
    ];
    for (const { record, holder, stale, serial, notAfter } of holders) {
      const held = { serial, expected_serial: expected?.serial, not_after: notAfter, area, namespace, proof };
      rows.push({ record, component, subject: name, holder, state: stale ? 'stale' : 'current', ...held });
    }
  }
  for (const finding of cluster.findings)
    rows.push({ ...finding, record: 'finding', holder: finding.replicas.join(' '), detail: finding.summary });
  for (const one of cluster.unknown) rows.push({ ...one, record: 'unknown', detail: one.cause });
  for (const one of cluster.notCovered) {
    const proof = one.certificate === undefined ? undefined : 'unseen';
    rows.push({ ...one, record: 'not-covered', detail: one.cause, granted_by: one.grantedBy, proof });
  }
  for (const { by, subject, reason, until } of narrowingOf(cluster))
    rows.push({ record: 'narrowed', kind: by, subject, detail: reason, deadline: until });
  const common = { cluster: titleOf(cluster), status: statusNow(cluster), checked_at: cluster.checkedAt };
  return rows.map((row) => ({ ...common, ...row }));
}

function findingCase(finding: FindingResult): TestCase {
  const { rule, subject, certificate, namespace } = finding;
  // Two owners can have a finding about one leaf or one bundle.
  const whose = namespace === undefined || certificate === subject ? '' : ` (${certificate ?? namespace})`;
  const name = `${rule}: ${subject}${whose}`;
  if (finding.state === 'pending') {
    return { name, outcome: { kind: 'skipped', message: `Pending until ${finding.deadline}. ${finding.summary}` } };
  }
  const details = [`Since ${finding.since}.`, ...finding.evidence, ...remedyLines(finding.remedy)];
  const kind = finding.rule === 'not-observable' ? 'error' : 'failure';
  return { name, outcome: { kind, message: finding.summary, details } };
}

function testCases(cluster: CurrentStatus): TestCase[] {
  const blindspotCases = (kind: 'error' | 'skipped', title: string, blindspots: CurrentStatus['unknown']): TestCase[] =>
    blindspots.map(({ subject, cause, cure, accepted }) => ({
      name: `${title}: ${subject}`,
      outcome: {
        kind,
        message: cause,
        details: accepted === undefined ? (cure ? [cure] : []) : [`Accepted: ${accepted}`],
      },
    }));
  const faulted = new Set(cluster.findings.map(({ certificate }) => certificate));
  const withGap = new Set(cluster.notCovered.map(({ certificate }) => certificate));
  const certificateCases = cluster.certificates.flatMap(({ name, proof, expected, served }): TestCase[] => {
    const title = `certificate: ${name}`;
    if (faulted.has(name) || withGap.has(name)) return [];
    if (proof === 'unseen')
      return [{ name: title, outcome: { kind: 'skipped', message: 'No replica of it was seen.' } }];
    return expected || served.length ? [{ name: title }] : [];
  });
  return [
    {
      name: 'checked',
      ...(cluster.old && { outcome: { kind: 'error', message: `Not checked since ${cluster.checkedAt}.` } }),
    },
    ...certificateCases,
    ...cluster.findings.map(findingCase),
    ...blindspotCases('error', 'unknown', cluster.unknown),
    ...blindspotCases('skipped', 'not covered', cluster.notCovered),
    ...narrowingCases(cluster),
  ];
}

/** With `clusterLabels`, each series also has its cluster's labels, as `label_KEY`. */
export function prometheusMetrics(clusters: readonly CurrentStatus[], { clusterLabels = false } = {}): string {
  const labelsOf = (cluster: CurrentStatus): Sample[0] => {
    const own = Object.entries(clusterLabels ? cluster.labels : {});
    const named = own.map(([key, value]) => [`label_${key.replace(/\W/g, '_')}`, value]);
    return { cluster: titleOf(cluster), ...Object.fromEntries(named) };
  };
  const each = (name: string, help: string, samplesOf: (cluster: CurrentStatus) => Sample[]): string =>
    gauge(
      name,
      help,
      clusters.flatMap((cluster) => {
        const common = labelsOf(cluster);
        return samplesOf(cluster).map(([labels, value]): Sample => [{ ...common, ...labels }, value]);
      }),
    );
  const seconds = (time: string): number => Math.floor(Date.parse(time) / 1000);
  const about = ({ rule, subject, severity, area, namespace }: FindingResult) => ({
    rule,
    subject,
    severity,
    area,
    namespace,
  });
  return [
    each('cluster_status', 'Whether the cluster has this status.', (cluster) =>
      STATUSES.map((status) => [{ status }, Number(statusNow(cluster) === status)]),
    ),
    each('last_check_timestamp_seconds', 'When it was last checked.', ({ checkedAt }) => [[{}, seconds(checkedAt)]]),
    each('blindspots', 'How many things could not be seen.', ({ unknown, notCovered }) => [
      [{ kind: 'unknown' }, unknown.length],
      [{ kind: 'not-covered' }, notCovered.length],
    ]),
    each('certificates', 'How many certificates were seen to be served.', (cluster) => [
      [{}, countCoverage(cluster).certificates],
    ]),
    each('certificates_by_proof', PROOFS_HELP, (cluster) => proofSamples(countCoverage(cluster))),
    each('gaps', GAPS_HELP, (cluster) => gapSamples(countCoverage(cluster))),
    each('narrowed', NARROWING_HELP, narrowingSamples),
    each('area_off', 'An area that is not covered because it is off.', ({ areasOff = [] }) =>
      areasOff.map((area) => [{ area }, 1]),
    ),
    each('finding', 'An open finding.', ({ findings }) =>
      findings.map((one) => [{ ...about(one), state: one.state, silenced: String(Boolean(one.silencedBy)) }, 1]),
    ),
    each('finding_deadline_timestamp_seconds', 'When a finding fires, or was due to.', ({ findings }) =>
      findings.map((finding) => [about(finding), seconds(finding.deadline)]),
    ),
    each('certificate_stale', 'Whether a copy or replica holds a superseded certificate.', ({ certificates }) =>
      certificates.flatMap(({ name: certificate, component, copies, served, area, namespace }) =>
        [...copies, ...served].map((held): Sample => {
          const holder = 'replica' in held ? held.replica : held.location;
          return [{ component, certificate, holder, area, namespace }, Number(held.stale)];
        }),
      ),
    ),
    each('certificate_expiry_timestamp_seconds', 'The earliest end of any version in use.', ({ certificates }) =>
      certificates.flatMap(({ name: certificate, component, expected, copies, served, area, namespace }): Sample[] => {
        const ends = [...(expected ? [expected] : []), ...copies, ...served].map(({ notAfter }) => seconds(notAfter));
        return ends.length ? [[{ component, certificate, area, namespace }, Math.min(...ends)]] : [];
      }),
    ),
    each('replica_restarts', "The replica's restart count.", ({ replicas }) =>
      replicas.map(({ component, name, restarts }) => [{ component, replica: name }, restarts]),
    ),
  ].join('');
}

/** One JSON array of every cluster's open findings. */
function findingArray(
  clusters: readonly CurrentStatus[],
  map: (finding: Finding, cluster: CurrentStatus, checkedAt: number) => object,
): string {
  const findings = clusters.flatMap((cluster) =>
    cluster.findings.map((result) => {
      const times = { since: Date.parse(result.since), deadline: Date.parse(result.deadline) };
      const finding = { ...result, ...times };
      return map(finding, { ...cluster, name: titleOf(cluster) }, Date.parse(cluster.checkedAt));
    }),
  );
  return `${safeJson(findings)}\n`;
}

/** The format requires an account and a region, also for a cluster that has nothing to do with AWS. */
function hubFor({ account, region }: CurrentStatus): Hub {
  const { env } = process;
  return {
    account: env.AWS_ACCOUNT_ID || account || '000000000000',
    region: env.AWS_REGION || env.AWS_DEFAULT_REGION || region || 'us-east-1',
  };
}

/** What `check` and `status` print for other tools. */
export const CURRENT_STATUS_FORMATS = {
  json: (clusters) => [...clustersAsJson(clusters.map(withRemedyTexts))].join(''),
  csv: (clusters) => renderCsv(COLUMNS, clusters.flatMap(csvRows)),
  junit: (clusters) =>
    renderJunit(
      clusters.map((one) => ({
        name: titleOf(one),
        at: one.checkedAt,
        properties: { status: statusNow(one), ...coverageProperties(countCoverage(one)) },
        cases: testCases(one),
      })),
    ),
  prometheus: (clusters) => prometheusMetrics(clusters),
  asff: (clusters) =>
    findingArray(clusters, (finding, cluster, updatedAt) =>
      asffFinding(finding, { cluster, updatedAt, hub: hubFor(cluster) }),
    ),
  ocsf: (clusters) => findingArray(clusters, ocsfFinding),
} satisfies Record<string, (clusters: readonly CurrentStatus[]) => string>;
