import { expect, test } from '@jest/globals';
import { parse } from 'csv-parse/sync';
import { DAY } from '../../../shared/model/time.ts';
import { FORECAST_FORMATS } from '../../../shared/report/forecast/formats.ts';
import { renderHtml } from '../../../shared/report/html/index.ts';
import { renderSummary } from '../../../shared/report/summary.ts';
import { PLAIN } from '../../../shared/report/terminal/screen.ts';
import { atRisk, unrenewed } from './forecast-records.ts';
import { healthy, NOW, reportOf, version } from './records.ts';

async function formatsOf(records, options = {}) {
  const report = await reportOf(records, options);
  const clusters = report.clusters.map(({ currentStatus: status, forecast }) => ({ status, forecast }));
  const fleet = { question: { now: NOW, within: 90 * DAY }, clusters };
  return {
    table: FORECAST_FORMATS.table(fleet, PLAIN),
    csv: FORECAST_FORMATS.csv(fleet),
    json: JSON.parse(FORECAST_FORMATS.json(fleet)),
    page: renderHtml(report),
    summary: renderSummary(report).body,
  };
}

const sectionOf = (summary: string) => summary.split('\n\n').find((part) => part.startsWith('FORECAST'));

test("the summary has the fleet's five soonest risks and counts all, and has no section where there is none", async () => {
  const days = (...all) => all.map((day) => unrenewed(`shop/in-${day}`, day));
  const { summary } = await formatsOf([atRisk('a', days(30, 10, 50, 70)), atRisk('b', days(20, 40, 60, 91))]);
  const [title, ...lines] = sectionOf(summary).split('\n');
  expect(title).toBe('FORECAST: 7 risks by 2030-06-30 if nobody acts, in 2 of 2 clusters');
  expect(lines.flatMap((line) => /\w: shop\S+/.exec(line) ?? [])).toEqual([
    'a: shop/in-10',
    'b: shop/in-20',
    'a: shop/in-30',
    'b: shop/in-40',
    'a: shop/in-50',
  ]);
  expect(sectionOf((await formatsOf([atRisk('a', days(91))])).summary)).toBeUndefined();
});

test("one owner's certificates under one CA are shown together, and another owner's apart", async () => {
  const ca = { ...version('ca'), notAfter: NOW + 20 * DAY, subject: 'CN=shared' };
  const under = (name, namespace) => ({ ...unrenewed(name, 60), namespace, risk: 'ca-ends-first', ca });
  const { table, json } = await formatsOf([
    atRisk('a', [under('one', 'shop'), under('two', 'shop'), under('three', 'bank')]),
  ]);
  expect(table.match(/ca-ends-first, .*/g)).toEqual(['ca-ends-first, workloads/shop', 'ca-ends-first, workloads/bank']);
  expect(table).toMatch(/^3 risks .*1 more certificate at risk/s);
  expect(json.clusters[0].risks).toHaveLength(3);
});

test('a cluster that is old, or has no outlook yet, never reads as one without risks', async () => {
  const { table, csv, json, page } = await formatsOf([healthy('upgraded'), atRisk('old', [], { now: NOW - DAY })]);
  for (const text of [table.replace(/\s+/g, ' '), csv, page, JSON.stringify(json)]) {
    expect(text).toContain('Nothing is forecast until its next check.');
    expect(text).toContain('much may have changed since');
  }
  for (const text of [table.replace(/\s+/g, ' '), page])
    expect(text).toContain('No risk was found by 2030-06-30 if nobody acts, but not everything could be forecast.');
  expect((await formatsOf([atRisk('a', [])])).table).toMatch(/^No risk was found by 2030-06-30 if nobody acts\.\n/);
});

test("a cluster's text stays text", async () => {
  const name = '=cmd|<img src=x>\x1b[2J\n$ rm -rf';
  const hazard = { ...unrenewed(name, 5), evidence: [name], cure: [name] };
  const { table, csv, page, summary } = await formatsOf([atRisk('a', [hazard])]);
  expect(parse(csv, { columns: true })[0].certificate).toMatch(/^'=cmd/);
  expect(page).not.toContain('<img');
  for (const text of [table, summary, csv])
    expect([text.includes('\x1b'), /^\s*\$ rm/m.test(text)]).toEqual([false, false]);
});

test('the page of a large fleet counts every risk and marks every day, though it lists only the first', async () => {
  const hazards = Array.from({ length: 150 }, (_, index) => unrenewed(`shop/c-${index}`, 1 + (index % 80)));
  const { page } = await formatsOf([atRisk('a', hazards), atRisk('b', hazards)]);
  expect(page).toContain('300 risks by 2030-06-30');
  expect(page).toContain('And 200 more');
  expect(page.match(/<td class="risk"/g)).toHaveLength(80);
});
