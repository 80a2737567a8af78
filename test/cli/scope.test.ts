import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { DAY, HOUR, MINUTE } from '../../shared/model/time.ts';
import { openStore } from '../../shared/store/open.ts';
import { certificateFor, clusterOf, daysAgo, podServing, serviceOf } from '../areas/made-up-proxy.ts';
import { until } from '../lab/wait.ts';
import { ca } from '../shared/probe/made-up.ts';
import { crowded, fill, healthy } from '../shared/report/records.ts';
import { newHome } from './run.ts';
import { kubeconfigOf, writeJson } from './unreachable.ts';

const home = newHome();
afterAll(home.remove);

const [old, renewed, ofBlog] = await Promise.all([
  certificateFor('shop.test'),
  certificateFor('shop.test', 1),
  certificateFor('blog.test'),
]);

const ingressIn = (namespace: string) => ({
  metadata: { namespace, name: 'site', creationTimestamp: daysAgo(5) },
  spec: {
    ingressClassName: 'edge',
    tls: [{ hosts: [`${namespace}.test`], secretName: 'tls' }],
    rules: [{ host: `${namespace}.test` }],
  },
  status: { loadBalancer: { ingress: [{ ip: '127.0.0.1' }] } },
});

const json = async (...args) => {
  const { code, stdout, stderr } = await home.run([...args, '--format', 'json']);
  return { code, stderr, ...(stdout && JSON.parse(stdout)) };
};

async function waitsWith(namespace: string, words: string) {
  const { child, soFar, done } = await home.start(['wait', '--namespace', namespace]);
  await until(`wait says ${words}`, () => soFar.stdout.includes(words) || soFar.code !== null);
  child.kill();
  expect(await done).toMatchObject({
    code: 143,
    stdout: expect.stringMatching(`${words}[^]*Narrowed to.*\nc: NOT DONE`),
  });
}

/** The tenants `shop` and `blog` behind one proxy of the namespace `edge`. Its checks began two hours ago. */
async function twoTenants() {
  const asked: string[] = [];
  const pods = [];
  for (const name of ['proxy-0', 'proxy-1']) {
    const serves = { 'shop.test': renewed, 'blog.test': ofBlog };
    const get = (target, host) => asked.push(host) && target[host];
    pods.push(await podServing('edge', name, 'proxy', new Proxy(serves, { get })));
  }
  const services = [serviceOf('edge', 'proxy', { clusterIP: '127.0.0.1' })];
  const lists = { ingresses: [ingressIn('shop'), ingressIn('blog')], services, pods };
  const cluster = await clusterOf(['ingress'], lists, { shop: renewed, blog: ofBlog });
  cluster.spec.policy.interval = HOUR;
  home.write('kubeconfig', kubeconfigOf({ c: cluster.access.server }, ca.cert));
  const settings = { profile: 'none', cover: 'ingress', skip: ['port-forward', 'trust-bundles'] };
  writeJson(home, 'rotawatch.yaml', {
    state: 'tenants.db',
    clusters: [{ name: 'c', kubeconfig: 'kubeconfig', ...settings }],
  });
  const file = join(home.folder, 'tenants.db');
  for (const ending of ['', '-wal', '-shm']) rmSync(file + ending, { force: true });
  let at = Date.now() - 2 * HOUR;
  const since = new Date(at + MINUTE).toISOString();
  async function checks(count: number) {
    const store = await openStore({ file });
    for (let index = 0; index < count; index++, at += 6 * MINUTE)
      await cluster.check(0, { store, clock: () => at, full: true });
    await store.close();
  }
  const on = (command, ...args) => json(command, '--state', file, ...args);
  const status = async (namespace) => {
    const { code, clusters } = await on('status', '--namespace', namespace);
    return `${code} ${clusters[0].status}`;
  };
  const report = async (namespace) => (await on('report', '--namespace', namespace, '--since', since)).clusters[0];
  await checks(1);
  return { ...cluster, pods, asked, checks, on, status, report };
}

test("one tenant's stale pod fails that tenant, and not the other", async () => {
  const { pods, asked, checks, on, status, report } = await twoTenants();
  pods[1].serves['shop.test'] = old;
  await checks(4);
  expect([await status('shop'), await status('blog'), await status('blog,shop')]).toEqual([
    '1 violation',
    '0 compliant',
    '1 violation',
  ]);
  expect(await report('shop')).toMatchObject({ verdict: 'violation', coverage: { certificates: 1 } });
  expect(await report('blog')).toMatchObject({ verdict: 'compliant', violations: [], scope: { namespaces: ['blog'] } });
  expect(JSON.stringify(await on('history', '--namespace', 'blog'))).not.toMatch(/shop|violation/);

  asked.length = 0;
  expect(await json('wait', '--namespace', 'blog')).toMatchObject({ code: 0, scope: { namespaces: ['blog'] } });
  expect(await json('wait', '--namespace', 'blog', '--certificate', 'tls')).toMatchObject({ code: 0 });
  expect(new Set(asked.filter(Boolean))).toEqual(new Set(['blog.test']));
  await waitsWith('shop', 'proxy-1 still serves');
  expect(await json('wait', '--namespace', 'shop,blgo')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('"blog"'),
  });
  expect(await json('wait', '--area', 'mesh')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('mesh is off'),
  });
});

