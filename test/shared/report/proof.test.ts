import { describe, expect, test } from '@jest/globals';
import { parse as parseCsv } from 'csv-parse/sync';
import { parse as parseJunit } from 'junit2json';
import { SCHEDULER } from '../../../shared/model/cluster.ts';
import { DAY, formatInstant, HOUR, MINUTE } from '../../../shared/model/time.ts';
import { buildReport } from '../../../shared/report/build.ts';
import { renderCheckTable } from '../../../shared/report/check-table.ts';
import { CURRENT_STATUS_FORMATS } from '../../../shared/report/current-status-formats.ts';
import { renderHtml } from '../../../shared/report/html/index.ts';
import { INVENTORY_FORMATS } from '../../../shared/report/inventory-formats.ts';
import { selectInventory } from '../../../shared/report/inventory-selection.ts';
import { REPORT_FORMATS } from '../../../shared/report/report-formats.ts';
import { renderReportTable } from '../../../shared/report/report-table.ts';
import { renderStatusTable } from '../../../shared/report/status-table.ts';
import { renderSummary } from '../../../shared/report/summary.ts';
import { PLAIN } from '../../../shared/report/terminal/screen.ts';
import { EntryWorld } from '../judge/entry-world.ts';
import { NO_ROUTE, START, World } from '../judge/world.ts';
import { healthy, NOW, reportOf, storeOf, view } from './records.ts';

const flat = (text: string): string => text.replace(/\s+/g, ' ');

/** Every format of every command that shows a status. */
function outputsOf(report) {
  const clusters = report.clusters.map(({ currentStatus }) => currentStatus);
  const each = (command, formats, ...input) =>
    Object.entries<(...input) => string>(formats).map(([name, render]) => [`${command} ${name}`, render(...input)]);
  return Object.fromEntries([
    ...each('check', { ...CURRENT_STATUS_FORMATS, table: renderCheckTable }, clusters),
    ...each('status', { table: renderStatusTable }, clusters, { now: report.now, screen: PLAIN }),
    ...each('inventory', INVENTORY_FORMATS, selectInventory(clusters, report.now), report.now, PLAIN),
    ...each('report', { ...REPORT_FORMATS, table: renderReportTable, html: renderHtml }, report),
    ['summary', Object.values(renderSummary(report)).join('\n')],
  ]) as Record<string, string>;
}

/** The report on an hour of checks, with a rotation in its middle. */
function hourOf(world: World, rotate: () => unknown, later = () => {}) {
  const rows = [];
  for (let index = 0; index < 12; index++) {
    if (index === 3) rotate();
    if (index === 9) later();
    rows.push(...[world.check().last.history ?? []].flat());
    world.pass(5 * MINUTE);
  }
  const { head, state } = world.last;
  const store = storeOf([{ entry: state.identity, head, state, rows }]);
  return buildReport([store], { from: START, to: world.now, now: world.now });
}

/** Its Secret and a copy can be read, whether or not the schedulers answer. */
function scheduler({ reachable, accept = [], later = undefined }) {
  const world = new World({ accept });
  world.spec.cover = [];
  const secret = world.secrets['serving-cert'];
  secret.copy = secret.source;
  const reach = (failure?) => {
    for (const replica of world.schedulers) replica.failure = failure;
  };
  reach(reachable ? undefined : NO_ROUTE);
  return hourOf(world, () => world.rotate('serving-cert', world.schedulers), later && (() => reach()));
}

function area({ reachable, accept = [] }) {
  const world = new EntryWorld();
  world.spec.policy.accept = accept;
  delete world.groups.workloads;
  world.groups.ingress.unreachable = !reachable;
  return hourOf(world, () => world.renew(['proxy-0', 'proxy-1']));
}

/** What in each output would tell a reader or a tool that all is well. */
function claimsIn(outputs: Record<string, string>): string[] {
  const claims = (name: string, text: string): boolean => {
    if (name.endsWith('junit')) return / failures="0" errors="0">/.test(text);
    if (name.endsWith('prometheus')) return /"(compliant|in-time)"\} [1-9]/.test(text);
    if (name.endsWith('html')) return /class="(sign |badge )?(compliant|in-time)"|(is|now) compliant/.test(text);
    if (/asff|ocsf/.test(name)) return text.trim() === '[]' || /PASSED|"Pass"/.test(text);
    return /compliant|in[- ]time(?!": 0)/i.test(text);
  };
  return Object.keys(outputs).filter((name) => !name.startsWith('inventory') && claims(name, outputs[name]));
}

