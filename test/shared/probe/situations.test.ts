import { expect, test } from '@jest/globals';
import { DAY, HOUR, MINUTE } from '../../../shared/model/time.ts';
import { createCa, fromNow, issue } from '../../lab/pki.ts';
import { ca, leaf, madeUp, podsOf, secretOf } from './made-up.ts';

const VERSION = 'v1.31.4';
const named = await issue(ca, { names: ['api.example.test', '127.0.0.1'], commonName: 'openshift-api' });
const local = await issue(ca, { names: ['localhost', 'localhost-recovery'] });
const byName = (name?: string) => (name?.startsWith('localhost') ? local : name?.includes('api') ? named : leaf);

const openshift = (...apiservers: number[]) => ({
  'infrastructures/cluster': { status: {} },
  'apiservers/cluster': {
    spec: { servingCerts: { namedCertificates: [{ servingCertificate: { name: 'api-cert' } }] } },
  },
  'secrets/api-cert': secretOf(named),
  'secrets/service-network-serving-certkey': secretOf(leaf),
  'secrets/localhost-serving-cert-certkey': secretOf(local),
  'app=openshift-kube-apiserver': podsOf('kube-apiserver', { app: 'openshift-kube-apiserver' }, ...apiservers),
});

const endpointAt = (...ports: number[]) => ({
  name: 'public-api',
  component: 'kube-apiserver',
  serverName: 'api.example.test',
  addresses: ports.map((port) => `127.0.0.1:${port}`),
});

test("a balancer that ends TLS with the cluster's named certificate is not taken for the apiservers", async () => {
  const cluster = await madeUp(
    VERSION,
    () => openshift(),
    () => named,
  );
  await cluster.check();
  const { status, notCovered } = await cluster.check(HOUR);
  expect([status, cluster.sent]).toEqual(['compliant', []]);
  expect(notCovered).toContainEqual(expect.objectContaining({ cause: expect.stringContaining('ends TLS itself') }));
});

test.each([
  ['skipping trust bundles closes it without a repair', true, (cluster) => cluster.spec.skip.push('trust-bundles')],
  ['putting its CA back resolves it', undefined, (_, bundle) => Object.assign(bundle, { 'ca.crt': ca.cert })],
])("where pods do not trust an apiserver's certificate, %s", async (_, unrepaired, change) => {
  const bundle = { 'ca.crt': (await createCa({ commonName: 'another' })).cert };
  const map = { metadata: { namespace: 'kube-system', name: 'kube-root-ca.crt' }, data: bundle };
  const cluster = await madeUp(VERSION, (port) => ({ ...openshift(port), 'configmaps/kube-root-ca.crt': map }), byName);
  await cluster.check();
  await cluster.check(2 * HOUR);
  change(cluster, bundle);
  await cluster.check(MINUTE);
  expect(cluster.sent).toEqual(['firing certificate-untrusted', 'resolved certificate-untrusted']);
  expect(cluster.notices[1].unrepaired).toBe(unrepaired);
});

test('a named certificate is not asked for by a common name that it does not list', async () => {
  const cluster = await madeUp(VERSION, openshift, byName);
  await cluster.check();
  expect((await cluster.check(HOUR)).status).toBe('compliant');
});

test("an endpoint on a node that is being updated gets that node's hour", async () => {
  const other = await madeUp(VERSION, undefined, byName);
  const replies = (port) => ({ ...openshift(port, other.port), 'nodes/node-1': { spec: { unschedulable: true } } });
  const cluster = await madeUp(VERSION, replies, byName);
  cluster.spec.endpoints = [endpointAt(cluster.port, other.port)];
  await cluster.check();
  other.dropping = true;
  for (let each = 0; each < 4; each++) await cluster.check(15 * MINUTE);
  expect(cluster.sent).toEqual([]);
  const { findings } = await cluster.check(16 * MINUTE);
  expect(cluster.sent).toEqual(['firing not-observable', 'firing not-observable']);
  expect(findings.map(({ area }) => area).sort()).toEqual(['control-plane', 'endpoints']);
  expect(findings[0].group).toBe(findings[1].group);
});

test('an endpoint with no Secret, on replicas that the profile follows, gives no second group', async () => {
  const next = await issue(ca, { names: ['api.example.test'] });
  let current = named;
  const other = await madeUp(VERSION, undefined, (name) => (byName(name) === named ? current : byName(name)));
  const cluster = await madeUp(
    VERSION,
    (port) => ({ ...openshift(port, other.port), 'secrets/api-cert': secretOf(current) }),
    byName,
  );
  cluster.spec.endpoints = [endpointAt(cluster.port, other.port)];
  await cluster.check();
  current = next;
  await cluster.check();
  const { findings } = await cluster.check(11 * MINUTE);
  expect(findings.map(({ state, group }) => [state, group])).toEqual(Array(2).fill(['firing', findings[0].group]));
});

test.each(['drops each connection', 'answers 503'])(
  'a cluster that hibernates behind a balancer which %s is asleep',
  async (how) => {
    let status: number | undefined;
    const cluster = await madeUp(VERSION, () => (status ? { '': status } : {}));
    cluster.spec.policy.hibernates = true;
    await cluster.check();
    if (how === 'answers 503') status = 503;
    else cluster.dropping = true;
    expect(await cluster.check(5 * MINUTE)).toMatchObject({ asleep: true, findings: [] });
  },
);

test('a replica that was reached by port-forward is merely not covered once port-forward is skipped', async () => {
  const pods = podsOf('kube-scheduler', { component: 'kube-scheduler' }, 10259);
  const scheduler = await madeUp(VERSION);
  pods.items[0].spec.containers[0].args = [`--secure-port=${scheduler.port}`];
  const cluster = await madeUp(VERSION, () => ({ 'kube-controller-manager)': pods }));
  await cluster.check();
  pods.items[0].status = {};
  expect((await cluster.check()).status).toBe('unknown');
  cluster.stored().state.memory.replicas['kube-scheduler/node-0'].route = 'port-forward';
  for (const _ of [1, 2]) expect((await cluster.check(HOUR)).status).toBe('compliant');
});

test('an overdue CA is not called resolved while those who serve its certificates cannot be seen', async () => {
  const serviceCa = await createCa({
    commonName: 'service-signer@1',
    notBefore: fromNow(-700 * DAY),
    notAfter: fromNow(80 * DAY),
  });
  const serving = await issue(serviceCa, { names: ['scheduler.openshift-kube-scheduler.svc'] });
  const scheduler = await madeUp(VERSION, undefined, () => serving);
  const own = {
    'app=openshift-kube-scheduler': podsOf('kube-scheduler', { app: 'openshift-kube-scheduler' }, scheduler.port),
    'configmaps/signing-cabundle': { data: { 'ca-bundle.crt': serviceCa.cert } },
  };
  const cluster = await madeUp(VERSION, (port) => ({ ...openshift(port), ...own }), byName);
  for (const dropping of [false, true, false]) {
    scheduler.dropping = dropping;
    await cluster.check(5 * MINUTE);
  }
  expect(cluster.sent).toEqual(['firing renewal-overdue']);
});