test("one tenant's unreadable Secret does not make the other unknown", async () => {
  const { replies, checks, status, report } = await twoTenants();
  replies['/shop/secrets/tls'] = 403;
  await checks(3);
  expect([await status('shop'), await status('blog')]).toEqual(['3 unknown', '0 compliant']);
  expect(await report('shop')).toMatchObject({ verdict: 'unknown', gaps: [{ kind: 'partial' }] });
  expect(await report('blog')).toMatchObject({ verdict: 'compliant', gaps: [] });
  expect((await json('wait', '--namespace', 'blog')).code).toBe(0);
});

test("a tenant's gap stays in its report, although another's violation hid it from the cluster's status", async () => {
  const { pods, replies, checks, status, report } = await twoTenants();
  pods[1].serves['shop.test'] = old;
  await checks(4);
  replies['/blog/secrets/tls'] = 403;
  await checks(2);
  delete replies['/blog/secrets/tls'];
  await checks(1);
  expect(await status('blog')).toBe('0 compliant');
  expect(await report('blog')).toMatchObject({ verdict: 'unknown', gaps: [{ kind: 'partial' }] });
});

test.each([
  ['the API', '/version'],
  ["the area's list", '/ingresses'],
  ["the list of the proxy's pods, in another namespace,", '/edge/pods?labelSelector=app=proxy'],
])('a tenant is unknown while %s cannot be read', async (_, path) => {
  const { replies, checks, status, report } = await twoTenants();
  replies[path] = 403;
  if (path === '/version') replies['/api'] = replies[path] = 401;
  await checks(2);
  expect(await status('blog')).toBe('3 unknown');
  expect((await report('blog')).verdict).toBe('unknown');
  await waitsWith('blog', 'Cannot see');
});

test('a tenant is unknown while a pod of the shared proxy does not answer', async () => {
  const { pods, checks, status, report } = await twoTenants();
  const pod = pods[1].toJSON();
  pods[1] = { toJSON: () => ({ ...pod, status: { ...pod.status, podIP: '127.0.0.2' } }) };
  await checks(2);
  expect(await status('blog')).toBe('3 unknown');
  expect((await report('blog')).verdict).toBe('unknown');
});

async function fleetOf(file: string, ...records) {
  const store = await openStore({ file: join(home.folder, file) });
  await fill(store, records);
  await store.close();
  return (...args) => home.run([...args, '--state', file]);
}

const now = Date.now();
const fleet = await fleetOf(
  'fleet.db',
  crowded('prod', { now }),
  healthy('dev', { now, areasOff: ['etcd'] }),
  healthy('lab', { now, areasOff: ['etcd'], narrowedBy: { namespaces: { exclude: ['team-*'] } } }),
);

test('a cluster without the namespace is left out, and one whose settings leave it out is named', async () => {
  const { code, stdout, stderr } = await fleet('status', '--namespace', 'team-1');
  expect(code).toBe(0);
  expect(stdout).toMatch(/^prod +compliant.*1 cluster: 1 compliant/ms);
  expect(stderr).toContain('lab: The namespace team-1 is left out by the setting namespaces.');
  expect((await fleet('status', '--area', 'nodes')).code).toBe(1);
  expect((await fleet('status', '--area', 'webhooks', '--area', 'workloads')).code).toBe(0);
});

test('an old result is unknown, with or without the namespace', async () => {
  const run = await fleetOf('old.db', crowded('prod', { now: now - DAY }), healthy('dev', { now: now - DAY }));
  expect(await run('status', '--namespace', 'team-1')).toMatchObject({
    code: 3,
    stdout: expect.stringContaining('2 unknown'),
  });
});

test.each([
  ['status --namespace shpo', 'did you mean "shop"?'],
  ['report --namespace shop,shpo', 'did you mean "shop"?'],
  ['history --namespace shpo', 'did you mean "shop"?'],
  ['status --area etcd', 'The area etcd is off'],
  ['status --area mesh', 'No certificate was found in the area mesh'],
  ['status --area ingres', 'The areas are'],
  ['status --namespace shop --area nodes', 'matches both flags'],
  ['status --namespace team-1 --cluster lab', 'left out by the setting'],
])('%s is a mistake', async (line, words) => {
  expect(await fleet(...line.split(' '))).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(words) });
});

test.each([
  ['status', ['table', 'json', 'csv', 'junit', 'prometheus', 'asff', 'ocsf']],
  ['report', ['table', 'json', 'csv', 'junit', 'prometheus', 'html']],
  ['history', ['table', 'json', 'csv']],
])('every format of %s says that it is narrowed, and has nothing of another tenant', async (command, formats) => {
  for (const format of formats) {
    const { stdout, stderr } = await fleet(command, '--namespace', 'team-2', '--cluster', 'prod', '--format', format);
    expect(stdout + stderr).toMatch(
      format === 'json' ? /"scope": {\s+"namespaces": \[\s+"team-2"/ : /namespace team-2/,
    );
    expect(stdout).not.toMatch(/shop\/www|kubelet/);
  }
});

test('history is in the order of time across namespaces and clusters', async () => {
  const { stdout } = await fleet('history', 'prod', '--since', '40d');
  expect(stdout).toMatch(/rotation +control-plane\n.*rotation +ingress\/shop\n/s);
  const days = stdout.match(/^\d{4}-\d\d-\d\d$/gm);
  expect(days).toEqual([...new Set(days)].sort());
  expect(Math.max(...stdout.split('\n').map((line) => line.length))).toBeLessThanOrEqual(80);
  const times = (await fleet('history', '--since', '40d', '--format', 'csv')).stdout.match(/(?<=^\w+,)\d{4}[^,]+/gm);
  expect(times).toEqual(times.toSorted());
});
