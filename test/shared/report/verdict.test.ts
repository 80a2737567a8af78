import { describe, expect, test } from '@jest/globals';
import { parse as parseCsv } from 'csv-parse/sync';
import { parse as parseJunit } from 'junit2json';
import { DAY, HOUR, MINUTE } from '../../../shared/model/time.ts';
import { renderHtml } from '../../../shared/report/html/index.ts';
import { REPORT_FORMATS } from '../../../shared/report/report-formats.ts';
import { renderReportTable } from '../../../shared/report/report-table.ts';
import { renderSummary } from '../../../shared/report/summary.ts';
import { migrateHistoryRow } from '../../../shared/store/migrations/migrate.ts';
import {
  finding,
  firstCheck,
  GRACE,
  healthy,
  held,
  incidentC,
  NEW,
  NEWER,
  NOW,
  OLD,
  REPLICAS,
  record,
  reflected,
  reportOf,
  rotation,
  row,
  status,
  view,
} from './records.ts';

const T = NOW - DAY;
const reportWith = (rows, period?) =>
  reportOf([record(view('prod', { expected: NEW }), [firstCheck(NOW - 100 * DAY), ...rows])], period);

/** The verdict as each format gives it first. */
async function verdictsOf(report) {
  const [suite] = (await parseJunit(REPORT_FORMATS.junit(report))).testsuite;
  return {
    json: Object.entries(JSON.parse(REPORT_FORMATS.json(report)))[1],
    csv: parseCsv(REPORT_FORMATS.csv(report), { columns: true })[0].verdict,
    junit: [suite.properties[0].value, suite.failures > 0, suite.errors > 0],
    prometheus: /^rotawatch_report_verdict.*verdict="(\w+)"} 1$/m.exec(REPORT_FORMATS.prometheus(report))[1],
    table: renderReportTable(report).split(' from ')[0],
    html: /<title>rotawatch: (.*?)</.exec(renderHtml(report))[1],
    summary: /For this period, 1 cluster: 1 ([a-z ]+)/.exec(renderSummary(report).body)[1],
  };
}

describe('every format leads with the verdict on the period', () => {
  test.each([
    [
      'a quarter with no check',
      healthy,
      { from: NOW - 200 * DAY, to: NOW - 110 * DAY },
      'unknown',
      'compliant',
      'Nothing was checked',
    ],
    [
      'a clean period before a finding',
      incidentC,
      { to: NOW - DAY },
      'compliant',
      'violation',
      '1 cluster is compliant',
    ],
    ['a period with that finding', incidentC, {}, 'violation', 'violation', '1 cluster is in violation'],
  ])('of %s', async (_what, cluster, period, verdict, statusNow, html) => {
    const report = await reportOf([cluster('prod')], period);
    const words = verdict.replace('violation', 'in violation');
    expect(await verdictsOf(report)).toEqual({
      json: ['verdict', verdict],
      csv: verdict,
      junit: [verdict, verdict === 'violation', verdict === 'unknown'],
      prometheus: verdict,
      table: words.toUpperCase(),
      html,
      summary: words,
    });
    expect(JSON.parse(REPORT_FORMATS.json(report)).clusters).toMatchObject([{ verdict, status: statusNow }]);
    expect(parseCsv(REPORT_FORMATS.csv(report), { columns: true })[0].outcome).toBe(statusNow);
  });
});

const during = (length, ...events) => [row(T - length, status(...events)), row(T, status('compliant'))];

test.each([
  [
    'violation',
    'a finding fired and was repaired',
    [row(T, finding('firing', T)), row(T + HOUR, finding('resolved', T))],
  ],
  [
    'compliant',
    'a finding cleared while pending',
    [row(T, finding('pending', T)), row(T + MINUTE, finding('cleared', T))],
  ],
  [
    'violation',
    'a rotation was late',
    [row(T, rotation(OLD, NEW, T)), row(T + HOUR, reflected(NEW, T + 20 * MINUTE, T + HOUR, T + GRACE))],
  ],
  [
    'unknown',
    'a rotation is undetermined',
    [row(T, rotation(OLD, NEW, T)), row(T + HOUR, reflected(NEW, T, T + HOUR, T + GRACE))],
  ],
  ['compliant', 'it was unseen for an hour in twenty days', during(HOUR, 'unknown', { unseen: true })],
  ['unknown', 'it was unseen for a day', during(DAY, 'unknown', { unseen: true })],
  ['unknown', 'a part was unknown for a day', during(DAY, 'unknown')],
  ['compliant', 'it was asleep for ten days', during(10 * DAY, 'compliant', { asleep: true })],
])('the verdict is %s when %s', async (verdict, _when, rows) => {
  expect((await reportWith(rows)).clusters[0].verdict).toBe(verdict);
});

