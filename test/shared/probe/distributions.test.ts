import { describe, expect, test } from '@jest/globals';
import { PROFILES } from '../../../shared/discover/distributions/index.ts';
import { redeploy } from '../../../shared/discover/distributions/openshift-remedies.ts';
import { remedyText } from '../../../shared/model/remedy-text.ts';
import { DAY, HOUR, MINUTE } from '../../../shared/model/time.ts';
import { chain, createCa, fromNow, issue } from '../../lab/pki.ts';
import { riskAt, risksIn } from '../report/forecast-of.ts';
import { ca, leaf, METRICS, madeUp, podsOf, secretOf } from './made-up.ts';

const NAMES = ['127.0.0.1', 'kubernetes.default.svc'];
const COMPONENTS = 'in (kube-apiserver,kube-scheduler,kube-controller-manager)';
const TALOS = { 'talos.dev/secrets-version': '1' };
const slice = (port: number) => ({
  'endpointslices/kubernetes': { ports: [{ port }], endpoints: [{ addresses: ['127.0.0.1'] }] },
});
const dated = (age: number, left: number, issuer = ca) =>
  issue(issuer, { names: NAMES, notBefore: fromNow(-age * DAY), notAfter: fromNow(left * DAY) });
const rulesOf = ({ findings }) => findings.map(({ rule }) => rule);

/** An apiserver and a scheduler on one node. */
function staticPods(label: string, apiserver: number, scheduler = apiserver, annotations = {}) {
  const items = Object.entries({ 'kube-apiserver': apiserver, 'kube-scheduler': scheduler })
    .flatMap(([name, port]) => podsOf(name, { [label]: name }, port).items)
    .map((pod) => ({ ...pod, metadata: { ...pod.metadata, annotations } }));
  return { [`${label} ${COMPONENTS}`]: { items } };
}

test.each([
  ['kubeadm', 'v1.31.4', 'component', {}, ['restart-needed']],
  ['talos', 'v1.31.4', 'k8s-app', TALOS, []],
  ['rke2', 'v1.31.4+rke2r1', 'component', {}, []],
])(
  "an apiserver's certificate that is newer than the scheduler's process, on %s",
  async (profile, version, label, annotations, rules) => {
    const { check } = await madeUp(version, (port) => staticPods(label, port, port, annotations));
    const result = await check();
    expect([result.profile, result.replicas.length, rulesOf(result)]).toEqual([profile, 2, rules]);
  },
);

describe("a leaf with its CA's three-year-old notBefore, behind a proxy with a CA of its own", () => {
  test.each([
    ['v1.31.4+rke2r1', 190, []],
    // The apiserver and the scheduler both serve it.
    ['v1.31.4+rke2r1', 40, ['renewal-overdue', 'renewal-overdue']],
    ['v1.31.4+k3s1', 190, []],
    ['v1.31.4+k3s1', 40, ['renewal-overdue']],
  ])('on %s with %d days left', async (version, left, rules) => {
    const served = await dated(3 * 365, left, await createCa({ commonName: 'server-ca' }));
    const apiserver = await madeUp(version, undefined, () => served);
    const { check } = await madeUp(version, () => ({
      ...slice(apiserver.port),
      ...staticPods('component', apiserver.port),
    }));
    const result = await check();
    expect(result.certificates.flatMap((each) => each.served)).toContainEqual(
      expect.objectContaining({ sha256: served.sha256 }),
    );
    expect(rulesOf(result)).toEqual(rules);
  });
});

test.each([
  [320, []],
  [335.5, []],
  [337, ['renewal-overdue']],
])('hosted OpenShift on day %d of 365, also while its API refuses the credential', async (day, rules) => {
  const served = await dated(day, 365 - day);
  let version = {};
  const replies = () => ({ 'infrastructures/cluster': { status: { controlPlaneTopology: 'External' } }, ...version });
  const { check } = await madeUp('v1.31.4', replies, () => served);
  const result = await check();
  expect(rulesOf(result)).toEqual(rules);
  for (const { remedy } of result.findings) expect(remedy).toContain('Open a case');
  version = { '/version': 401 };
  expect(rulesOf(await check())).toEqual([...rules, 'not-observable']);
});

