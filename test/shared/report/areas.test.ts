import { expect, test } from '@jest/globals';
import { parse as parseCsv } from 'csv-parse/sync';
import { printable } from '../../../shared/model/text.ts';
import { DAY, formatInstant, MINUTE } from '../../../shared/model/time.ts';
import { renderCheckTable } from '../../../shared/report/check-table.ts';
import { CURRENT_STATUS_FORMATS, prometheusMetrics } from '../../../shared/report/current-status-formats.ts';
import { listClusters } from '../../../shared/report/fleet.ts';
import { readHistory } from '../../../shared/report/history.ts';
import { HISTORY_FORMATS } from '../../../shared/report/history-formats.ts';
import { renderHtml } from '../../../shared/report/html/index.ts';
import { INVENTORY_FORMATS } from '../../../shared/report/inventory-formats.ts';
import { selectInventory } from '../../../shared/report/inventory-selection.ts';
import { withLastSeen } from '../../../shared/report/last-seen.ts';
import { REPORT_FORMATS } from '../../../shared/report/report-formats.ts';
import { renderReportTable } from '../../../shared/report/report-table.ts';
import { PLAIN } from '../../../shared/report/terminal/screen.ts';
import { World } from '../judge/world.ts';
import { crowded, NASTY, NEW, NOW, nasty, OLD, openFinding, reportOf, storeOf, view } from './records.ts';

const cluster = crowded('prod');
const checked = (result) => ({ ...result, checkedAt: formatInstant(NOW) });
const result = checked(withLastSeen(cluster.state.view, cluster.head));

test('check fits 500 certificates and 2,000 kubelets in a page or two: trouble, then a line for each area', () => {
  const table = renderCheckTable([result]);
  expect(table.split('\n').length).toBeLessThan(60);
  expect(table).toMatch(/traefik-1 .*STALE.*FIRING.*ingress\/shop.*node-7 and 292\s+more.*AREA /s);
  const areas = table.slice(table.indexOf('  AREA ')).split('\n').slice(1, 6);
  expect(areas.map((line) => line.trim().split(/ {2,}/))).toEqual([
    ['control-plane', '1', '3', 'in 90d', 'no finding'],
    ['nodes', '1', '2000', 'EXPIRED', '1 firing'],
    ['webhooks', '100', '200', 'in 5d', 'no finding'],
    ['ingress', '1', '3', 'in 90d', '1 firing'],
    ['workloads', '397', '794', 'in 4d', 'no finding'],
  ]);
  expect(table.match(/.*etcd.*/g)).toEqual(['Areas off: etcd (see --cover)']);
  expect(renderCheckTable([result], { verbose: true })).toContain('node-1999');
});

test('check stays short when everything is in trouble, and counts what it leaves out', () => {
  const [stale] = view('prod', {
    expected: NEW,
    serving: Array(100).fill(OLD),
    replicas: Array.from({ length: 100 }, (_, index) => `pod-${index}`),
  }).certificates;
  const names = Array.from({ length: 500 }, (_, index) => `app-${index}`);
  const table = renderCheckTable([
    {
      ...result,
      certificates: names.map((name) => ({ ...stale, name, area: 'workloads' })),
      findings: names.map((certificate) =>
        openFinding('firing', NOW - DAY, { certificate, group: certificate, area: 'workloads' }),
      ),
      unknown: names.map((name) => ({ subject: name, cause: `${name} timed out.`, cure: `Open a route to ${name}.` })),
    },
  ]);
  expect(table.split('\n').length).toBeLessThan(450);
  for (const count of ['488 more certificates', '485 more findings', '100 of 100 are stale', '484 more'])
    expect(table).toContain(count);
});

test('check shows a large group as its first finding, so that another cause stays in sight', () => {
  const stuck = Array.from({ length: 100 }, (_, index) =>
    openFinding('firing', NOW - DAY, { certificate: `host-${index}`, group: 'stuck' }),
  );
  const other = openFinding('firing', NOW - DAY, { rule: 'certificate-expired', group: 'other' });
  const cluster = { ...result, findings: [...stuck, other] };
  const table = renderCheckTable([cluster]);
  expect(table.match(/FIRING \S+/g)).toEqual(['FIRING rotation-not-reflected', 'FIRING certificate-expired']);
  expect(table.replace(/\s+/g, ' ')).toContain('The same cause has 99 more findings: host-1,');
  expect(renderCheckTable([cluster], { verbose: true }).match(/FIRING/g)).toHaveLength(101);
});

test('a fleet names the areas that are off once, and check says what a compliant cluster covered', () => {
  const fleet = ['a', 'b'].map((name) => checked(view(name, { areasOff: ['nodes', 'etcd'] })));
  expect(renderCheckTable(fleet).match(/.*etcd.*/g)).toEqual(['Areas off: nodes, etcd (see --cover)']);
  expect(renderCheckTable([fleet[0]])).toMatch(
    /^a: COMPLIANT.*\n {2}Covered: 1 certificate \(1 proven\) on 3 replicas\n/,
  );
});

test('a finding that is repaired and held open says so, and offers no remedy', async () => {
  const world = new World();
  world.check();
  for (let time = 0; time < 2; time++) {
    world.pass(MINUTE).rotate('named', world.apiservers.slice(1));
    world
      .check()
      .pass(11 * MINUTE)
      .check();
    world.pass(MINUTE).load('named', world.apiservers);
    world.check();
  }
  const held = world.last.state.view;
  const page = renderHtml(await reportOf([{ ...cluster, state: { view: held } }]));
  for (const text of [renderCheckTable([checked(held)]), CURRENT_STATUS_FORMATS.junit([checked(held)]), page]) {
    expect(text).toContain(`Repaired at ${formatInstant(world.now)}`);
    expect(text).not.toMatch(/Fix:|oc patch/);
  }
});

