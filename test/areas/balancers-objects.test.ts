import { beforeAll, describe, expect, test } from '@jest/globals';
import { accessOpener } from '../../shared/access/open.ts';
import { watchClusters } from '../../shared/commands/wait/watch.ts';
import { parseConfig } from '../../shared/config/load.ts';
import { LIMITS } from '../../shared/model/limits.ts';
import { publishName } from '../lab/dns.ts';
import { defineKind } from '../lab/objects.ts';
import { HOUR, MINUTE } from '../lab/pki.ts';
import { until } from '../lab/wait.ts';
import { startTlsServer } from '../lab/workloads/index.ts';
import { ALB, balancerScene, HOST, named, PORT, SSL_CERT } from './balancers-scene.ts';

const scene = balancerScene();
const { lab, aws, acm, leaf, balancer, ingress, service, gateway, watching, visit, create, started, atEnd } = scene;
const PAST_GRACE = 6 * HOUR + MINUTE;
const OTHER = 'blog.example.test';
const EXTERNAL_DNS = 'external-dns.alpha.kubernetes.io';
const FAILED = { renewal: { status: 'FAILED' } } as const;
const PARAMETERS = [
  ['ingress.k8s.aws/alb', 'elbv2.k8s.aws', 'v1beta1', 'certificateArn'],
  ['eks.amazonaws.com/alb', 'eks.amazonaws.com', 'v1', 'certificateARNs'],
];

beforeAll(async () => {
  const kind = { kind: 'IngressClassParams', scope: 'Cluster' as const };
  await Promise.all(PARAMETERS.map(([, group, version]) => defineKind(lab(), { ...kind, group, versions: [version] })));
});

const httpsOnly = (arn: string) => ({ [SSL_CERT]: arn, [SSL_CERT.replace('cert', 'ports')]: 'https' });
const withoutAlb = { [`${ALB}/listen-ports`]: undefined };
const owners = ({ result }) => result.findings.map(({ namespace, rule }) => `${namespace} ${rule}`).sort();

async function expectStaleAddressNamed(watcher, at, certificate) {
  expect(watcher.result.status).toBe('compliant');
  await certificate.replace(await leaf([HOST], 197));
  at.deploy(at.nodes.slice(1));
  await watcher.check();
  expect(await watcher.check(PAST_GRACE)).toEqual([`firing rotation-not-reflected ${at.nodes[0].address}`]);
}

