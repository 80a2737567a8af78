/** In a cluster of over 200 pods, checks that list pods by label find what checks that read all of them do. */
import { afterAll, afterEach, beforeAll, expect, test } from '@jest/globals';
import pLimit from 'p-limit';
import { type Lab, startLab } from '../lab/index.ts';
import { corePath, ensureNamespace } from '../lab/objects.ts';
import { DAY, fromNow, HOUR, MINUTE, mint } from '../lab/pki.ts';
import { manageCertificate, startService } from '../lab/workloads/index.ts';
import { podTemplate } from '../lab/workloads/pod.ts';
import { watch } from '../scenarios/watch.ts';

const PAST_GRACE = 11 * MINUTE;
const OLDER = { notBefore: fromNow(-DAY), notAfter: fromNow(90 * DAY) };
const EXPIRED = { notBefore: fromNow(-2 * DAY), notAfter: fromNow(-DAY) };
const PORT = 18443;

let lab: Lab;
const ending = [];

beforeAll(async () => {
  lab = await startLab({ layout: 'plain', apiservers: 1, schedulers: 0, audit: true });
  await ensureNamespace(lab.api, 'bulk');
  const { metadata, spec } = podTemplate('batch', { http: 8080 }, '', 'none');
  await pLimit(8).map(Array(210).keys(), (index) =>
    lab.api('POST', corePath('pods', { namespace: 'bulk' }), { metadata: { ...metadata, name: `b-${index}` }, spec }),
  );
}, 300_000);
afterEach(async () => {
  for (const end of ending.splice(0).reverse()) await end();
});
afterAll(() => lab?.stop());

/** Pods with these labels that mount and serve `NAME-tls`. They have no Service unless the options give one. */
async function workload(name: string, labels: object, options = {}) {
  const template = { ...podTemplate(name, { https: PORT }, `${name}-tls`, 'volume'), metadata: { labels } };
  const usual = { name, template, containerPort: PORT, certificate: OLDER, pods: 2, service: false };
  const started = await startService(lab, { ...usual, ...options });
  ending.push(started.stop);
  return started;
}

async function managed(service) {
  const certificate = await manageCertificate(lab, service);
  ending.push(async () => {
    await lab.api('DELETE', certificate.path);
    await lab.api('DELETE', certificate.path.replace(/certificates\/.*/, 'certificaterequests'));
  });
  return certificate;
}

const relabel = (pod, labels) => lab.api('PATCH', corePath('pods', pod), { metadata: { labels } });

const essentials = ({ result, sent }) => ({
  sent,
  status: result.status,
  certificates: result.certificates.map(({ name, proof, served }) => [name, proof, served.map((each) => each.replica)]),
  findings: result.findings.map(({ rule, state, replicas }) => [rule, state, replicas]),
  notCovered: result.notCovered.map(({ subject, cause }) => [subject, cause]),
});

/** Two stores on one cluster, of which one has only full checks. */
async function watchTwice(more = {}) {
  const spec = { profile: 'none', cover: ['workloads'], ...more };
  const [quiet, full] = [await watch(lab, spec), await watch(lab, spec, { full: true })];
  return {
    sent: quiet.sent,
    /** Expects one result of both. Gives the namespaces whose pods the scheduled check read whole, or `all`. */
    async check(after = MINUTE): Promise<string[]> {
      const before = lab.auditLog().length;
      await quiet.check(after);
      const requests = lab.auditLog().slice(before);
      await full.check(after);
      expect(essentials(quiet)).toEqual(essentials(full));
      const whole = requests
        .filter(
          ({ userAgent, verb, objectRef }) => `${userAgent} ${verb} ${objectRef?.resource}` === 'rotawatch list pods',
        )
        .filter(({ requestURI }) => !/labelSelector|continue/.test(requestURI))
        .map(({ objectRef }) => objectRef.namespace ?? 'all');
      return [...new Set(whole)].sort();
    },
  };
}

test('a workload that is rolled to other labels keeps its finding, while other pods keep its old label', async () => {
  await workload('web', { app: 'shop', tier: 'web' }, { service: {} });
  await workload('web', { app: 'shop', tier: 'web' }, { service: {}, namespace: 'bank' });
  const worker = await workload('worker', { app: 'shop' }, { certificate: EXPIRED });
  const watcher = await watchTwice();
  expect(await watcher.check()).toEqual([]);
  await workload('worker', { app: 'worker' }, { secret: false, certificate: EXPIRED });
  await worker.scale(0);
  expect(await watcher.check()).toEqual(['shop']);
  expect(await watcher.check(PAST_GRACE)).toEqual([]);
  await watcher.check(DAY);
  expect(watcher.sent.filter((each) => !each.startsWith('reminder'))).toEqual(['firing certificate-expired']);
});