test('history names each area and namespace, and report and the page group by them', async () => {
  const [listed] = await listClusters([{ name: 'table', store: storeOf([cluster]) }]);
  const period = { from: NOW - 20 * DAY, to: NOW };
  const entries = [];
  for await (const entry of readHistory(listed, period)) entries.push(entry);
  const history = HISTORY_FORMATS.table({ ...period, clusters: [{ ...listed, entries }] }, PLAIN);
  expect(history).toMatch(/rotation +control-plane\n +api: .*rotation +ingress\/shop\n +shop\/www: /s);

  const report = await reportOf([cluster]);
  expect(renderReportTable(report)).toMatch(
    / control-plane\n.* in time\n.* nodes\n.*certificate-expired.* ingress\/shop\n.* late/s,
  );
  expect(renderHtml(report).match(/(?<=scope="rowgroup" colspan="\d">)[^<]*/g)).toEqual([
    'nodes',
    'ingress/shop',
    'control-plane',
    'ingress/shop',
  ]);
  expect(JSON.parse(REPORT_FORMATS.json(report)).clusters[0].groups).toMatchObject([
    { area: 'control-plane', rotations: { 'in-time': 1 }, violations: 0 },
    { area: 'nodes', violations: 1 },
    { area: 'ingress', namespace: 'shop', rotations: { late: 1 }, violations: 1 },
  ]);
  expect(REPORT_FORMATS.prometheus(report)).toContain(
    'rotawatch_report_area_violations{cluster="prod",area="ingress",namespace="shop"} 1',
  );
});

test("metrics carry the area and namespace, and on request the cluster's labels", () => {
  const metrics = prometheusMetrics([{ ...result, labels: { 'app.example/team': 'a' } }], { clusterLabels: true });
  expect(metrics).toMatch(
    /^rotawatch_finding\{cluster="prod",label_app_example_team="a",.*area="ingress",namespace="shop".*\} 1$/m,
  );
  expect(metrics).toMatch(/^rotawatch_certificate_stale\{.*holder="traefik-1",area="ingress",namespace="shop"\} 1$/m);
  expect(metrics).toMatch(/^rotawatch_certificate_expiry_timestamp_seconds\{.*area="nodes"\} /m);
});

test("a controller's pod counts once, and an area that is asked in turn says how far back its answers go", () => {
  const [{ served, ...one }] = result.certificates.filter(({ area }) => area === 'ingress');
  const pod = { ...served[0], lastSeenAt: formatInstant(NOW - 42 * 60_000) };
  const certificates = ['shop', 'blog'].map((namespace) => ({ ...one, namespace, served: [pod] }));
  const table = renderCheckTable([{ ...result, certificates, findings: [], unknown: [], notCovered: [] }]);
  expect(table).toMatch(/ingress +2 +1 .* no finding; seen within 42m/);
});

test('the inventory has each leaf, soonest expiry first, with who serves it', async () => {
  const { certificates } = JSON.parse(INVENTORY_FORMATS.json(selectInventory([result], NOW))).clusters[0];
  expect(certificates).toHaveLength(497 + 2 + 1 + 2000);
  const ends = certificates.map(({ notAfter }) => notAfter);
  expect(ends).toEqual(ends.toSorted());
  const shop = {
    area: 'ingress',
    namespace: 'shop',
    subject: 'CN=shop.example',
    issuer: 'CN=lab CA',
    names: ['shop.example'],
    keyType: 'ECDSA P-256',
  };
  expect(certificates.filter(({ name }) => name === 'shop/www')).toMatchObject([
    { ...shop, sha256: NEW.sha256, servedBy: ['traefik-0'], storedIn: ['shop/www-tls'], stale: false },
    { ...shop, sha256: OLD.sha256, servedBy: ['traefik-1', 'traefik-2'], storedIn: [], stale: true },
  ]);
  expect(
    parseCsv(INVENTORY_FORMATS.csv(selectInventory([result], NOW)), { columns: true }).map((row) => row.not_after),
  ).toEqual(ends);
  expect(INVENTORY_FORMATS.table(selectInventory([result], NOW), NOW, PLAIN)).toMatch(
    /^.*\n2030-03-31 +EXPIRED +kubelet-serving \(nodes, seen\)\n +CN=node-0, issued by CN=lab CA, ECDSA P-256\n +for node-0\n +served by node-0, last seen 2030-04-01T12:00:00Z\n/,
  );
  const report = await reportOf([cluster]);
  expect(JSON.parse(REPORT_FORMATS.json(report)).clusters[0].inventory).toEqual(certificates);
  expect(renderHtml(report)).toContain('2400 of 2500 left out');
});

test('the inventory of a result of format 1 has what that knew, and keeps its text as text', () => {
  const former = checked(nasty().cluster.state.view);
  expect(JSON.parse(INVENTORY_FORMATS.json(selectInventory([former], NOW))).clusters[0].certificates[0]).toMatchObject({
    name: NASTY,
    area: 'control-plane',
    subject: null,
    names: [],
  });
  expect(parseCsv(INVENTORY_FORMATS.csv(selectInventory([former], NOW)), { columns: true })[0].name).toBe(
    `'${printable(NASTY)}`,
  );
  const lines = INVENTORY_FORMATS.table(selectInventory([former], NOW), NOW, PLAIN).split('\n');
  expect(lines.map(printable)).toEqual(lines);
});