describe('what is followed', () => {
  test.each(['network', 'classic'] as const)('a Service on a %s balancer', async (type) => {
    const certificate = await acm();
    const at = await balancer([certificate], { type });
    await service(at, httpsOnly(certificate.arn));
    const watcher = await watching();
    expect(watcher.proofs()).toEqual({ [named('service/proxy', 'edge')]: 'proven' });
    await expectStaleAddressNamed(watcher, at, certificate);
  });

  test.each([HOST, undefined])('a Gateway with the hostname %s', async (hostname) => {
    const certificate = await acm();
    const at = await balancer([await acm([OTHER]), certificate]);
    await gateway(at.dnsName, 'gateway.k8s.aws/alb', hostname);
    const watcher = await watching();
    expect(watcher.found()).toHaveLength(hostname ? 1 : 2);
    await expectStaleAddressNamed(watcher, at, certificate);
  });

  test('an Ingress with no host, by the default certificate', async () => {
    const certificate = await acm();
    const at = await balancer([certificate, await acm([OTHER])]);
    await ingress(at, []);
    const watcher = await watching();
    expect(watcher.proofs()).toEqual({ [named('ingress/store')]: 'proven' });
    await expectStaleAddressNamed(watcher, at, certificate);
  });

  test.each(['*.example.test', HOST])('a wildcard host, with a certificate for %s', async (name) => {
    await ingress(await balancer([await acm(['elsewhere.test']), await acm([name])]), ['*.example.test']);
    const watcher = await watching();
    expect([watcher.result.status, watcher.proofs()]).toEqual(['compliant', { [named(name)]: 'proven' }]);
  });

  test('many hosts of one certificate, as one that is asked for by three', async () => {
    const at = await balancer([await acm(['*.example.test'])], { count: 1 });
    await ingress(
      at,
      Array.from({ length: 40 }, (_, index) => `site-${index}.example.test`),
    );
    expect([(await watching()).found().length, at.connections()]).toEqual([1, 3]);
  });

  test.each(PARAMETERS)(
    "the certificates of a class of %s, in place of an Ingress's",
    async (controller, group, version, key) => {
      const [ofClass, ignored] = [await acm(), await acm()];
      const at = await balancer([ofClass]);
      const kind = 'IngressClassParams';
      const write = (arn: string) =>
        create({ apiVersion: `${group}/${version}`, kind, metadata: { name: 'public' }, spec: { [key]: [arn] } });
      await write(ofClass.arn);
      const spec = { controller, parameters: { apiGroup: group, kind, name: 'public' } };
      await create({ apiVersion: 'networking.k8s.io/v1', kind: 'IngressClass', metadata: { name: 'public' }, spec });
      await ingress(at, [HOST], { className: 'public', names: [ignored] });
      const watcher = await watching();
      expect([watcher.result.status, watcher.proofs()]).toEqual(['compliant', { [named()]: 'proven' }]);
      await write(ignored.arn);
      expect(await watcher.check()).toEqual(['pending rotation-not-reflected']);
    },
  );

  test('an ARN with no listen-ports means port 443, and spec.tls alone means plain HTTP', async () => {
    const certificate = await acm();
    const at = await balancer([certificate], { count: 0, port: 443 });
    await ingress(at, [OTHER], { annotations: withoutAlb, spec: { tls: [{ hosts: [OTHER] }] } });
    const watcher = await watching();
    expect([watcher.result.findings, aws().calls()]).toEqual([[], {}]);
    await ingress(at, [OTHER], { annotations: withoutAlb, names: [certificate] });
    await watcher.check();
    expect(watcher.result.findings).toMatchObject([{ rule: 'certificate-unusable', certificate: `shop/${OTHER}` }]);
  });

  test('a host in spec.tls to which no rule leads needs no certificate', async () => {
    await ingress(await balancer([await acm()]), [HOST], { spec: { tls: [{ hosts: ['chart-example.test'] }] } });
    expect((await watching()).result.findings).toEqual([]);
  });

  test('a named certificate for none of the hosts, where a rule takes every name', async () => {
    const names = [await acm(), await acm([OTHER], 44, FAILED)];
    await ingress(await balancer(names), [HOST, undefined], { names });
    expect((await watching()).result.findings).toMatchObject([{ rule: 'renewal-overdue', certificate: named(OTHER) }]);
  });

  test.each([
    ['target', 'd111.cloudfront.net', []],
    ['ingress-hostname-source', 'annotation-only', []],
    ['target', 'edge.example.test', ['shop certificate-unusable']],
  ])("an origin's certificate, where external-dns has the %s %s", async (key, value, ofHost) => {
    const names = [await acm(['origin.example.test'], 44, FAILED)];
    await ingress(await balancer(names), [HOST], { names, annotations: { [`${EXTERNAL_DNS}/${key}`]: value } });
    expect(owners(await watching())).toEqual([...ofHost, 'shop renewal-overdue']);
  });

  test('not a host for which an override turns the rule off', async () => {
    await ingress(await balancer([await acm()]), [HOST, OTHER]);
    const overrides = `overrides: [{ certificate: '${named(OTHER)}', rules: { certificate-unusable: false } }]`;
    const [{ policy }] = parseConfig(
      `${overrides}\nclusters: [{ name: lab, context: lab }]`,
      'rotawatch.yaml',
    ).clusters;
    expect((await watching({ policy })).result.status).toBe('compliant');
  });

  test("not a proxy's Ingress that has kept the annotations of an ALB", async () => {
    const nlb = await balancer([], { type: 'network', count: 0 });
    const ports = [{ name: 'https', port: PORT }];
    await create({
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { namespace: 'edge', name: 'proxy' },
      spec: { type: 'LoadBalancer', ports },
      status: { loadBalancer: { ingress: [{ hostname: nlb.dnsName }] } },
    });
    await ingress(nlb, [HOST], { className: 'nginx' });
    expect((await watching()).result.findings).toEqual([]);
  });

  test('not an Ingress that outlasts its balancer while it is deleted', async () => {
    const at = await balancer([await acm()]);
    const path = await ingress(at);
    const setFinalizers = (finalizers: string[]) => lab().api('PATCH', path, { metadata: { finalizers } });
    await setFinalizers(['ingress.k8s.aws/resources']);
    atEnd(() => setFinalizers([]));
    const watcher = await watching();
    await lab().api('DELETE', path);
    await at.remove();
    publishName(at.dnsName, [])();
    expect([await watcher.check(), watcher.result.status]).toEqual([[], 'compliant']);
    expect(watcher.gaps()).toMatch(/the Ingress shop\/store: .*being deleted/);
  });

  test('a server certificate of IAM, by what is served', async () => {
    const arn = 'arn:aws:iam::123456789012:server-certificate/old';
    const at = await balancer([await acm([OTHER]), { arn, current: await leaf([HOST], 10) }]);
    await ingress(at);
    const watcher = await watching();
    expect([watcher.sent, watcher.proofs()]).toEqual([['firing renewal-overdue'], { [named()]: 'seen' }]);
    expect(watcher.gaps()).toContain(`the source of ${arn}`);
  });
});