test('a rotation that became late only after the period is not held against it', async () => {
  const { clusters } = await reportOf([incidentC('prod')], { to: NOW - 55 * MINUTE });
  expect(clusters).toMatchObject([{ verdict: 'compliant', rotations: [{ verdict: 'late' }] }]);
});

test('a finding that was closed and not seen to be repaired is never called resolved', async () => {
  const report = await reportWith([
    row(T, finding('firing', T)),
    row(T + HOUR, finding('resolved', T, { unrepaired: true })),
  ]);
  expect(report.clusters[0].violations).toMatchObject([{ ended: { as: 'unrepaired' } }]);
  for (const text of [
    renderReportTable(report),
    renderHtml(report),
    REPORT_FORMATS.junit(report),
    renderSummary(report).body,
  ]) {
    expect(text.replace(/\s+/g, ' ')).toContain('Closed, not seen to be repaired');
    expect(text).not.toContain('resolved');
  }
});

describe('a renewal with no Secret', () => {
  const [replica] = REPLICAS;
  const renewal = (from, to, at) => ({
    type: 'renewal',
    certificate: 'api',
    component: 'kube-apiserver',
    replica,
    from,
    to,
    when: { earliest: at - 5 * MINUTE, latest: at },
  });
  const asFormat1 = (events) =>
    migrateHistoryRow(
      row(
        T,
        events.map(({ area: _, ...event }) => event),
      ),
    ).events;
  async function rotationsOf(rows, first = held(REPLICAS, undefined, OLD)) {
    const cluster = view('prod');
    cluster.certificates[0].expected = null;
    const report = await reportOf([
      record(cluster, [{ at: NOW - 100 * DAY, events: [...first, status('compliant')] }, ...rows]),
    ]);
    return report.clusters[0].rotations;
  }

  test.each([
    ['as format 1 stored it', asFormat1(held([replica], OLD, NEW))],
    ['as its own event', [renewal(OLD, NEW, T)]],
    ['as both', [...held([replica], OLD, NEW), renewal(OLD, NEW, T)]],
  ])('is one rotation, %s', async (_how, events) => {
    expect(await rotationsOf([row(T, events)])).toMatchObject([
      { replica, verdict: 'in-time', from: { serial: OLD.serial }, to: { serial: NEW.serial } },
    ]);
  });

  test("is not a change that today's judge records without calling it one", async () => {
    const [change] = held([replica], OLD, NEW);
    expect(await rotationsOf([row(T, { ...change, area: 'control-plane' })])).toEqual([]);
  });

  test('is late if the old one was served after it expired', async () => {
    expect(await rotationsOf([row(T, renewal({ ...OLD, notAfter: T - HOUR }, NEW, T))])).toMatchObject([
      { verdict: 'late' },
    ]);
  });

  test('is not a replica that comes, goes, or goes back to an older certificate', async () => {
    const older = { ...NEWER, notBefore: OLD.notBefore - DAY };
    const rows = [
      row(T, asFormat1(held(['new'], undefined, NEW))),
      row(T + HOUR, asFormat1([...held(['new'], NEW, undefined), ...held([replica], OLD, older)])),
    ];
    expect(await rotationsOf(rows)).toEqual([]);
  });

  test('is not a replica that takes up a shared certificate, rotated before the period', async () => {
    const at = NOW - 21 * DAY;
    const rotations = await rotationsOf([
      row(at, rotation(OLD, NEW, at)),
      row(T, asFormat1(held([replica], OLD, NEW))),
    ]);
    expect(rotations.map((one) => one.replica)).toEqual([undefined]);
  });
});
