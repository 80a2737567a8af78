import { afterEach, describe, expect, test } from '@jest/globals';
import { LIMITS } from '../../shared/model/limits.ts';
import { madeUp } from '../shared/probe/made-up.ts';
import { certificateFor, clusterOf, daysAgo, podServing, serviceOf } from './made-up-proxy.ts';

const ADDRESS = '127.0.0.1';
const STALE = 'rotation-not-reflected a';
const [old, renewed, ofB] = await Promise.all([
  certificateFor('a.test'),
  certificateFor('a.test', 1),
  certificateFor('b.test'),
]);

const ingressIn = (namespace: string, age: number, status = { loadBalancer: { ingress: [{ ip: ADDRESS }] } }) => ({
  metadata: { namespace, name: 'store', creationTimestamp: daysAgo(age) },
  spec: {
    ingressClassName: 'edge',
    tls: [{ hosts: [`${namespace}.test`], secretName: 'tls' }],
    rules: [{ host: `${namespace}.test` }],
  },
  status,
});

function gatewayIn(namespace: string, { port = 443, addresses = [] } = {}) {
  const tls = { certificateRefs: [{ name: 'tls' }] };
  return {
    metadata: { namespace, name: 'portal', creationTimestamp: daysAgo(5) },
    spec: {
      gatewayClassName: 'edge',
      listeners: [{ name: 'https', protocol: 'HTTPS', port, hostname: `${namespace}.test`, tls }],
    },
    status: { addresses: addresses.map((value) => ({ value })), listeners: [{ name: 'https', conditions: [] }] },
  };
}

/** A proxy of three pods. The last has missed the rotation of the certificate of the namespace `a`. */
async function withStalePod(service, lists, image = undefined) {
  const { namespace, name } = service.metadata;
  const pods = await Promise.all(
    [renewed, renewed, old].map((own, index) =>
      podServing(namespace, `proxy-${index}`, name, { 'a.test': own, 'b.test': ofB }, image),
    ),
  );
  const all = { ...lists, services: [service, ...(lists.services ?? [])], pods: [...pods, ...(lists.pods ?? [])] };
  const cluster = await clusterOf(['ingress'], all, { a: renewed, b: ofB });
  expect(await cluster.told()).toEqual([`firing ${STALE}`]);
  expect(cluster.result.findings[0].replicas).toEqual(['proxy-2']);
  return Object.assign(cluster, { repair: () => Object.assign(pods[2].serves, { 'a.test': renewed }) });
}