describe("the Ingresses of a proxy whose Service's balancer ends TLS", () => {
  async function proxy(http: string) {
    const certificate = await acm();
    const at = await balancer([certificate], { type: 'network' });
    await service(at, httpsOnly(certificate.arn), { http });
    await ingress(at, [HOST, OTHER], { className: 'nginx', annotations: withoutAlb });
    return at;
  }

  test('need a certificate where port 80 only redirects', async () => {
    await proxy('tohttps');
    const watcher = await watching();
    expect(owners(watcher)).toEqual(['shop certificate-unusable']);
    expect(watcher.proofs()).toEqual({ [named('service/proxy', 'edge')]: 'proven', [named()]: 'proven' });
  });

  test('may otherwise have plain HTTP, unless they have had a certificate', async () => {
    const at = await proxy('http');
    const watcher = await watching();
    expect([watcher.result.status, watcher.gaps()]).toEqual([
      'compliant',
      expect.stringContaining(`HTTPS for ${OTHER}`),
    ]);
    const next = await acm([OTHER]);
    await at.attach(next);
    at.deploy();
    await service(at, httpsOnly(next.arn));
    await watcher.check();
    expect(watcher.result.findings).toMatchObject([{ rule: 'certificate-unusable', certificate: named() }]);
  });

  test('are not asked for hosts that have never had a certificate while AWS is lost', async () => {
    await proxy('http');
    const watcher = await watching();
    const names = Object.keys(watcher.proofs());
    aws().deny();
    await watcher.check();
    await watcher.check();
    expect(Object.keys(watcher.proofs())).toEqual(names);
  });

  test("leave the balancer to the Service's namespace, however old they are", async () => {
    const certificate = await acm();
    const at = await balancer([certificate], { type: 'network' });
    await ingress(at, [HOST], { namespace: 'blog', className: 'nginx', annotations: withoutAlb });
    await service(at, httpsOnly(certificate.arn));
    const watcher = await watching();
    publishName(at.dnsName, [])();
    await watcher.check();
    expect(watcher.result.unknown).toMatchObject([{ namespace: 'edge' }]);
  });

  test('are left to this area by the area ingress, which says how to turn it on', async () => {
    await proxy('http');
    await ingress(await balancer([await acm()]), [HOST], {
      namespace: 'blog',
      className: 'internal',
      spec: { tls: [{ hosts: [HOST] }] },
    });
    const ofIngress = ({ result }) => result.notCovered.filter(({ area }) => area === 'ingress');
    const both = await watching({ cover: ['ingress', 'balancers'] });
    expect([ofIngress(both), both.found().length]).toEqual([[], 3]);
    const cure = expect.stringContaining('Turn the area balancers on');
    expect(ofIngress(await watching({ cover: ['ingress'] }))).toMatchObject([{ cure }, { cure }]);
  });
});

