import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { remedyLines } from '../../../shared/model/remedy-text.ts';
import { printable } from '../../../shared/model/text.ts';
import { formatInstant, MINUTE } from '../../../shared/model/time.ts';
import { renderCheckTable } from '../../../shared/report/check-table.ts';
import { renderReportTable } from '../../../shared/report/report-table.ts';
import { renderStatusTable, renderVerboseStatusTable } from '../../../shared/report/status-table.ts';
import { PLAIN } from '../../../shared/report/terminal/screen.ts';
import { withoutSharedWords } from '../../../shared/report/terminal/shorten.ts';
import { widthOf } from '../../../shared/report/terminal/width.ts';
import { EXPIRED, messy, STALE } from './messy.ts';
import { NEW, NOW, OLD, openFinding, reportOf, version, view } from './records.ts';

const result = (name, more?) => ({ ...view(name, more), checkedAt: formatInstant(NOW) });
const pending = (more = {}) =>
  result('prod', {
    expected: NEW,
    serving: [NEW, OLD, OLD],
    status: 'pending',
    findings: [openFinding('pending', NOW - 3 * MINUTE)],
    ...more,
  });
const replicaRows = (table) =>
  table
    .split('\n')
    .filter((line) => /^ +replica /.test(line))
    .map((line) => line.trim().split(/ {2,}/));

test('shows which replica holds which serial, and the grace that is left', () => {
  const table = renderCheckTable([pending()]);
  expect(replicaRows(table)).toEqual([
    ['replica', 'kube-apiserver-master-0', NEW.serial, 'current'],
    ['replica', 'kube-apiserver-master-1', OLD.serial, 'STALE'],
    ['replica', 'kube-apiserver-master-2', OLD.serial, 'STALE'],
  ]);
  expect(table).toContain('grace: 7m left');
});

test('tells long names and 40-digit serials apart in 80 columns, and wraps no command', () => {
  const replicas = [1, 2, 3].map(
    (index) => `openshift-kube-scheduler-ip-10-0-14${index}-201.eu-central-1.compute.internal`,
  );
  const [a, b] = ['1', '2'].map((digit) => version(digit, `${'A'.repeat(20)}${digit}${'B'.repeat(19)}`));
  const cluster = { ...pending({ replicas, expected: a, serving: [a, b, b] }), name: '本番クラスター'.repeat(9) };
  const table = renderCheckTable([cluster, result('東京'.repeat(30))]);
  const rows = replicaRows(table);
  expect(rows.map((row) => /14\d/.exec(row[1])?.[0])).toEqual(['141', '142', '143']);
  expect(rows[0][2]).not.toBe(rows[1][2]);
  const wide = (table + renderCheckTable([cluster])).split('\n').filter((line) => widthOf(line) > 80);
  expect(new Set(wide.map((line) => line.trim()))).toEqual(new Set([remedyLines(cluster.findings[0].remedy)[1]]));
});

test('tells apart two certificates with one serial', () => {
  const [a, b] = [version('a', '01'), version('b', '01')];
  const rows = replicaRows(renderCheckTable([pending({ expected: a, serving: [a, b, b] })]));
  expect(rows.map((row) => row[2])).toEqual([a, b, b].map(({ sha256 }) => `01#${sha256.slice(0, 6)}`));
});

test('gives a healthy cluster of a fleet one line, and says once what many do not cover', () => {
  const notCovered = [{ subject: 'kube-scheduler', cause: 'It has no route.', cure: 'Allow port-forward.' }];
  const table = renderCheckTable([
    pending(),
    ...Array.from({ length: 100 }, (_, index) => result(`edge-${index}`, { notCovered })),
  ]);
  expect(table.match(/^edge-\d+ +compliant +1 proven$/gm)).toHaveLength(100);
  expect(table.match(/It has no route|Allow port-forward/g)).toHaveLength(2);
  expect(table).toMatch(/prod: PENDING.*101 clusters: 1 pending, 100 compliant\n$/s);
});

test('colour adds nothing but escapes', () => {
  const painted = renderCheckTable([pending()], { screen: { width: 80, color: true } });
  expect(painted).toContain('\x1b[');
  expect(painted.replace(new RegExp(`${'\x1b'}\\[[\\d;]*m`, 'g'), '')).toBe(renderCheckTable([pending()]));
});