describe("another namespace's Service does not stand in for a controller's", () => {
  const TRAEFIK = 'traefik:v3';
  const OF_CLASS = { 'gateway.envoyproxy.io/owning-gatewayclass': 'edge' };
  const OF_GATEWAY = {
    'gateway.envoyproxy.io/owning-gateway-name': 'portal',
    'gateway.envoyproxy.io/owning-gateway-namespace': 'a',
  };
  const INSTANCE = { 'app.kubernetes.io/instance': 'classes' };
  const gatewayOf = (controllerName: string, more = {}) => ({
    gateways: [gatewayIn('a')],
    gatewayclasses: [{ metadata: { name: 'edge' }, spec: { controllerName, ...more } }],
  });
  const ofTraefik = gatewayOf('traefik.io/gateway-controller');
  const ofEnvoy = (more = {}) => gatewayOf('gateway.envoyproxy.io/gatewayclass-controller', more);
  const byIngress = {
    ingresses: [ingressIn('a', 5, {})],
    ingressclasses: [
      { metadata: { name: 'edge', labels: INSTANCE }, spec: { controller: 'traefik.io/ingress-controller' } },
    ],
  };
  const traefik = serviceOf('edge', 'traefik');
  const envoyIn = (namespace: string, labels = OF_GATEWAY) => serviceOf(namespace, 'envoy', { labels });
  /** It is older than the controller's, since a tenant can label a Service at any time. */
  const imitation = (name: string, labels) => serviceOf('z', name, { age: 99, labels });

  test.each([
    ["Traefik's, by Envoy Gateway's label for a class", traefik, ofTraefik, imitation('own', OF_CLASS)],
    ["Traefik's, by Envoy Gateway's labels for a Gateway", traefik, ofTraefik, imitation('own', OF_GATEWAY)],
    ["Traefik's, by its name and image", traefik, ofTraefik, imitation('traefik', {})],
    ["Traefik's, by the label of the class's release", traefik, byIngress, imitation('traefik', INSTANCE)],
    ["Envoy Gateway's for one Gateway", envoyIn('network'), ofEnvoy(), imitation('own', OF_CLASS)],
    ["Envoy Gateway's for merged Gateways", envoyIn('network', OF_CLASS), ofEnvoy(), imitation('own', OF_GATEWAY)],
  ])('%s', async (_, service, lists, other) => {
    const image = service === traefik ? TRAEFIK : undefined;
    const cluster = await withStalePod(service, lists, image);
    cluster.lists.services.push(other);
    cluster.lists.pods.push(await podServing('z', 'own-0', other.metadata.name, {}, image));
    expect(await cluster.told()).toEqual([]);
    expect(cluster.result.findings).toMatchObject([{ state: 'firing', replicas: ['proxy-2'] }]);
    cluster.repair();
    expect(await cluster.told(1)).toEqual([`resolved ${STALE}`]);
  });

  test.each([
    ['its usual namespace', 'envoy-gateway-system', {}],
    ["the namespace of the class's parameters", 'network', { parametersRef: { namespace: 'network' } }],
    ["the Gateway's namespace", 'a', {}],
  ])('also at the first check, where Envoy Gateway has its Service in %s', async (_, namespace, more) => {
    const others = { services: [imitation('own', OF_GATEWAY)], pods: [await podServing('z', 'own-0', 'own')] };
    await withStalePod(envoyIn(namespace), { ...ofEnvoy(more), ...others });
  });

  test('nor for good, after the controller had no pod for a while', async () => {
    const cluster = await withStalePod(traefik, ofTraefik, TRAEFIK);
    const pods = cluster.lists.pods.splice(0, 3, await podServing('z', 'own-0', 'traefik', {}, TRAEFIK));
    cluster.lists.services.push(imitation('traefik', {}));
    await cluster.told(1);
    cluster.lists.pods.push(...pods);
    await cluster.told();
    expect(cluster.result.findings).toMatchObject([{ state: 'firing', replicas: ['proxy-2'] }]);
  });

  test('a controller that has moved to another namespace is followed there', async () => {
    const cluster = await withStalePod(traefik, ofTraefik, TRAEFIK);
    cluster.lists.services = [serviceOf('network', 'traefik')];
    cluster.lists.pods = [await podServing('network', 'moved-0', 'traefik', { 'a.test': renewed }, TRAEFIK)];
    await cluster.told();
    expect(cluster.result.findings).toEqual([]);
    expect(cluster.result.certificates[0].served).toMatchObject([{ replica: 'moved-0' }]);
  });
});

describe('a proxy that has more to serve than the limit', () => {
  const { servedByWorkload } = LIMITS;
  afterEach(() => void Object.assign(LIMITS, { servedByWorkload }));

  async function pastTheLimit(ageOfOther: number) {
    Object.assign(LIMITS, { servedByWorkload: 6 });
    const ingresses = [ingressIn('a', 5), ingressIn('b', 6)];
    const cluster = await withStalePod(serviceOf('edge', 'proxy', { clusterIP: ADDRESS }), { ingresses });
    cluster.secrets.z = await certificateFor('z.test');
    for (const { serves } of cluster.lists.pods) serves['z.test'] = cluster.secrets.z;
    ingresses.push(ingressIn('z', ageOfOther));
    return cluster;
  }

  test('is unknown for the namespace that does not fit, and the others are judged as before', async () => {
    const cluster = await pastTheLimit(1);
    expect(await cluster.told()).toEqual(['firing not-observable z']);
    expect(cluster.result.unknown).toMatchObject([{ namespace: 'z', subject: expect.stringMatching(/ in z$/) }]);
    cluster.repair();
    expect(await cluster.told(1)).toEqual([`resolved ${STALE}`]);
  });

  test('keeps the finding about a pod that is no longer asked, until that pod is seen again', async () => {
    const cluster = await pastTheLimit(9);
    expect(await cluster.told()).toEqual(['firing not-observable a']);
    cluster.repair();
    cluster.lists.ingresses.pop();
    expect((await cluster.told(1)).sort()).toEqual(['resolved not-observable a', `resolved ${STALE}`]);
  });

  test('keeps it too where the pod is asked for nothing', async () => {
    const service = serviceOf('edge', 'proxy', { clusterIP: ADDRESS });
    const cluster = await withStalePod(service, { ingresses: [ingressIn('a', 5)] });
    Object.assign(LIMITS, { servedByWorkload: 2 });
    expect(await cluster.told()).toEqual(['firing not-observable a']);
  });
});