test("an Ingress whose status lacks its proxy's balancer is listed", async () => {
  const certificate = await acm();
  await service(await balancer([certificate], { type: 'network' }), httpsOnly(certificate.arn));
  await ingress({}, [HOST], { className: 'nginx', annotations: withoutAlb });
  const ingressClasses = [{ name: 'nginx', service: { namespace: 'edge', name: 'proxy' } }];
  const watcher = await watching({ cover: ['ingress', 'balancers'], ingressClasses });
  expect(watcher.result.notCovered).toMatchObject([{ subject: 'the hosts of some Ingresses in shop' }]);
});

test('a role for the area ingress from an earlier release is enough, and does not judge what a class may replace', async () => {
  const [group, name] = ['rbac.authorization.k8s.io', 'released'];
  const credential = await lab().serviceAccount('default', name);
  const common = { apiVersion: `${group}/v1`, metadata: { name } };
  const rules = [
    { verbs: ['list'], apiGroups: [''], resources: ['services'] },
    { verbs: ['list'], apiGroups: ['networking.k8s.io'], resources: ['ingresses', 'ingressclasses'] },
    { verbs: ['list'], apiGroups: ['gateway.networking.k8s.io'], resources: ['gateways', 'gatewayclasses'] },
  ];
  await create({ ...common, kind: 'ClusterRole', rules });
  const subjects = [{ kind: 'ServiceAccount', namespace: 'default', name }];
  await create({
    ...common,
    kind: 'ClusterRoleBinding',
    roleRef: { apiGroup: group, kind: 'ClusterRole', name },
    subjects,
  });
  const parameters = { apiGroup: 'elbv2.k8s.aws', kind: 'IngressClassParams', name: 'public' };
  const spec = { controller: 'ingress.k8s.aws/alb', parameters };
  await create({ apiVersion: 'networking.k8s.io/v1', kind: 'IngressClass', metadata: { name: 'public' }, spec });
  await ingress(await balancer([await acm()]), [HOST], { className: 'public', names: [await acm()] });

  const watcher = await until('the role holds', async () => {
    const tried = await watching({ kubeconfig: lab().writeKubeconfig({ credential }) });
    return tried.found().length > 0 && tried;
  });
  expect([watcher.result.status, watcher.proofs()]).toEqual(['compliant', { [named()]: 'proven' }]);
  expect(watcher.gaps()).toMatch(/IngressClassParams.*rbac --add --cover balancers/);
});

test('wait ends when the listener has the ARN that is named, and every address serves it', async () => {
  const [old, next] = [await acm(), await acm([HOST], 197)];
  const at = await balancer([old]);
  await ingress(at, [HOST], { names: [next] });
  const { cluster } = await watching();
  const poll = async () => {
    aws().forget();
    const stop = new AbortController();
    const options = { goal: { certificates: [named()] }, interval: 0, openAccess: accessOpener({ allowLocal: true }) };
    return (await watchClusters([cluster], { ...options, signal: stop.signal, onPoll: () => stop.abort() }))[0];
  };
  expect(await poll()).toMatchObject({ done: false, obstacles: [expect.stringContaining(`lacks ${next.arn}`)] });
  await at.attach(next);
  at.deploy([at.nodes[0]]);
  expect(await poll()).toMatchObject({ done: false, obstacles: [] });
  at.deploy();
  expect(await poll()).toMatchObject({ done: true });
});

