import { afterAll, afterEach, beforeAll, expect, test } from '@jest/globals';
import { type Lab, startLab } from '../lab/index.ts';
import { readiness } from '../lab/nodes.ts';
import { corePath } from '../lab/objects.ts';
import { createCa, DAY, fromNow, mint } from '../lab/pki.ts';
import { createTrustBundle, startKubelets, startService, startWebhook } from '../lab/workloads/index.ts';
import { podTemplate } from '../lab/workloads/pod.ts';
import { sceneIn } from './by-command.ts';

const EXPIRED = { notBefore: fromNow(-90 * DAY), notAfter: fromNow(-DAY) };
const IGNORED = { metadata: { annotations: { 'rotawatch.io/ignore': 'true' } } };
const BY_ANNOTATION = expect.stringContaining('rotawatch.io/ignore');

let lab: Lab;
const { started, controller, managed, rotawatch, clear, atEnd } = sceneIn(() => lab);

beforeAll(async () => {
  lab = await startLab({ layout: 'plain', apiservers: 1, schedulers: 0 });
  // The lab's own node has no kubelet.
  await lab.api('PATCH', '/api/v1/nodes/master-0', IGNORED);
}, 300_000);
afterEach(clear);
afterAll(() => lab?.stop());

const ignore = (path: string) => lab.api('PATCH', path, IGNORED);
const setNodeReady = ({ node }, ready) =>
  lab.api('PATCH', `/api/v1/nodes/${node}/status`, { status: { conditions: readiness(ready) } });
const eachOf = (names, value) => Object.fromEntries(names.map((name) => [name, value]));

const webhook = (namespace: string) => started(startWebhook(lab, { name: namespace, namespace }));

async function ingress(namespace: string) {
  const proxy = await controller(namespace, `${namespace}.example.test`);
  return { ...proxy, path: await proxy.ingress() };
}

async function workload(namespace: string, options = {}) {
  const service = await started(startService(lab, { namespace, pods: 2, ...options }));
  return { ...service, ...(await managed(service)) };
}

/** The pods serve an expired certificate, and their Secret holds a good one. */
async function expireOn(service, ...pods) {
  const certificate = await mint({ ...service.subject, ...EXPIRED });
  for (const { server } of pods) server.serving.certificate = certificate;
}

/** One Service in each area that has pods, and two kubelets. */
async function everyArea() {
  const services = [
    await webhook('hook'),
    await ingress('edge'),
    await workload('shop'),
    await started(startService(lab, { name: 'db', namespace: 'listed', pods: 2 })),
  ];
  const { kubelets } = await started(startKubelets(lab, { nodes: 2 }));
  const endpoints = [{ name: 'db', component: 'db', service: 'listed/db', secret: 'listed/db-tls' }];
  return {
    services,
    kubelets,
    ...(await rotawatch({ cover: ['nodes', 'webhooks', 'ingress', 'workloads'], endpoints })),
  };
}
const OWNERS = ['edge', 'hook', 'listed', 'nodes', 'shop'];
const ALL_EXPIRED = OWNERS.map((owner) => `${owner} certificate-expired`);

test('a finding stays open while its pods or its node are not ready, nor their replacements, until the repair is seen', async () => {
  const { services, kubelets, check } = await everyArea();
  for (const service of services) await expireOn(service, ...service.pods);
  await kubelets[0].selfSign(EXPIRED);
  expect((await check()).firing).toEqual(ALL_EXPIRED);
  const stillOpen = { status: 'violation', firing: ALL_EXPIRED, told: [], unknown: [] };

  for (const service of services) for (const pod of service.pods) await service.setReady(pod, false);
  await setNodeReady(kubelets[0], false);
  expect(await check()).toMatchObject(stillOpen);

  for (const service of services)
    for (const pod of [...service.pods]) await service.setReady(await service.replace(pod), false);
  expect(await check()).toMatchObject(stillOpen);

  for (const service of services) await service.setReady(service.pod(0), true);
  expect(await check()).toMatchObject(stillOpen);

  for (const service of services) await service.setReady(service.pod(1), true);
  await kubelets[0].selfSign();
  await setNodeReady(kubelets[0], true);
  expect(await check()).toMatchObject({ status: 'compliant', endings: eachOf(OWNERS, 'repaired') });
});

