import { spawnSync } from 'node:child_process';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { parse as parseCsv } from 'csv-parse/sync';
import { parse as parseJunit } from 'junit2json';
import { printable } from '../../../shared/model/text.ts';
import { DAY } from '../../../shared/model/time.ts';
import { renderCheckTable } from '../../../shared/report/check-table.ts';
import { CURRENT_STATUS_FORMATS } from '../../../shared/report/current-status-formats.ts';
import { listClusters } from '../../../shared/report/fleet.ts';
import { readHistory } from '../../../shared/report/history.ts';
import { HISTORY_FORMATS } from '../../../shared/report/history-formats.ts';
import { renderHtml } from '../../../shared/report/html/index.ts';
import { REPORT_FORMATS } from '../../../shared/report/report-formats.ts';
import { renderReportTable } from '../../../shared/report/report-table.ts';
import { renderSilenceTable } from '../../../shared/report/silences.ts';
import { renderVerboseStatusTable } from '../../../shared/report/status-table.ts';
import { renderSummary } from '../../../shared/report/summary.ts';
import { PLAIN } from '../../../shared/report/terminal/screen.ts';
import { onPath } from '../../lab/conda.ts';
import { program } from '../../lab/programs.ts';
import { healthy, incidentC, NASTY, NEW, NOW, nasty, OLD, REPLICAS, reportOf, storeOf } from './records.ts';

const outputs = {};

beforeAll(async () => {
  const { cluster, silence } = nasty();
  const records = [cluster, incidentC('prod'), healthy('dev'), healthy('stopped', { now: NOW - DAY })];
  const report = await reportOf(records, { silences: [silence] });
  const currentStatuses = report.clusters.map(({ currentStatus }) => currentStatus);
  const period = { from: 0, to: NOW };
  const history = { ...period, clusters: [] };
  for (const listed of await listClusters([{ name: 'table', store: storeOf(records) }])) {
    const entries = [];
    for await (const entry of readHistory(listed, period)) entries.push(entry);
    history.clusters.push({ ...listed, entries });
  }
  const window = { name: NASTY, days: ['sun'], start: '02:00', duration: DAY, timeZone: 'UTC', clusters: [NASTY] };
  for (const [format, render] of Object.entries(CURRENT_STATUS_FORMATS))
    outputs[`check ${format}`] = render(currentStatuses);
  for (const [format, render] of Object.entries(REPORT_FORMATS)) outputs[`report ${format}`] = render(report);
  for (const [format, render] of Object.entries(HISTORY_FORMATS)) outputs[`history ${format}`] = render(history, PLAIN);
  Object.assign(outputs, {
    'check table': renderCheckTable(currentStatuses),
    'status table': renderVerboseStatusTable(currentStatuses, { now: NOW, screen: PLAIN }),
    'report table': renderReportTable(report),
    'report html': renderHtml(report),
    'silence table': renderSilenceTable({ silences: [silence], maintenance: [window] }, NOW, PLAIN),
    summary: Object.values(renderSummary(report)).join('\n'),
  });
});

const csv = (command) => parseCsv(outputs[`${command} csv`], { columns: true });

describe('text from a cluster or a user', () => {
  test('is in every output, with no control character and no line of its own', () => {
    expect(Object.keys(outputs)).toHaveLength(19);
    for (const [name, output] of Object.entries<string>(outputs)) {
      const lines = output.split(name.endsWith('csv') ? '\r\n' : '\n');
      expect({
        name,
        present: output.includes('=1+1'),
        unsafe: lines.filter((line) => printable(line) !== line || /^\s*next/.test(line)),
      }).toEqual({ name, present: true, unsafe: [] });
    }
  });

  test.each(['check', 'report', 'history'])('comes back whole from the JSON of %s', (command) => {
    expect(JSON.parse(outputs[`${command} json`]).clusters[0].name).toBe(NASTY);
  });

  test.each(['check', 'report', 'history'])('is one cell and no formula in the CSV of %s', (command) => {
    expect(csv(command).map(({ cluster }) => cluster)).toContain(`'${printable(NASTY)}`);
    expect(
      csv(command)
        .flatMap(Object.values)
        .filter((cell) => /^\s*[=+@-]/.test(cell)),
    ).toEqual([]);
  });

  test.each(['check', 'report'])('is an attribute in the JUnit of %s', async (command) => {
    expect((await parseJunit(outputs[`${command} junit`])).testsuite[0].name).toBe(printable(NASTY));
  });
});