describe('two namespaces on one ALB', () => {
  async function group() {
    const [ofShop, ofBlog] = [await acm(), await acm([OTHER])];
    const at = await balancer([ofShop, ofBlog]);
    await ingress(at, [HOST], { names: [ofShop] });
    await ingress(at, [OTHER], { namespace: 'tenant', names: [ofBlog] });
    return { at, ofShop, ofBlog, watcher: await watching() };
  }
  const partOf = ({ result, found }) => ({
    certificates: found()
      .filter(({ namespace }) => namespace === 'shop')
      .map(({ name, proof, source }) => [name, proof, source]),
    rest: [...result.findings, ...result.unknown, ...result.notCovered].filter(
      ({ namespace }) => namespace !== 'tenant',
    ),
  });

  test('each get the findings of their own certificate, and opting out repairs nothing', async () => {
    const { at, ofBlog, watcher } = await group();
    const before = partOf(watcher);
    ofBlog.set({ renewal: { status: 'FAILED', reason: 'CAA_ERROR' } });
    await watcher.check();
    expect([owners(watcher), partOf(watcher)]).toEqual([['tenant renewal-overdue'], before]);
    await ingress(at, [OTHER], { namespace: 'tenant', annotations: { 'rotawatch.io/ignore': 'true' } });
    await watcher.check();
    expect(watcher.endings()).toEqual([expect.stringContaining('rotawatch.io/ignore')]);
  });

  test("one changes nothing of the other's result with made-up ARNs, ports and hosts", async () => {
    const { at, watcher } = await group();
    const before = partOf(watcher);
    const calls = aws().calls();
    const names = Array.from({ length: 50 }, (_, index) => ({
      arn: `arn:aws:acm:us-east-1:123456789012:certificate/${index}`,
    }));
    const annotations = { [`${ALB}/listen-ports`]: `[{"HTTPS": ${PORT}}, {"HTTPS": ${PORT + 1}}]` };
    const other = await started(startTlsServer({}, { host: at.nodes[0].host, port: PORT + 1 }));
    await ingress(at, [HOST, OTHER, 'made-up.test'], { namespace: 'tenant', names, annotations });
    aws().resetCalls();
    await watcher.check();
    expect([partOf(watcher), other.connections]).toEqual([before, 0]);
    expect(aws().calls().DescribeCertificate).toBe(calls.DescribeCertificate);
  });

  test('one that is past the limit of hosts is unknown by itself', async () => {
    const { at, watcher } = await group();
    const hosts = Array.from({ length: LIMITS.ingressCertificates + 1 }, (_, index) => `${index}.made-up.test`);
    await ingress(at, hosts, { namespace: 'tenant' });
    await watcher.check();
    expect(watcher.result.unknown).toMatchObject([{ namespace: 'tenant', code: 'namespace-crowded' }]);
    expect(watcher.proofs()).toEqual({ [named()]: 'proven' });
  });
});

describe('without AWS', () => {
  test('each address is still judged by dates and names, and compared with the others', async () => {
    const certificate = await acm();
    const at = await balancer([certificate]);
    await ingress(at);
    const watcher = await watching({ aws: undefined });
    expect([watcher.result.status, watcher.proofs(), aws().calls()]).toEqual(['compliant', { [named()]: 'seen' }, {}]);
    expect(watcher.gaps()).toContain('Give the cluster the setting aws');
    await certificate.replace(await leaf([HOST], 197));
    at.deploy([at.nodes[0]]);
    await ingress(at, [HOST, OTHER]);
    await watcher.check();
    await watcher.check(PAST_GRACE);
    expect(watcher.sent.sort()).toEqual(['firing certificate-untrusted', 'firing replicas-disagree']);
  });

  test.each([
    ['Gateway', (ip: string) => gateway(ip, 'networking.gke.io/gateway', HOST)],
    [
      'Service',
      (ip: string) =>
        service(
          { loadBalancer: { ingress: [{ ip }] } },
          { 'service.beta.kubernetes.io/do-loadbalancer-certificate-id': 'id' },
        ),
    ],
  ])("another cloud's %s is sampled", async (_, publish) => {
    const server = await started(
      startTlsServer({ certificate: await leaf() }, { host: scene.nextAddress(), port: PORT }),
    );
    await publish(server.host);
    const watcher = await watching();
    expect([watcher.result.status, Object.values(watcher.proofs()), aws().calls()]).toEqual([
      'compliant',
      ['sampled'],
      {},
    ]);
    server.serving.certificate = await leaf([HOST], -1);
    expect(await visit(server)).toBe('CERT_HAS_EXPIRED');
    await watcher.check();
    expect(watcher.sent).toEqual(['firing certificate-expired']);
  });

  test('a wildcard host needs a certificate of its own only if it has had one', async () => {
    await ingress(await balancer([await acm(['elsewhere.test']), await acm()]), ['*.example.test']);
    const covered = await balancer([await acm(['*.blog.test'])]);
    await ingress(covered, ['*.blog.test'], { namespace: 'blog' });
    expect((await watching({ aws: undefined })).result.findings).toEqual([]);
    const watcher = await watching();
    await covered.attach(await acm());
    covered.deploy();
    aws().deny();
    await watcher.check();
    expect(owners(watcher).filter((each) => !each.endsWith('not-observable'))).toEqual(['blog certificate-untrusted']);
  });

  test('a role that has never been allowed is listed with the cure, and its later grant is taken up', async () => {
    await ingress(await balancer([await acm()]));
    const allow = aws().deny();
    const watcher = await watching();
    expect([watcher.result.status, watcher.proofs()]).toEqual(['compliant', { [named()]: 'seen' }]);
    expect(watcher.gaps()).toMatch(/AWS does not allow rotawatch .*Deploy the stack again/);
    allow();
    await watcher.check();
    expect([watcher.result.notCovered, watcher.proofs()]).toEqual([[], { [named()]: 'proven' }]);
  });

  test('no route to AWS is not unknown, and costs one timeout an hour', async () => {
    await ingress(await balancer([await acm()], { count: 0 }));
    const undo = scene
      .moto()
      .intercept(({ action }) => (action.startsWith('Describe') ? new Promise(() => {}) : undefined));
    atEnd(undo);
    const watcher = await watching({ timeout: 3000 });
    expect([watcher.result.status, watcher.proofs()]).toEqual(['compliant', { [named()]: 'unseen' }]);
    const steps: string[] = [];
    await watcher.check(5 * MINUTE, { trace: (step: string) => steps.push(step) });
    expect([watcher.result.status, steps.filter((step) => step.includes('in AWS'))]).toEqual(['compliant', []]);
    undo();
    await watcher.check(HOUR);
    expect(watcher.found()[0].expected).not.toBeNull();
  });
});