test('a scale-down and a deleted node are repairs, also beside a pod that is not ready and never had the fault', async () => {
  const { services, kubelets, check } = await everyArea();
  for (const service of services) await service.setReady(await service.add(), false);
  await setNodeReady(kubelets[1], false);
  expect(await check()).toMatchObject({ status: 'compliant', told: [] });

  await setNodeReady(kubelets[1], true);
  for (const service of services) await expireOn(service, service.pod(0));
  await kubelets[0].selfSign(EXPIRED);
  expect((await check()).firing).toEqual(ALL_EXPIRED);

  for (const service of services) await service.remove(service.pod(0));
  await lab.api('DELETE', `/api/v1/nodes/${kubelets[0].node}`);
  atEnd(() => lab.api('POST', '/api/v1/nodes', { metadata: { name: kubelets[0].node } }));
  expect(await check()).toMatchObject({ status: 'compliant', endings: eachOf(OWNERS, 'repaired') });
});

test('the annotation closes a finding without a repair, on whichever object it is', async () => {
  const byOwner = {
    'hook-configuration': [webhook, ({ path }) => ignore(path)],
    'hook-service': [webhook, (hook) => ignore(corePath('services', hook))],
    'hook-pod': [webhook, (hook) => ignore(corePath('pods', hook.pod(0)))],
    'edge-ingress': [ingress, (edge) => edge.setReady(edge.pod(0), false).then(() => ignore(edge.path))],
    'edge-new-pod': [ingress, async (edge) => ignore(corePath('pods', await edge.replace(edge.pod(0))))],
    'shop-certificate': [workload, ({ path }) => ignore(path)],
    'shop-pods': [workload, ({ pods }) => Promise.all(pods.map((pod) => ignore(corePath('pods', pod))))],
  };
  const optOuts = [];
  for (const [namespace, [start, optOut]] of Object.entries(byOwner)) {
    const service = await start(namespace);
    await expireOn(service, service.pod(0));
    optOuts.push(() => optOut(service));
  }
  const { kubelets } = await started(startKubelets(lab, { nodes: 2 }));
  await kubelets[0].selfSign(EXPIRED);
  const owners = [...Object.keys(byOwner), 'nodes'].sort();
  const { check } = await rotawatch({ cover: ['nodes', 'webhooks', 'ingress', 'workloads'] });
  expect((await check()).firing).toEqual(owners.map((owner) => `${owner} certificate-expired`));

  for (const optOut of optOuts) await optOut();
  await ignore(`/api/v1/nodes/${kubelets[0].node}`);
  expect(await check()).toMatchObject({ findings: [], endings: eachOf(owners, BY_ANNOTATION) });
});

test('a Secret that pods only mount stays expired while they are not ready, and a renewal or a copy can opt out too', async () => {
  const client = await workload('client', { service: false, template: podTemplate('web', {}, 'web-tls', 'volume') });
  await client.issue(EXPIRED);
  const edge = await ingress('renewal');
  const renewal = await managed(edge);
  await renewal.failRenewal();
  const [old, next] = [await createCa(), await createCa()];
  const bundle = await createTrustBundle(lab, [old], { name: 'cas', namespaces: ['behind', 'current'] });
  atEnd(() => lab.api('DELETE', '/apis/trust.cert-manager.io/v1alpha1/bundles'));
  bundle.hold('behind');
  await bundle.set(old, next);
  const { check } = await rotawatch({ cover: ['ingress', 'workloads'] });
  const firing = ['behind trust-not-reflected', 'client certificate-expired', 'renewal renewal-overdue'];
  expect((await check()).firing).toEqual(firing);

  for (const pod of client.pods) await client.setReady(pod, false);
  expect(await check()).toMatchObject({ firing, told: [] });

  for (const pod of client.pods) await ignore(corePath('pods', pod));
  await ignore(renewal.path);
  await ignore(corePath('configmaps', { namespace: 'behind', name: 'cas' }));
  expect((await check()).endings).toEqual(eachOf(['behind', 'client', 'renewal'], BY_ANNOTATION));
});

test('an excluded namespace, an area that is turned off and an endpoint that is removed close without a repair', async () => {
  const { services, kubelets, settings, check } = await everyArea();
  for (const service of services) await expireOn(service, service.pod(0));
  await kubelets[0].selfSign(EXPIRED);
  expect((await check()).firing).toEqual(ALL_EXPIRED);

  for (const service of services) await service.setReady(service.pod(0), false);
  const namespaces = { exclude: ['hook', 'edge', 'sh*'] };
  Object.assign(settings, { namespaces, cover: ['webhooks', 'ingress', 'workloads'], endpoints: [] });
  expect(await check()).toMatchObject({
    findings: [],
    endings: {
      ...eachOf(['hook', 'edge', 'shop'], expect.stringContaining('setting namespaces')),
      nodes: 'The area nodes was turned off.',
      listed: 'Its certificate is no longer checked.',
    },
  });
});