describe('a cluster that was OpenShift', () => {
  const kubeadm = (port) => staticPods('component', port);
  test.each([
    ['is kubeadm once it has its pods', 'kubeadm', (port) => kubeadm(port)],
    ["is kubeadm under kubeadm's RBAC", 'kubeadm', (port) => ({ ...kubeadm(port), 'infrastructures/cluster': 403 })],
    ['is k3s once its version says so', 'k3s', () => ({ '/version': { gitVersion: 'v1.31.4+k3s1' } })],
    ['stays so after a 500', 'openshift', (port) => ({ ...kubeadm(port), 'infrastructures/cluster': 500 })],
    [
      'stays so after a 403',
      'openshift',
      (port) => ({ ...kubeadm(port), 'infrastructures/cluster': 403, 'openshift.io/v1': {} }),
    ],
    ['stays so while nothing else shows', 'openshift', () => ({})],
  ])('%s', async (_, profile, later) => {
    let replies = (_port) => ({ 'infrastructures/cluster': { status: {} } });
    const { check } = await madeUp('v1.31.4', (port) => replies(port));
    await check();
    replies = later;
    const result = await check();
    expect([result.profile, result.status === 'unknown']).toEqual([profile, profile === 'openshift']);
  });
});

test.each([
  ['kubeadm', 'talos', (port) => staticPods('component', port), (port) => staticPods('k8s-app', port, port, TALOS)],
  ['kops', 'kubeadm', (port) => staticPods('k8s-app', port), (port) => staticPods('component', port)],
  ['kubeadm', 'kubeadm', (port) => staticPods('component', port), () => ({})],
  ['k3s', 'generic', () => ({ '/version': { gitVersion: 'v1.31.4+k3s1' } }), () => ({})],
])('a cluster that was %s is then %s', async (was, is, first, later) => {
  let replies = first;
  const { check } = await madeUp('v1.31.4', (port) => replies(port));
  expect((await check()).profile).toBe(was);
  replies = later;
  expect((await check()).profile).toBe(is);
});

describe("k3s's internal certificates", () => {
  const series = (subject: string, usages: string, days: number) =>
    `k3s_certificate_expiration_seconds{subject="${subject}",usages="${usages}"} ${(days * 86400).toExponential()}\n`;
  const metricsWith = (days: number, startedAt = 1.7e9) =>
    [
      `${METRICS.replace('1.7e+09', String(startedAt))}0\n`,
      series('CN=k3s-client-ca@1500000000', 'CertSign', -1),
      ...['CN=etcd-client', 'CN=system:kube-scheduler', 'CN=system:admin,O=system:masters'].map((subject) =>
        series(subject, 'ClientAuth', days),
      ),
      series('CN=kube-apiserver', 'ServerAuth', 300),
    ].join('');

  test.each([
    ['directly', slice],
    ["through the kubeconfig's server", () => ({})],
  ])('read %s are overdue, then expired, then repaired by a restart', async (_, replicas) => {
    let metrics = metricsWith(100);
    const { check, sent } = await madeUp('v1.31.4+k3s1', (port) => ({ ...replicas(port), '/metrics': metrics }));
    const healthy = await check();
    expect([healthy.status, healthy.notCovered.map(({ subject }) => subject)]).toEqual([
      'compliant',
      expect.not.arrayContaining(['internal certificates']),
    ]);
    metrics = metricsWith(3);
    expect((await check()).findings).toMatchObject([
      {
        summary: expect.stringMatching(
          `^3 internal .* ${fromNow(3 * DAY)
            .toISOString()
            .slice(0, 10)}`,
        ),
        remedy: expect.stringMatching(/certificate check[\s\S]*API is down[\s\S]*systemctl restart k3s/),
      },
    ]);
    metrics = metricsWith(-0.1);
    expect(rulesOf(await check())).toEqual(['certificate-expired']);
    metrics = metricsWith(365, Math.ceil(Date.now() / 1000) + 10);
    await check();
    expect(sent).toEqual(['firing renewal-overdue', 'firing certificate-expired', 'resolved certificate-expired']);
  });

  test('are in the forecast until a restart renews them, and a quiet check does not move their date', async () => {
    let metrics = metricsWith(85);
    const { check, stored } = await madeUp('v1.31.4+k3s1', (port) => ({ ...slice(port), '/metrics': metrics }));
    await check();
    const { outlook } = stored().state;
    expect(risksIn(stored())).toEqual([riskAt('no-known-renewer', 'internal certificates', fromNow(85 * DAY))]);
    metrics = metricsWith(84.98);
    await check(0, { full: true });
    expect(stored().state.outlook).toEqual(outlook);
    metrics = metricsWith(365, Math.ceil(Date.now() / 1000) + 10);
    await check();
    expect(risksIn(stored())).toEqual([]);
  });

  test("are not repaired by another server's answer from behind a balancer", async () => {
    let metrics = metricsWith(3);
    const { check, sent } = await madeUp('v1.31.4+k3s1', () => ({ '/metrics': metrics }));
    await check();
    metrics = metricsWith(200);
    expect([rulesOf(await check()), sent]).toEqual([['renewal-overdue'], ['firing renewal-overdue']]);
  });

  test('are listed as not covered where k3s does not report them', async () => {
    const { notCovered } = await (await madeUp('v1.28.4+k3s1', slice)).check();
    expect(notCovered).toContainEqual(expect.objectContaining({ subject: 'internal certificates' }));
  });
});