test('a name is whole, or has lost only what all the names share', () => {
  const name = fc
    .array(fc.constantFrom('aaaaaaaa', '-', '.', '1', '語語語', '\n'), { maxLength: 8 })
    .map((parts) => parts.join(''));
  const property = fc.property(
    name,
    fc.array(name),
    name,
    fc.integer({ min: 10, max: 40 }),
    (start, own, end, width) => {
      const names = own.map((middle) => start + middle + end);
      const short = names.map(withoutSharedWords(names, width));
      expect(new Set(short).size).toBe(new Set(names.map(printable)).size);
      const lost = short.map((text, index) => printable(names[index]).length - text.length);
      expect(new Set(lost).size).toBeLessThanOrEqual(1);
      if (short.some((text) => text.includes('…'))) expect(Math.max(...short.map(widthOf))).toBeLessThanOrEqual(width);
    },
  );
  fc.assert(property);
});

const flat = (text) => text.replace(/\s+/g, ' ');
const statusOf = (clusters, verbose = false) =>
  (verbose ? renderVerboseStatusTable : renderStatusTable)(clusters, { now: NOW, screen: PLAIN });
const messyResult = (name, more?) => ({ ...messy(name, more).state.view, checkedAt: formatInstant(NOW) });

test('long names of clusters and certificates stay whole in 80 columns', async () => {
  const names = ['production', 'staging'].map(
    (stage) => `arn:aws:eks:eu-west-1:111122223333:cluster/${stage}-payments`,
  );
  const healthy = names.map((name) => result(name));
  const report = renderReportTable(await reportOf([messy('prod')]));
  expect(report).toMatch(new RegExp(`11:00 +${STALE}\n +over 1h +10m +late`));
  for (const table of [statusOf(healthy), renderCheckTable(healthy)])
    for (const name of names) expect(flat(table)).toContain(`${name} compliant`);
  expect(report + statusOf(healthy)).not.toMatch(/…|^.{81}/m);
});

test.each([false, true])(
  'check shows the worst finding first, and each table beside its finding (verbose: %s)',
  (verbose) => {
    const table = renderCheckTable([messyResult('prod')], { verbose });
    const titles = [...table.matchAll(/^ {2}((?:FIRING|PENDING) \S+ \S+|external-secrets\S+)/gm)].map(
      ([, title]) => title,
    );
    expect(titles).toEqual([
      'FIRING certificate-expired (critical),',
      STALE,
      'FIRING rotation-not-reflected (warning),',
      'PENDING certificate-untrusted (critical),',
      'FIRING certificate-expired (critical),',
    ]);
    expect(table.split('\n\n')[1]).toContain('workloads/payments-production');
  },
);

test('status and report name what is open across the fleet, worst first', async () => {
  const expected =
    `Open at the last check: 2 critical, 2 warning, 2 pending, 2 silenced critical eu: certificate-expired for ${EXPIRED} ` +
    `critical us: certificate-expired for ${EXPIRED} warning eu: rotation-not-reflected for ${STALE}`;
  expect(flat(statusOf([messyResult('eu'), messyResult('us'), result('dev')]))).toContain(expected);
  expect(flat(renderReportTable(await reportOf([messy('eu'), messy('us')])))).toContain(expected);
  expect(statusOf([result('dev')])).not.toContain('Open');
});

test('--verbose cuts no list, and a command without that flag points to one that has it', async () => {
  const many = (what) => Array.from({ length: 60 }, (_, index) => `${what}-${index}-x`);
  const gaps = (what) =>
    many(what).map((subject) => ({ subject, cause: `${subject} hides`, cure: `Show ${subject}.` }));
  const findings = many('finding').map((id) =>
    openFinding('firing', NOW, { id, certificate: STALE, summary: id, replicas: many('pod'), evidence: many('fact') }),
  );
  const more = { pods: many('pod'), findings, unknown: gaps('unknown'), notCovered: gaps('gap') };
  const fleet = [messyResult('prod', more), result('dev')];
  expect(renderCheckTable(fleet)).toContain('(see --verbose)');
  for (const table of [renderCheckTable(fleet, { verbose: true }), statusOf(fleet, true)]) {
    expect(flat(table)).not.toMatch(/--verbose|\d more/);
    expect(['pod', 'finding', 'fact', 'unknown', 'gap'].flatMap(many).filter((name) => !table.includes(name))).toEqual(
      [],
    );
  }
  const report = flat(renderReportTable(await reportOf([messy('prod', more)])));
  expect(report).toContain('more (see rotawatch status --verbose)');
  expect(report).not.toMatch(/(?<!rotawatch status) --verbose/);
});
