import { expect, test } from '@jest/globals';
import { DAY } from '../../../shared/model/time.ts';
import { buildReport } from '../../../shared/report/build.ts';
import { listClusters, readCountedStatus, readCurrentStatus } from '../../../shared/report/fleet.ts';
import { REPORT_FORMATS } from '../../../shared/report/report-formats.ts';
import { renderReportTable } from '../../../shared/report/report-table.ts';
import { renderStatusTable } from '../../../shared/report/status-table.ts';
import { PLAIN } from '../../../shared/report/terminal/screen.ts';
import { summarySnapshotOf } from '../../../shared/store/state-summary.ts';
import { busy, crowded, healthy, incidentC, NOW, storeOf } from './records.ts';

const store = storeOf([healthy('a'), incidentC('b'), crowded('c'), busy('d', 5), healthy('old', { now: NOW - DAY })]);
const reportWith = (options = {}) => buildReport([store], { from: NOW - 20 * DAY, to: NOW, now: NOW, ...options });

test('the status table is the same from summaries as from states', async () => {
  const loadSummary = async (key: string) => summarySnapshotOf(await store.load(key));
  const summarized = await listClusters([{ name: 'file', store: { ...store, load: undefined, loadSummary } }]);
  const whole = await listClusters([{ name: 'file', store }]);
  const tableOf = async (reads) => renderStatusTable(await Promise.all(reads), { now: NOW, screen: PLAIN });
  expect(await tableOf(summarized.map((cluster) => readCountedStatus(cluster, NOW)))).toBe(
    await tableOf(whole.map(async (cluster) => (await readCurrentStatus(cluster, NOW)).currentStatus)),
  );
});

test("the report's table is the same without the certificates", async () => {
  const short = await reportWith({ auditOnly: true, shortInventory: true });
  expect(short.clusters.flatMap(({ currentStatus }) => currentStatus.certificates)).toEqual([]);
  expect(renderReportTable(short)).toBe(renderReportTable(await reportWith()));
});

test.each(Object.entries(REPORT_FORMATS))('the report as %s needs no timeline and no forecast', async (_, render) => {
  expect(render(await reportWith({ auditOnly: true }))).toEqual(render(await reportWith()));
});