test('addresses that never answer leave ACM to be judged, and are unknown unless accepted, as are those that stop', async () => {
  const at = await balancer([await acm([HOST], 44, { renewal: { status: 'FAILED' } })], { count: 1 });
  await ingress(at);
  const [first] = at.nodes;
  await first.stop();
  const watcher = await watching();
  expect(watcher.sent).toEqual(['firing renewal-overdue']);
  expect(watcher.result.unknown).toMatchObject([{ code: 'never-seen', area: 'balancers' }]);
  const accepting = await watching({ policy: { accept: [{ area: ['balancers'], reason: 'It is internal.' }] } });
  expect([accepting.sent, accepting.result.unknown]).toEqual([['firing renewal-overdue'], []]);
  await at.removeNode(first);
  await at.addNode();
  await watcher.check();
  publishName(at.dnsName, [])();
  await watcher.check();
  expect(watcher.result.unknown).toMatchObject([
    { namespace: 'shop', cause: expect.stringContaining('does not resolve') },
  ]);
});

describe('with the cache of a process that made the check before', () => {
  test('a quiet check calls nothing and writes only its head', async () => {
    await ingress(await balancer([await acm()]));
    const certificate = await acm();
    await service(await balancer([certificate], { type: 'network' }), httpsOnly(certificate.arn));
    const watcher = await watching();
    await watcher.warm();
    aws().resetCalls();
    const states = [];
    const commit = (given) => states.push(given.state !== undefined) && watcher.store.commit(given);
    const { load, silences } = watcher.store;
    const store = { load: load.bind(watcher.store), silences: silences.bind(watcher.store), commit };
    await watcher.warm(0, { store });
    expect(aws().calls()).toEqual({});
    await watcher.check(0, { store });
    expect(states).toEqual([false, false]);
  });

  test('a renewed certificate that is served, and a new host, are no findings', async () => {
    const certificate = await acm();
    const at = await balancer([certificate]);
    await ingress(at);
    const watcher = await watching();
    await certificate.replace(await leaf([HOST], 197));
    await at.attach(certificate, await acm([OTHER]));
    at.deploy();
    await ingress(at, [HOST, OTHER]);
    expect(await watcher.warm()).toEqual([]);
    expect(watcher.proofs()).toEqual({ [named()]: 'proven', [named(OTHER)]: 'proven' });
  });
});
