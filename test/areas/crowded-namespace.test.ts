import { afterAll, afterEach, beforeAll, expect, test } from '@jest/globals';
import { LIMITS } from '../../shared/model/limits.ts';
import * as faults from '../lab/faults/faults.ts';
import { type Lab, startLab } from '../lab/index.ts';
import { DAY, fromNow } from '../lab/pki.ts';
import { defineKinds, startService } from '../lab/workloads/index.ts';
import { startBulkApi } from './bulk-api.ts';
import { sceneIn } from './by-command.ts';
import { ingressOf } from './ingress-layouts.ts';

const REQUESTS = '/apis/cert-manager.io/v1/certificaterequests';
const STALE = { firing: ['edge rotation-not-reflected'] };

let lab: Lab;
const { started, create, controller, managed, rotawatch, clear } = sceneIn(() => lab);

beforeAll(async () => {
  lab = await startLab({ layout: 'plain', apiservers: 1, schedulers: 0 });
  await Promise.all([defineKinds(lab, 'gateway'), defineKinds(lab, 'cert-manager')]);
}, 300_000);
afterEach(clear);
afterAll(() => lab?.stop());

const objects = (count: number, namespace: string, more = {}) =>
  Array.from({ length: count }, (_, index) => ({ metadata: { namespace, name: `n${index}` }, ...more }));
const unknownIn = ({ unknown }) => unknown.map(({ namespace, subject }) => `${namespace}: ${subject}`).sort();

/** Its namespace comes after `busy` in every list. */
async function staleController() {
  const proxy = await controller('edge', 'store.example.test');
  await proxy.ingress();
  proxy.hold(proxy.pod(1));
  await proxy.rotate();
  return proxy;
}

async function threeIngressesWithAMillion(character: string) {
  const backend = { service: { name: 'web', port: { number: 80 } } };
  const rules = [{ http: { paths: [{ path: `/${character.repeat(1e6)}`, pathType: 'Prefix', backend }] } }];
  for (const name of ['a', 'b', 'c']) await create(ingressOf('busy', name, 'edge', [], { spec: { rules } }));
}

test('three Ingresses with a path of a million & make only their namespace unknown, and nothing once it is excluded', async () => {
  await staleController();
  await threeIngressesWithAMillion('&');
  const { settings, check } = await rotawatch({ cover: 'ingress' });
  expect(await check()).toMatchObject({
    ...STALE,
    unknown: [{ namespace: 'busy', subject: 'the Ingresses in busy', cause: 'a is larger than the limit of 4 MiB' }],
  });
  for (const pattern of ['busy', 'bu*']) {
    settings.namespaces = { exclude: [pattern] };
    expect(await check()).toMatchObject({ ...STALE, unknown: [] });
  }
});

test('three with a million commas, which are too many values for one page, are read one by one', async () => {
  await staleController();
  await threeIngressesWithAMillion(',');
  expect(await (await rotawatch({ cover: 'ingress' })).check()).toMatchObject({ ...STALE, unknown: [] });
});

test("a namespace's Secrets that take much memory to parse cost no other namespace a read", async () => {
  const proxy = await staleController();
  const annotations = { list: ','.repeat(250_000) };
  const tls = Array.from({ length: 12 }, (_, index) => ({ hosts: [`h${index}.test`], secretName: `s${index}` }));
  for (const { secretName: name } of tls)
    await create({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace: 'busy', name, annotations } });
  await create(ingressOf('busy', 'many', proxy.namespace, tls));
  const { firing, unknown } = await (await rotawatch({ cover: 'ingress' })).check();
  expect([firing, unknown]).toEqual([expect.arrayContaining(STALE.firing), []]);
});

test('too many hosts for one Secret make only their namespace unknown', async () => {
  await staleController();
  const hosts = Array.from({ length: LIMITS.listItems + 1 }, (_, index) => `h${index}.test`);
  await create(ingressOf('busy', 'many', 'edge', [{ hosts, secretName: 'tls' }]));
  expect(await (await rotawatch({ cover: 'ingress' })).check()).toMatchObject({
    ...STALE,
    unknown: [{ namespace: 'busy', cause: expect.stringContaining('limit of 20000 hosts') }],
  });
});