describe.each([
  ['the scheduler', scheduler, 'serving-cert', { component: [SCHEDULER] }],
  ['an area', area, 'shop/tls', { area: ['ingress'] }],
])('%s', (_what, reportWith, certificate, selector) => {
  test('that was never seen passes in no format, and nor does its rotation', async () => {
    const report = await reportWith({ reachable: false });
    const outputs = outputsOf(report);
    expect(claimsIn(outputs)).toEqual([]);
    expect(report.clusters).toMatchObject([{ verdict: 'unknown', rotations: [{ verdict: 'undetermined' }] }]);

    const [{ testcase }] = (await parseJunit(outputs['check junit'])).testsuite;
    const own = testcase.filter(({ name }) => name.endsWith(certificate));
    expect(own.map(({ skipped }) => skipped?.length)).toEqual([1]);
    const items = parseCsv(outputs['inventory csv'], { columns: true }).filter(({ name }) => name === certificate);
    expect(items).toMatchObject([{ proof: 'unseen', served_by: '' }]);
    expect(flat(outputs['inventory table'])).toContain('is old or partly unknown');
  });

  test('that answers passes in every format', async () => {
    const outputs = outputsOf(await reportWith({ reachable: true }));
    expect(claimsIn(outputs)).toEqual(Object.keys(outputs).filter((name) => !name.startsWith('inventory')));
  });

  test('whose gap is accepted passes, while its rotation is still not called in time', async () => {
    const report = await reportWith({ reachable: false, accept: [{ ...selector, reason: 'no route yet' }] });
    const outputs = outputsOf(report);
    expect(claimsIn(outputs)).toEqual(Object.keys(outputs).filter((name) => !name.startsWith('inventory')));
    expect(report.clusters).toMatchObject([
      { verdict: 'compliant', rotations: [{ verdict: 'undetermined', excused: true }] },
    ]);
    expect(flat(outputs['check table'])).toMatch(/1 unseen.*accepted \(no route yet\)/);
  });
});

test('a rotation from before the replicas could be reached is not in time because they answer now', async () => {
  const { clusters } = await scheduler({ reachable: false, later: true });
  expect(clusters).toMatchObject([
    { currentStatus: { status: 'compliant' }, rotations: [{ verdict: 'undetermined' }] },
  ]);
});

test('the rotation of a client certificate is in time once its copy has it', async () => {
  const world = new World();
  const { clusters } = await hourOf(world, () => world.rotate('scheduler-client'));
  expect(clusters).toMatchObject([{ verdict: 'compliant', rotations: [{ verdict: 'in-time' }] }]);
});

test('a period that was recorded as compliant is unknown while an area has never been seen', async () => {
  const unknown = [{ subject: 'the area webhooks', cause: 'no route', code: 'never-seen', area: 'webhooks' }];
  const cluster = healthy('prod', { status: 'unknown', unknown });
  const [was, is] = ['compliant', 'unknown'].map((status) => ({ status, unseen: false, asleep: false }));
  const events = [{ type: 'status', ...is, before: was }];
  cluster.rows.push({ version: 3, at: NOW - HOUR, previousCheckAt: NOW - 2 * HOUR, events });
  for (const to of [NOW, NOW - DAY]) {
    const report = await reportOf([cluster], { to });
    expect(flat(renderReportTable(report))).toMatch(/^UNKNOWN .* prod is unknown: webhooks never seen/);
  }
});

const times = <T>(count: number, make: (index: number) => T): T[] => Array.from({ length: count }, (_, at) => make(at));
const ROUTE = { kind: 'no-route', code: 'port-forward-not-in-use', cure: 'Open a route.' };
const podGaps = (area: string, count: number) =>
  times(count, (index) => ({
    ...ROUTE,
    ...{ area, probe: 'in-pod', pod: `shop/web-${index}` },
    ...{ subject: `${area} in the pod shop/web-${index}`, cause: `10.0.0.${index} timed out` },
  }));

/** 2 proven, 1 seen, 1 sampled, 3 stored and 20 unseen certificates, with gaps of four causes. */
function mixed(name: string, more = {}) {
  const [api] = view(name).certificates;
  const proofs = { proven: 2, seen: 1, sampled: 1, stored: 3, unseen: 20 };
  const certificates = Object.entries(proofs).flatMap(([proof, count]) =>
    times(count, (index) => ({
      ...api,
      ...{ name: `${proof}-${index}`, proof },
      ...(proof === 'seen' && { expected: null }),
      ...(proof === 'stored' && { served: [] }),
      ...(proof === 'unseen' && { served: [], area: 'webhooks' }),
    })),
  );
  const notCovered = [
    ...podGaps('webhooks', 35),
    ...podGaps('workloads', 5),
    ...times(20, (index) => ({
      ...{ ...ROUTE, area: 'webhooks', certificate: `unseen-${index}` },
      ...{ subject: `the certificate unseen-${index}`, cause: 'timed out' },
    })),
    { subject: 'members of etcd', kind: 'absent', code: 'provider-hides', cause: 'the provider hides them' },
    { subject: 'Secret a/b', kind: 'forbidden', grantedBy: '--client-secrets', cause: 'not in use', cure: 'Grant it.' },
    { ...podGaps('ingress', 1)[0], accepted: 'being moved' },
  ];
  return healthy(name, { certificates, notCovered, ...more });
}

