/** What a result, `accept` and `wait` make of a cluster that can be seen only in part. */
import { afterEach, describe, expect, test } from '@jest/globals';
import { watchClusters } from '../../shared/commands/wait/watch.ts';
import { createCa, DAY, fromNow, issue, MINUTE } from '../lab/pki.ts';
import { reservePort } from '../lab/ports.ts';
import { podTemplate } from '../lab/workloads/pod.ts';
import { startTlsServer } from '../lab/workloads/tls-server.ts';
import { ca, leaf, NO_REPLY } from '../shared/probe/made-up.ts';
import { sceneIn } from './by-command.ts';
import { certificateFor, clusterOf, daysAgo, serviceOf, webhookCalling } from './made-up-proxy.ts';

const scene = sceneIn(() => undefined);
afterEach(scene.clear);

const portOf = async (serving) => (await scene.started(startTlsServer(serving))).port;
async function closedPort() {
  const { port, close } = await reservePort();
  scene.atEnd(close);
  return port;
}

function podOn(port: number, namespace: string, { mount = 'volume', startedAt = daysAgo(1) } = {}) {
  const { metadata, spec } = podTemplate('app', { https: port }, 'tls', mount);
  const status = {
    podIP: '127.0.0.1',
    conditions: [{ type: 'Ready', status: 'True' }],
    containerStatuses: [{ name: 'app', state: { running: { startedAt } } }],
  };
  return { toJSON: () => ({ metadata: { ...metadata, namespace, name: 'app-0' }, spec, status }) };
}

function withServiceCa(namespace: string) {
  const service = serviceOf(namespace, 'app');
  const annotations = { 'service.beta.openshift.io/serving-cert-secret-name': 'tls' };
  return { ...service, metadata: { ...service.metadata, annotations } };
}

const CALLING_POLICY = [webhookCalling({ service: { namespace: 'policy', name: 'app' } })];

describe('a webhook that cannot be reached, and that the area workloads finds too', () => {
  async function checked(...accept) {
    const shop = podOn(await portOf({ certificate: await certificateFor('app.shop.svc') }), 'shop');
    const policy = podOn(await closedPort(), 'policy');
    const cluster = await clusterOf(['webhooks', 'workloads'], {
      validatingwebhookconfigurations: CALLING_POLICY,
      services: ['policy', 'shop'].map(withServiceCa),
      pods: [policy, shop],
    });
    Object.assign(cluster.replies, { '/policy/pods': { items: [policy] }, '/shop/pods': { items: [shop] } });
    cluster.spec.policy = { ...cluster.spec.policy, accept };
    return cluster.check();
  }

  test.each([
    ['nothing', []],
    ['the area workloads', [{ area: ['workloads'], reason: 'no route' }]],
  ])('leaves the area webhooks never seen, where %s is accepted', async (_, accept) => {
    expect((await checked(...accept)).unknown).toMatchObject([{ code: 'never-seen', area: 'webhooks' }]);
  });

  test('is accepted with the area webhooks', async () => {
    const { status, notCovered } = await checked({ area: ['webhooks'], reason: 'no route' });
    expect(status).toBe('compliant');
    expect(notCovered.find(({ pod }) => pod === 'policy/app-0')).toMatchObject({ accepted: 'no route' });
  });
});

test.each([
  ['resets every connection', 'unknown', {}],
  ['answers in plain text', 'compliant', { plain: true }],
])('an area whose only pod %s is %s', async (_, status, serving) => {
  const lists = { validatingwebhookconfigurations: CALLING_POLICY, services: [serviceOf('policy', 'app')] };
  const cluster = await clusterOf(['webhooks'], { ...lists, pods: [podOn(await portOf(serving), 'policy')] });
  expect([(await cluster.check()).status, (await cluster.check(MINUTE)).status]).toEqual([status, status]);
});

describe('the warning about an area that was never seen', () => {
  const FIRING = ['firing not-observable'];

  test('stays open while its forbidden list fails in another way', async () => {
    const cluster = await clusterOf(['nodes'], {});
    cluster.replies['/nodes'] = 403;
    expect(await cluster.told()).toEqual(FIRING);
    cluster.replies['/nodes'] = 'not JSON';
    expect(await cluster.told(1)).toEqual([]);
    cluster.replies['/nodes'] = 403;
    expect(await cluster.told()).toEqual([]);
    delete cluster.replies['/nodes'];
    expect(await cluster.told(1)).toEqual(['resolved not-observable']);
  });

  async function told() {
    const [closed, refusing] = [await closedPort(), await portOf({ certificate: leaf, maxVersion: 'TLSv1' })];
    const lists = { validatingwebhookconfigurations: CALLING_POLICY, services: [serviceOf('policy', 'app')] };
    const cluster = await clusterOf(['webhooks'], { ...lists, pods: [podOn(closed, 'policy')] });
    expect(await cluster.told()).toEqual(FIRING);
    cluster.lists.pods = [podOn(refusing, 'policy')];
    return Object.assign(cluster, { closed });
  }

  test('stays open while its pods fail in another way', async () => {
    const cluster = await told();
    expect(await cluster.told(1)).toEqual([]);
    cluster.lists.pods = [podOn(cluster.closed, 'policy')];
    expect(await cluster.told()).toEqual([]);
  });

  test('is closed by accept also then', async () => {
    const cluster = await told();
    cluster.spec.policy = { ...cluster.spec.policy, accept: [{ area: ['webhooks'], reason: 'no route' }] };
    expect(await cluster.check(5 * MINUTE)).toMatchObject({ status: 'compliant', findings: [] });
    expect(cluster.notices).toMatchObject([{ unrepaired: true, note: expect.stringContaining('accept') }]);
  });
});