test('CSV has a row for each replica, and for each rotation, violation, gap and silence', () => {
  const replicas = csv('check').filter(({ cluster, record }) => cluster === 'prod' && record === 'replica');
  expect(replicas.map(({ holder, serial, state }) => [holder, serial, state])).toEqual([
    [REPLICAS[0], NEW.serial, 'current'],
    [REPLICAS[1], OLD.serial, 'stale'],
    [REPLICAS[2], OLD.serial, 'stale'],
  ]);
  expect(new Set(csv('report').map(({ record }) => record))).toEqual(
    new Set(['cluster', 'rotation', 'violation', 'gap', 'silence', 'not-covered', 'narrowed']),
  );
  expect(csv('report')).toContainEqual(
    expect.objectContaining({
      cluster: 'dev',
      outcome: 'in-time',
      least_seconds: '0',
      most_seconds: '120',
      grace_seconds: '600',
    }),
  );
});

test.each([
  ['check', { prod: [1, 0], stopped: [0, 1], dev: [0, 0] }],
  ['report', { prod: [2, 0], stopped: [0, 1], dev: [0, 0] }],
])('in the JUnit of %s a violation is a failure, and what was not checked is an error', async (command, expected) => {
  const { testsuite } = await parseJunit(outputs[`${command} junit`]);
  const count = (suite, kind) => suite.testcase.filter((one) => one[kind]).length;
  for (const suite of testsuite)
    expect([suite.failures, suite.errors]).toEqual([count(suite, 'failure'), count(suite, 'error')]);
  expect(Object.fromEntries(testsuite.map(({ name, failures, errors }) => [name, [failures, errors]]))).toMatchObject(
    expected,
  );
});

const hasPromtool = process.env.CI || process.env.ROTAWATCH_LAB_BIN || onPath(['promtool'], process.env);

(hasPromtool ? test : test.skip).each(['check', 'report'])(
  'promtool, if installed, accepts the metrics of %s',
  async (command) => {
    const checked = spawnSync(await program('promtool'), ['check', 'metrics'], {
      input: outputs[`${command} prometheus`],
      encoding: 'utf8',
    });
    expect(checked).toMatchObject({ status: 0, stderr: '' });
  },
);

test('metrics name the stale replica, and never call an old result compliant', () => {
  expect(outputs['check prometheus'].split('\n')).toEqual(
    expect.arrayContaining([
      `rotawatch_certificate_stale{cluster="prod",component="kube-apiserver",certificate="api",holder="${REPLICAS[1]}",area="control-plane"} 1`,
      'rotawatch_cluster_status{cluster="stopped",status="compliant"} 0',
      'rotawatch_cluster_status{cluster="stopped",status="unknown"} 1',
    ]),
  );
});

test('history tells each rotation, and when each replica took it up', () => {
  const events = csv('history').filter(({ cluster }) => cluster === 'dev');
  expect(events.map(({ event }) => event)).toEqual([
    'first',
    'status',
    'rotation',
    'taken-up',
    'taken-up',
    'taken-up',
    'reflected',
  ]);
  expect(events.at(-2).text).toBe(`api: ${NEW.serial} within 2m on ${REPLICAS[2]}`);
  expect(events.at(-1).text).toBe('api: everywhere after 0s to 2m: in time');
});

test('the summary has findings, rotations and what was not checked, and fits SNS at any size', async () => {
  expect(outputs.summary).toMatch(/^- prod: rotation-not-reflected \(firing/m);
  expect(outputs.summary).toContain('- dev: api: in time, 0s to 2m (grace 10m)');
  expect(outputs.summary).toContain('- stopped: 1d (since the last check)');
  const { subject, body } = renderSummary(
    await reportOf(Array.from({ length: 1000 }, (_, index) => incidentC('𠮷'.repeat(500) + index))),
  );
  expect(subject).toBe('rotawatch summary: 1000 clusters: 1000 in violation; 1000 late');
  expect(body).toContain('- and 970 more');
  expect(Buffer.byteLength(body)).toBeLessThan(256 * 1024);
});