describe('a port of a proxy on which its pods do not answer', () => {
  async function withSecondPort() {
    const second = await madeUp('v1.31.4', undefined, () => ofB);
    const service = serviceOf('edge', 'proxy', { clusterIP: ADDRESS });
    service.spec.ports.push({ name: 'second', port: 8443, targetPort: second.port });
    const gateways = [gatewayIn('a', { addresses: [ADDRESS] }), gatewayIn('b', { addresses: [ADDRESS], port: 8443 })];
    return { second, cluster: await withStalePod(service, { gateways }) };
  }

  test("is unknown for the listener's owner, and keeps no other finding from resolving", async () => {
    const { second, cluster } = await withSecondPort();
    second.dropping = true;
    expect(await cluster.told()).toEqual(['firing not-observable b']);
    cluster.repair();
    expect(await cluster.told(1)).toEqual([`resolved ${STALE}`]);
    second.dropping = false;
    expect(await cluster.told(1)).toEqual(['resolved not-observable b']);
    expect(cluster.result.status).toBe('compliant');
  });

  test('is one finding for each owner of a listener there, in one group', async () => {
    const { second, cluster } = await withSecondPort();
    second.dropping = true;
    cluster.secrets.c = await certificateFor('c.test');
    cluster.lists.gateways.push(gatewayIn('c', { addresses: [ADDRESS], port: 8443 }));
    expect((await cluster.told()).sort()).toEqual(['firing not-observable b', 'firing not-observable c']);
    const [, first, other] = cluster.result.findings;
    expect(other.group).toBe(first.group);
  });

  test('does not resolve a finding about that port', async () => {
    const { second, cluster } = await withSecondPort();
    cluster.secrets.b = await certificateFor('b.test', 1);
    expect(await cluster.told()).toEqual(['firing rotation-not-reflected b']);
    second.dropping = true;
    expect(await cluster.told()).toEqual(['firing not-observable b']);
  });

  test("is unknown for the proxy's owner where the pods answer on no port", async () => {
    const { second, cluster } = await withSecondPort();
    cluster.lists.services[0].spec.ports[0].targetPort = second.port;
    second.dropping = true;
    expect(await cluster.told()).toEqual(['firing not-observable edge']);
  });

  test('continues a finding about the pods, which is how an earlier release reported it', async () => {
    const { second, cluster } = await withSecondPort();
    const [main] = cluster.lists.services[0].spec.ports;
    main.targetPort = second.port;
    second.dropping = true;
    await cluster.told();
    const { id } = cluster.result.findings[1];
    main.targetPort = 'https';
    expect(await cluster.told()).toEqual([]);
    expect(cluster.result.findings[1]).toMatchObject({ id, state: 'firing', namespace: 'b' });
  });
});

test.each([
  [2, 'firing'],
  [0, 'pending'],
])("a first check dates a Gateway's refusal from its condition: after %s days it is %s", async (days, state) => {
  const refusal = { type: 'ResolvedRefs', status: 'False', reason: 'InvalidCertificateRef' };
  const gateway = gatewayIn('a');
  gateway.status.listeners[0].conditions.push({ ...refusal, lastTransitionTime: daysAgo(days) });
  const cluster = await clusterOf(['ingress'], { gateways: [gateway] });
  expect((await cluster.check()).findings).toMatchObject([{ rule: 'certificate-unusable', state }]);
});