describe("OpenShift's other Secrets", () => {
  const OPENSHIFT = { 'infrastructures/cluster': { status: {} } };

  test("csr-signer's copy may lack the chain and come five minutes late, but not stay behind", async () => {
    const signer = await createCa({ commonName: 'csr-signer-signer', issuer: ca });
    const [old, next] = [await createCa({ issuer: signer }), await createCa({ issuer: signer })];
    let source = old;
    const { check } = await madeUp('v1.31.4', () => ({
      ...OPENSHIFT,
      'manager-operator/secrets/csr-signer': secretOf({ cert: chain(source) }),
      'manager/secrets/csr-signer': secretOf(old),
    }));
    expect((await check()).findings).toEqual([]);
    source = next;
    await check();
    expect((await check(11 * MINUTE)).status).toBe('pending');
    expect((await check(HOUR)).findings).toMatchObject([{ state: 'firing', certificate: 'csr-signer', stage: 'copy' }]);
  });

  test.each([
    [15, []],
    [27, ['renewal-overdue']],
    [31, ['certificate-expired']],
  ])('aggregator-client on day %d of 30', async (day, rules) => {
    const secret = secretOf(await dated(day, 30 - day));
    const { check } = await madeUp('v1.31.4', () => ({ ...OPENSHIFT, 'secrets/aggregator-client': secret }));
    expect(rulesOf(await check())).toEqual(rules);
  });

  test('are not in use where they were not granted, and unknown only with strict', async () => {
    const refused = ['aggregator-client', 'kubelet-client', 'etcd-client', 'csr-signer'];
    const cluster = await madeUp('v1.31.4', () => ({
      ...OPENSHIFT,
      ...Object.fromEntries(refused.map((name) => [`secrets/${name}`, 403])),
    }));
    const { status, notCovered, certificates } = await cluster.check();
    expect([status, certificates.filter(({ name }) => refused.includes(name))]).toEqual(['compliant', []]);
    const notInUse = notCovered.filter(({ grantedBy }) => grantedBy === '--client-secrets');
    expect(notInUse).toMatchObject(Array(6).fill({ cure: expect.stringContaining('rbac --add --client-secrets') }));
    cluster.spec.policy.strict = true;
    expect((await cluster.check()).unknown).toHaveLength(6);
  });
});