test('too many of each kind make only their namespace unknown, and are not even sent once it is excluded', async () => {
  const proxy = await staleController();
  await managed(proxy);
  const api = await started(startBulkApi(lab));
  const tooMany = LIMITS.objectsInNamespace + 1;
  await api.add('/apis/networking.k8s.io/v1/ingresses', objects(tooMany, 'busy', { spec: {} }));
  const gateway = { spec: { gatewayClassName: 'any', listeners: [] } };
  await api.add('/apis/gateway.networking.k8s.io/v1/gateways', objects(tooMany, 'busy', gateway));
  await api.add('/apis/cert-manager.io/v1/certificates', objects(tooMany, 'busy', { spec: { secretName: 'tls' } }));
  await api.add(REQUESTS, objects(20_001, 'busy'));
  const { settings, check } = await rotawatch({ cover: ['ingress', 'workloads'] }, api.kubeconfig);
  const crowded = await check();
  expect(crowded).toMatchObject(STALE);
  expect(unknownIn(crowded)).toEqual(
    ["cert-manager's CertificateRequests", "cert-manager's Certificates", 'the Gateways', 'the Ingresses'].map(
      (kind) => `busy: ${kind} in busy`,
    ),
  );

  settings.namespaces = { exclude: ['busy'] };
  api.sent.length = 0;
  expect(await check()).toMatchObject({ ...STALE, unknown: [] });
  expect(api.sent).not.toContain('busy');
});

test('the Services of an excluded namespace, among which a controller is looked for, make nothing unknown', async () => {
  await staleController();
  const api = await started(startBulkApi(lab));
  await api.add('/api/v1/services', objects(1, 'busy', { spec: {} }));
  const { settings, check } = await rotawatch({ cover: 'ingress', namespaces: { exclude: ['busy'] } }, api.kubeconfig);
  await check();
  await api.add('/api/v1/services', objects(LIMITS.objectsInNamespace + 1, 'busy', { spec: {} }));
  expect(await check()).toMatchObject({ ...STALE, unknown: [] });
  delete settings.namespaces;
  expect(unknownIn(await check())).toEqual(['busy: the Services in busy']);
});

test('20,001 requests in several namespaces cost the largest its requests, and its pods are still compared', async () => {
  const [busy, calm] = await Promise.all(
    ['busy', 'calm'].map((namespace) =>
      started(startService(lab, { namespace, pods: 2, certificate: { notBefore: fromNow(-DAY) } })),
    ),
  );
  for (const service of [busy, calm]) {
    const certificate = await managed(service);
    service.hold(service.pod(1));
    await certificate.issue();
  }
  const api = await started(startBulkApi(lab));
  const others = ['a', 'b', 'c', 'd'].flatMap((namespace) => objects(3900, namespace));
  await api.add(REQUESTS, [...others, ...objects(4401, 'busy')]);
  const result = await (await rotawatch({ cover: 'workloads', skip: ['secrets'] }, api.kubeconfig)).check();
  expect(unknownIn(result)).toEqual(["busy: cert-manager's CertificateRequests in busy"]);
  expect(result.firing).toEqual(['busy replicas-disagree', 'calm rotation-not-reflected']);
});

test('a list that expires between two pages starts again, and one that always does is unknown', async () => {
  const proxy = await controller('edge', 'store.example.test');
  await proxy.ingress();
  const api = await started(startBulkApi(lab));
  await api.add('/apis/networking.k8s.io/v1/ingresses', objects(600, 'busy', { spec: {} }));
  const { check } = await rotawatch({ cover: 'ingress' }, api.kubeconfig);
  const path = /ingresses.*continue=/;
  const once = api.inject(faults.status(410), { path, times: 1 });
  expect(await check()).toMatchObject({
    status: 'compliant',
    told: [],
    certificates: expect.arrayContaining([expect.objectContaining({ name: 'edge/tls' })]),
  });
  expect(once.hits).toBe(1);

  const always = api.inject(faults.status(410), { path });
  expect((await check()).unknown).toMatchObject([{ subject: 'the Ingresses', cause: expect.stringContaining('410') }]);
  expect(always.hits).toBe(3);
});