describe('the counts by proof', () => {
  test('are in every format, and cover only what a socket showed', async () => {
    const outputs = outputsOf(await reportOf([mixed('prod')]));
    const sentence = '4 certificates (2 proven, 1 seen, 1 sampled) on 3 replicas; 3 stored, 20 unseen';
    const inWords = Object.keys(outputs).filter((name) => /table|html|junit|summary|(check|report) csv/.test(name));
    expect(inWords.filter((name) => !flat(outputs[name]).includes(sentence))).toEqual([]);
    expect(outputs.summary).toMatch(/^rotawatch summary: 1 cluster compliant, 4 certificates, 20 unseen\n/);

    for (const [command, prefix] of [
      ['check', 'rotawatch_'],
      ['report', 'rotawatch_report_'],
    ]) {
      const [row] = parseCsv(outputs[`${command} csv`], { columns: true, cast: true });
      expect(row).toMatchObject({ certificates_proven: 2, certificates_seen: 1, certificates_unseen: 20 });
      expect(outputs[`${command} prometheus`].split('\n')).toEqual(
        expect.arrayContaining([
          `${prefix}certificates{cluster="prod"} 4`,
          `${prefix}certificates_by_proof{cluster="prod",proof="unseen"} 20`,
          `${prefix}gaps{cluster="prod",kind="no-route",code="port-forward-not-in-use",unit="pods"} 35`,
        ]),
      );
    }
  });

  test.each(['check', 'report', 'inventory'])('are in the JSON of %s, for each cluster and in all', async (command) => {
    const { clusters, coverage } = JSON.parse(outputsOf(await reportOf([mixed('a'), mixed('b')]))[`${command} json`]);
    expect(clusters[0].coverage).toMatchObject({ certificates: 4, compared: 3, proofs: { proven: 2, unseen: 20 } });
    expect(coverage).toMatchObject({ certificates: 8, proofs: { proven: 4, unseen: 40 } });
    expect(coverage.gaps).toEqual([
      { ...ROUTE, counts: { pods: 70, certificates: 40 } },
      { kind: 'forbidden', grantedBy: '--client-secrets', counts: { other: 2 }, cure: 'Grant it.' },
      { kind: 'absent', code: 'provider-hides', counts: { other: 2 } },
      { accepted: 'being moved', counts: { pods: 2 } },
    ]);
  });

  test('JUnit does not pass an unseen certificate of a stored result that lists no gap for it', async () => {
    const outputs = outputsOf(await reportOf([mixed('prod', { notCovered: [] })]));
    const [{ testcase }] = (await parseJunit(outputs['check junit'])).testsuite;
    expect(testcase.filter(({ name, skipped }) => name.includes('unseen') && skipped)).toHaveLength(20);
  });
});

