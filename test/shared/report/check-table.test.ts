import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { remedyLines } from '../../../shared/model/remedy-text.ts';
import { printable } from '../../../shared/model/text.ts';
import { formatInstant, MINUTE } from '../../../shared/model/time.ts';
import { renderCheckTable } from '../../../shared/report/check-table.ts';
import { shortener } from '../../../shared/report/terminal/shorten.ts';
import { widthOf } from '../../../shared/report/terminal/width.ts';
import { NEW, NOW, OLD, openFinding, version, view } from './records.ts';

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

test('shortened names always fit, and differ when the names do', () => {
  const name = fc
    .array(fc.constantFrom('aaaaaaaa', '-', '1', '語語語', '\n'), { maxLength: 12 })
    .map((parts) => parts.join(''));
  fc.assert(
    fc.property(fc.array(name, { maxLength: 12 }), fc.integer({ min: 10, max: 40 }), (names, width) => {
      const short = names.map(shortener(names, width));
      expect(Math.max(0, ...short.map(widthOf))).toBeLessThanOrEqual(width);
      expect(new Set(short).size).toBe(new Set(names.map(printable)).size);
    }),
  );
});