test('accept takes in, by its certificate, a host that a proxy refuses', async () => {
  const status = { loadBalancer: { ingress: [{ ip: '127.0.0.1' }] } };
  const ingressIn = (namespace: string) => ({
    metadata: { namespace, name: 'store', creationTimestamp: daysAgo(5) },
    spec: { tls: [{ hosts: [`${namespace}.test`], secretName: 'tls' }], rules: [{ host: `${namespace}.test` }] },
    status,
  });
  const [a, b] = [await certificateFor('a.test'), await certificateFor('b.test')];
  const lists = {
    ingresses: ['a', 'b'].map(ingressIn),
    services: [{ ...serviceOf('edge', 'app'), status }],
    pods: [podOn(await portOf({ byName: { 'a.test': a } }), 'edge')],
  };
  const cluster = await clusterOf(['ingress'], lists, { a, b });
  const statusAccepting = async (certificate: string) => {
    cluster.spec.policy = { ...cluster.spec.policy, accept: [{ certificate: [certificate], reason: 'mutual TLS' }] };
    return (await cluster.check()).status;
  };
  expect([await statusAccepting('a/tls'), await statusAccepting('b/tls')]).toEqual(['unknown', 'compliant']);
});

test.each([
  [0, 'pending'],
  [1, 'firing'],
])("a first check dates a pod's own refused certificate from its start: %d days ago is %s", async (days, state) => {
  const certificate = await certificateFor('app.policy.svc', 5, await createCa({ commonName: 'made at start' }));
  const pod = podOn(await portOf({ certificate }), 'policy', { mount: 'none', startedAt: daysAgo(days) });
  const lists = { validatingwebhookconfigurations: CALLING_POLICY, services: [serviceOf('policy', 'app')] };
  const cluster = await clusterOf(['webhooks'], { ...lists, pods: [pod] });
  expect((await cluster.check()).findings).toMatchObject([{ rule: 'certificate-untrusted', state }]);
});

test("a kubelet's certificate is proven only while the CSR of that certificate is known", async () => {
  const issuedAgo = (days: number) =>
    issue(ca, { commonName: 'system:node:worker', names: ['127.0.0.1'], notBefore: fromNow(-days * DAY) });
  const [first, second] = [await issuedAgo(2), await issuedAgo(1)];
  const server = await scene.started(startTlsServer({ certificate: first }));
  const status = {
    conditions: [{ type: 'Ready', status: 'True' }],
    addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
    daemonEndpoints: { kubeletEndpoint: { Port: server.port } },
  };
  const csr = {
    metadata: { name: 'csr-1', creationTimestamp: daysAgo(2) },
    spec: { username: 'system:node:worker', usages: ['server auth'] },
    status: { conditions: [{ type: 'Approved' }], certificate: btoa(first.cert) },
  };
  const cluster = await clusterOf(['nodes'], { nodes: [{ metadata: { name: 'worker' }, status }] });
  const proof = async () => (await cluster.check(DAY)).certificates.find(({ area }) => area === 'nodes').proof;
  cluster.replies['/certificatesigningrequests'] = { items: [csr] };
  expect(await proof()).toBe('proven');
  cluster.replies['/certificatesigningrequests'] = { items: [] };
  expect(await proof()).toBe('proven');
  server.serving.certificate = second;
  expect(await proof()).toBe('seen');
});

describe('wait, with an endpoint that has its certificate', () => {
  async function firstPoll(cover, replies, goal = {}, accept = []) {
    const cluster = await clusterOf(cover, {}, { shop: leaf });
    const addresses = [`127.0.0.1:${await portOf({ certificate: leaf })}`];
    const secret = { namespace: 'shop', name: 'tls', key: 'tls.crt' };
    Object.assign(cluster.spec, {
      profile: 'managed',
      endpoints: [{ name: 'web', component: 'web', addresses, secret }],
      policy: { ...cluster.spec.policy, accept },
    });
    Object.assign(cluster.replies, replies);
    const { openAccess, spec } = cluster;
    const polled = new AbortController();
    const options = { goal, interval: 0, openAccess, signal: polled.signal, onPoll: () => polled.abort() };
    return (await watchClusters([spec], options))[0];
  }

  test('is done where all else can be seen', async () => {
    expect(await firstPoll('auto', {})).toMatchObject({ done: true });
  });

  test('goes on while an area that is on may not be listed, unless that is accepted', async () => {
    const poll = (...accept) => firstPoll(['ingress'], { '/ingresses': 403 }, {}, accept);
    expect(await poll()).toMatchObject({ done: false, obstacles: [expect.stringContaining('the Ingresses')] });
    expect(await poll({ area: ['ingress'], reason: 'not granted' })).toMatchObject({ done: true });
  });

  test.each([{}, { certificates: ['blog/tls'] }])('goes on for %j while the areas are not known', async (goal) => {
    expect(await firstPoll('auto', { reviews: 'not JSON', '/v1/pods': 'not JSON' }, goal)).toMatchObject({
      done: false,
      hopeless: undefined,
    });
  });
});

test('the control plane and the endpoints do not wait for the cluster to say what may be listed', async () => {
  const { port } = await scene.started(startTlsServer({ certificate: leaf }));
  const cluster = await clusterOf('auto', {});
  const endpoints = [{ name: 'web', component: 'web', addresses: [`127.0.0.1:${port}`] }];
  Object.assign(cluster.spec, { profile: 'managed', endpoints });
  cluster.replies.reviews = NO_REPLY;
  const [steps, enough] = [[], new AbortController()];
  const trace = (step: string) => {
    if (step.includes(`:${port}`) || step.includes('selfsubjectaccessreviews')) {
      steps.push(step);
      enough.abort();
    }
  };
  await cluster.check(0, { trace, signal: enough.signal });
  expect(steps[0]).toContain(`:${port}`);
}, 30_000);