test.each([
  [
    'its CA',
    'rotation-not-reflected',
    [1, 2],
    /^The cert-syncer.*\n\$ oc --context prod .* logs kube-apiserver-1 [\s\S]*\$ oc --context prod patch/,
  ],
  ['a new CA', 'certificate-untrusted', [0], /^Either give its clients the CA[^$]*do not restart[^$]*$/],
])("OpenShift's named certificate from %s has reached one apiserver of three", async (issuer, rule, named, remedy) => {
  const old = await issue(ca, { names: [...NAMES, 'localhost', 'localhost-recovery', 'api.test'] });
  const next = await issue(issuer === 'its CA' ? ca : await createCa({ commonName: 'new' }), { names: ['api.test'] });
  const first = await madeUp('', undefined, (name) => (name === 'api.test' ? next : old));
  const second = await madeUp('', undefined, () => old);
  const namedCertificates = [{ names: ['api.test'], servingCertificate: { name: 'api-cert' } }];
  const replies = (port) => ({
    'infrastructures/cluster': { status: {} },
    '/apiservers/cluster': { spec: { servingCerts: { namedCertificates } } },
    'secrets/api-cert': secretOf(next),
    'app=openshift-kube-apiserver': podsOf(
      'kube-apiserver',
      { app: 'openshift-kube-apiserver' },
      first.port,
      second.port,
      port,
    ),
  });
  const cluster = await madeUp('v1.31.4', replies, () => old);
  cluster.spec.source.context = 'prod';
  cluster.access.serverName = 'api.test';
  await cluster.check();
  const { findings } = await cluster.check(HOUR);
  const replicas = named.map((index) => `kube-apiserver-${index}`);
  expect(findings).toMatchObject([{ rule, state: 'firing', replicas, remedy: expect.stringMatching(remedy) }]);
  expect(JSON.stringify(findings)).toContain('openshift-config/api-cert');
});

test('a port that accepts connections and drops them does not call for a route', async () => {
  const cluster = await madeUp('v1.31.4', undefined, () => leaf);
  cluster.dropping = true;
  expect((await cluster.check()).unknown).toMatchObject([{ cure: expect.stringMatching(/^No route is missing/) }]);
});

describe('remedies', () => {
  const target = { replicas: [{ name: 'pod-0', node: 'node-0' }] };
  const all = Object.values(PROFILES).flatMap(({ name: profile, components }) =>
    components.flatMap(({ name: component, remedies, certificates, storedOnly = [] }) =>
      [remedies, ...[...certificates, ...storedOnly].map((each) => each.remedies)]
        .flatMap(Object.values)
        .map((remedy) => ({
          profile,
          component,
          text: remedyText(
            typeof remedy === 'function' ? remedy(target) : typeof remedy === 'string' ? [remedy] : remedy,
          ),
        })),
    ),
  );
  const having = (command: RegExp) => {
    const found = all.filter(({ text }) =>
      text.split('\n').some((line) => line.startsWith('$ ') && command.test(line)),
    );
    expect(found).not.toEqual([]);
    return found;
  };

  test('that stop an apiserver say so', () => {
    const stops =
      /systemctl (stop|restart)|crictl.* stop .*apiserver|reboot|rolling-update|patch kubeapiserver|minikube stop/;
    expect(having(stops).filter(({ text }) => !/API is down|stops the whole cluster/.test(text))).toEqual([]);
  });

  test("that redeploy OpenShift's etcd say that a single node's API goes down", () => {
    expect(remedyText(redeploy('etcd'))).toContain('API is down');
  });

  test("that change OpenShift's own objects say that ROSA refuses them", () => {
    expect(having(/^\$ oc .*(patch|delete) /).filter(({ text }) => !text.includes('ROSA'))).toEqual([]);
  });

  test('of tools with a default cluster of their own name one, and confirm nothing', () => {
    expect(having(/kops|talosctl|minikube/).filter(({ text }) => /^\$ (?!.*YOUR_)|^\$ .*--yes/m.test(text))).toEqual(
      [],
    );
  });

  test('promise that a restart renews a certificate only where a component signs its own', () => {
    const promising = all.filter(({ text }) => text.includes('signs its own')).map(({ profile }) => profile);
    expect(new Set(promising)).toEqual(new Set(['kubeadm', 'talos', 'minikube']));
  });
});
