import { expect, test } from '@jest/globals';
import { DAY, formatInstant, MINUTE } from '../../../shared/model/time.ts';
import { renderCheckTable } from '../../../shared/report/check-table.ts';
import { renderHtml } from '../../../shared/report/html/index.ts';
import { renderVerboseStatusTable } from '../../../shared/report/status-table.ts';
import { renderSummary } from '../../../shared/report/summary.ts';
import { PLAIN } from '../../../shared/report/terminal/screen.ts';
import { finding, firstCheck, NOW, openFinding, record, reportOf, row, view } from './records.ts';

const SINCE = NOW - DAY;
const namesOf = (count) => Array.from({ length: count }, (_, index) => `app-${index}`);

function clusterWith(names, findingOf) {
  const healthy = view('prod');
  const certificates = names.map((name) => ({ ...healthy.certificates[0], name }));
  return { ...healthy, status: 'violation', certificates, findings: names.map(findingOf) };
}

const grouped = (name) => openFinding('firing', SINCE, { id: name, group: 'app-0', certificate: name });

test('1,000 findings of one cause are shown once, and all are counted', async () => {
  const cluster = clusterWith(namesOf(1000), grouped);
  const report = await reportOf([record(cluster, [firstCheck(NOW - 30 * DAY)])]);
  const { body } = renderSummary(report);
  expect(body).toContain('OPEN FINDINGS (1000)');
  for (const text of [body, renderHtml(report), renderCheckTable([{ ...cluster, checkedAt: formatInstant(NOW) }])])
    expect(text.match(/The\s+same\s+cause\s+has\s+999\s+more/g)).toHaveLength(1);
});

test('status --verbose has every finding of a group, as the messages that point to it say', () => {
  const cluster = { ...clusterWith(namesOf(40), grouped), checkedAt: formatInstant(NOW) };
  const text = renderVerboseStatusTable([cluster], { now: NOW, screen: PLAIN });
  expect(text.match(/^ {2}FIRING /gm)).toHaveLength(40);
});

/** How often the fields of findings and their events are read while a cluster is reported on. */
async function fieldReads(count) {
  let reads = 0;
  const counting = (object) =>
    new Proxy(object, {
      get(target, key) {
        reads++;
        return target[key];
      },
    });
  const names = namesOf(count);
  const cluster = clusterWith(names, (name) => counting(grouped(name)));
  const events = (change) => names.map((name) => counting(finding(change, SINCE, { id: name, certificate: name })));
  const rows = [firstCheck(NOW - 30 * DAY), row(SINCE, events('firing')), row(SINCE + MINUTE, events('resolved'))];
  renderHtml(await reportOf([record(cluster, rows)]));
  renderCheckTable([{ ...cluster, checkedAt: formatInstant(NOW) }]);
  return reads;
}

test('twice the findings take twice the work', async () => {
  expect((await fieldReads(1000)) / (await fieldReads(500))).toBeLessThan(2.1);
});