describe('the terminal', () => {
  const result = (more?) => ({ ...mixed('prod', more).state.view, checkedAt: formatInstant(NOW) });

  test('says each cause once, with its count and its one action, and with --verbose each gap', () => {
    const table = renderCheckTable([result()], { screen: { width: 120, color: false } });
    expect(table.slice(table.indexOf('  Not covered')).trimEnd().split('\n')).toEqual([
      '  Not covered',
      '    - 35 pods and 20 certificates (webhooks, workloads), such as shop/web-0 and shop/web-1: no route, and port-forward',
      '      is not granted',
      '      Fix: Open a route.',
      '    - Secret a/b: the opt-in --client-secrets is not granted',
      '      Fix: Grant it.',
      '    - members of etcd: the provider hides them',
      '    - ingress in the pod shop/web-0: accepted (being moved)',
    ]);
    expect(flat(renderCheckTable([result()], { verbose: true })).match(/in the pod/g)).toHaveLength(41);
  });

  test('names the gaps whose reasons it has no room for', () => {
    const notCovered = times(5, (index) => ({ subject: `part ${index}`, kind: 'absent', cause: `reason ${index}` }));
    expect(renderCheckTable([result({ notCovered })])).toContain('- part 3 and part 4: see --verbose');
  });

  test('keeps rules apart from what was never seen, and names no cluster where there is one', async () => {
    const table = flat(outputsOf(await scheduler({ reachable: false }))['status table']);
    expect(table).toContain('not-observable; kube-scheduler never seen;');
    expect(table).toMatch(/Not covered - [^:]*\(kube-scheduler\):/);
  });

  test('names the certificates that the inventory cannot list', () => {
    const [api] = view('prod').certificates;
    const unread = { ...api, name: 'policy.svc:443', proof: 'unseen', expected: null, copies: [], served: [] };
    const table = INVENTORY_FORMATS.table(selectInventory([result({ certificates: [api, unread] })], NOW), NOW, PLAIN);
    expect(table).toContain('Not listed, since nothing of them could be read: policy.svc:443\n');
  });

  test('gives an area that was never seen one paragraph', () => {
    const unknown = [
      { ...ROUTE, code: 'never-seen', area: 'webhooks', subject: 'the area webhooks', cause: 'none has answered' },
    ];
    const table = flat(renderCheckTable([result({ status: 'unknown', unknown })]));
    expect(table).toContain('- the area webhooks (35 pods and 20 certificates): none has answered Fix: Open a route.');
    expect(table).toContain('Not covered - 5 pods (workloads), such as shop/web-0 and shop/web-1: no route');
  });

  test('and the page say once why a component was never seen, also after its finding has fired', async () => {
    const report = await scheduler({ reachable: false });
    expect(report.clusters[0].currentStatus.findings).toMatchObject([{ rule: 'not-observable', state: 'firing' }]);
    const outputs = outputsOf(report);
    for (const name of ['check table', 'report table', 'report html'])
      expect([name, flat(outputs[name]).match(/To do without it/g).length]).toEqual([name, 1]);
    expect(flat(outputs['check table'])).toMatch(/Unknown - kube-scheduler \(3 replicas.*\): see the finding above/);
  });
});

describe('what narrows a check', () => {
  const narrowedBy = {
    namespaces: { include: ['shop-*'], exclude: ['shop-test'], labels: { tier: 'gold' }, excludeLabels: { tmp: 'y' } },
    accept: [{ component: [SCHEDULER], reason: 'on loopback', until: '2030-05-01T00:00:00Z' }],
    rulesOff: ['restart-on-rotation'],
    rulesOffFor: [{ namespace: ['preview-*'], rules: ['renewal-overdue'] }],
    skip: ['trust-bundles'],
    ignored: [{ kind: 'Service', namespace: 'shop', name: 'quiet' }],
  };

  test('is in every format that shows a status', async () => {
    const outputs = outputsOf(await reportOf([healthy('prod', { narrowedBy, areasOff: ['etcd'] })]));
    const words = [
      ...['shop-*', 'shop-test', 'gold', 'tmp', 'on loopback', '2030-05-01', 'restart-on-rotation'],
      ...['preview-*', 'renewal-overdue', 'trust-bundles', 'quiet', 'etcd'],
    ];
    const missing = Object.entries(outputs)
      .filter(([name]) => !/asff|ocsf|inventory csv/.test(name))
      .flatMap(([name, text]) => words.flatMap((word) => (flat(text).includes(word) ? [] : `${name}: ${word}`)));
    expect(missing).toEqual([]);
  });

  test('is cut and counted for people, and whole for tools', async () => {
    const ignored = times(2000, (index) => ({ kind: 'Pod', namespace: 'shop', name: `web-${index}` }));
    const report = await reportOf([healthy('prod', { narrowedBy: { ...narrowedBy, ignored } }), healthy('dev')]);
    const outputs = outputsOf(report);
    for (const name of ['check table', 'status table', 'report table', 'report html', 'summary']) {
      expect(flat(outputs[name])).toMatch(/rotawatch.io\/ignore( in prod)?: Pod shop\/web-0, [^:]* 199\d more/);
      expect(outputs[name]).not.toContain('web-999');
    }
    for (const name of ['check json', 'check csv', 'report json', 'report csv'])
      expect(outputs[name]).toContain('web-999');
  });

  test('says how to turn on an area, by why it is off', () => {
    const cluster = view('prod', { areasOff: ['nodes', 'etcd'], areasDenied: ['etcd'] });
    expect(flat(renderCheckTable([{ ...cluster, checkedAt: formatInstant(NOW) }]))).toContain(
      'Areas off: nodes (see --cover) Areas that the credential may not list: etcd (rotawatch doctor prints',
    );
  });
});

test('what the fleet and a cluster both accept is one series', async () => {
  const item = { component: [SCHEDULER], reason: 'firewalled' };
  const metrics = outputsOf(await scheduler({ reachable: false, accept: [item, { ...item }] }))['check prometheus'];
  expect(metrics.split('\n').filter((line) => line.includes('by="accept"'))).toHaveLength(1);
});