test('a stuck pod that is relabelled keeps its finding until it is deleted, also beside a second fault', async () => {
  const certificate = { ...OLDER, names: ['edge.example.test'] };
  const edge = await workload('edge', { app: 'edge' }, { certificate });
  const other = await workload('edge', { app: 'edge' }, { certificate, namespace: 'bank' });
  const [own, others] = [await managed(edge), await managed(other)];
  const watcher = await watchTwice({ skip: ['secrets'] });
  for (const each of [edge, other]) each.hold(each.pod(0));
  await own.issue();
  await watcher.check();
  await watcher.check(PAST_GRACE);
  await relabel(edge.pod(0), { app: 'quarantine' });
  await edge.add();
  await others.issue();
  await watcher.check();
  await watcher.check(PAST_GRACE);
  expect(watcher.sent).toEqual(Array(2).fill('firing rotation-not-reflected'));
  await edge.remove(edge.pod(0));
  await watcher.check();
  expect(watcher.sent.slice(2)).toEqual(['resolved rotation-not-reflected']);
});

const POD_NAME = 'statefulset.kubernetes.io/pod-name';

test.each([
  ['its index', { component: 'edge' }, (index) => ({ 'apps.kubernetes.io/pod-index': `${index}` }), false],
  ['an unknown label', { component: 'edge' }, (index) => ({ 'a.test/member': `m${index}` }), false],
  ['its name as a usual label', { name: 'edge' }, (index) => ({ app: `edge-${index}` }), false],
  ['a Service', { app: 'edge' }, (index) => ({ [POD_NAME]: `edge-${index}` }), { selector: { [POD_NAME]: 'edge-0' } }],
])('the second pod of a StatefulSet is found, though the first is set apart by %s', async (_, labels, own, spec) => {
  const certificate = { ...OLDER, names: ['edge.example.test'] };
  const edge = await workload('edge', labels, {
    pods: 1,
    owner: 'StatefulSet',
    certificate,
    service: spec && { spec },
  });
  await managed(edge);
  await relabel(edge.pod(0), own(0));
  const watcher = await watchTwice({ skip: ['secrets'] });
  const second = await edge.add();
  await relabel(second, own(1));
  second.server.serving.certificate = await mint({ ...edge.subject, ...EXPIRED });
  await watcher.check();
  await watcher.check(PAST_GRACE);
  expect(watcher.sent).toContain('firing certificate-expired');
});

test('a namespace is read whole from when a Certificate is made until a pod mounts it', async () => {
  const certificate = { ...OLDER, names: ['api.example.test'] };
  const plain = await workload(
    'api',
    {},
    {
      certificate,
      template: podTemplate('api', { api: PORT }, '', 'none'),
      service: { spec: { ports: [{ name: 'api', port: 9000, targetPort: PORT }] } },
    },
  );
  const watcher = await watchTwice({ skip: ['secrets'] });
  expect(await watcher.check()).toEqual([]);
  await managed(plain);
  for (let checks = 0; checks < 2; checks++) expect(await watcher.check()).toEqual(['shop']);
  await workload('api', { app: 'api' }, { secret: false, certificate: { ...certificate, ...EXPIRED } });
  await plain.scale(0);
  await watcher.check();
  expect(await watcher.check()).toEqual([]);
  expect(watcher.sent).toEqual(['firing certificate-expired']);
});

test.each([
  ['a usual label', { app: 'worker' }],
  ['no usual label', { component: 'worker' }],
])('a workload with %s is found at once after a week with no pod', async (_, labels) => {
  const worker = await workload('worker', labels);
  const watcher = await watchTwice();
  await worker.scale(0);
  await watcher.check();
  expect(await watcher.check(7 * DAY)).toEqual(['all']);
  await worker.rotate(EXPIRED);
  await worker.scale(1);
  expect(await watcher.check()).toEqual(['shop']);
  expect(watcher.sent).toEqual(['firing certificate-expired']);
});

test('a workload that has had no pod for over eight days is forgotten', async () => {
  const worker = await workload('worker', { component: 'worker' });
  const watcher = await watchTwice();
  await worker.scale(0);
  await watcher.check();
  expect(await watcher.check()).toEqual(['shop']);
  await watcher.check(8 * DAY);
  expect(await watcher.check()).toEqual([]);
});

test("a week's full reads fall in every three hours of the day", async () => {
  const watcher = await watchTwice();
  const parts = new Set<number>();
  for (let part = 1; part <= 7 * 8; part++) if ((await watcher.check(3 * HOUR)).includes('all')) parts.add(part % 8);
  expect(parts.size).toBe(8);
});
