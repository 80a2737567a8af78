/** Clusters with so many objects that a check reads only some. The apiserver's audit log says what was asked for. */
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import pLimit from 'p-limit';
import { withoutManagedFields } from '../../shared/kube/managed-fields.ts';
import { type Lab, startLab, until } from '../lab/index.ts';
import { base64 } from '../lab/kubeconfig.ts';
import { readiness } from '../lab/nodes.ts';
import { corePath, ensureNamespace } from '../lab/objects.ts';
import { type Certificate, createCa, DAY, fromNow, HOUR, MINUTE, mint, SECOND } from '../lab/pki.ts';
import { apply, manageCertificate, startKubelets, startService, startWebhook } from '../lab/workloads/index.ts';
import { startIstio } from '../lab/workloads/istio.ts';
import { linkerdAnchor, startLinkerd } from '../lab/workloads/linkerd.ts';
import { podTemplate } from '../lab/workloads/pod.ts';
import { watch } from '../scenarios/watch.ts';

const PAST_GRACE = 11 * MINUTE;
const OLDER = { notBefore: fromNow(-DAY), notAfter: fromNow(90 * DAY) };
const EXPIRED = { notBefore: fromNow(-2 * DAY), notAfter: fromNow(-DAY) };

let lab: Lab;
const ending = [];

beforeAll(async () => {
  lab = await startLab({ layout: 'plain', apiservers: 1, schedulers: 0, audit: true });
  // The lab's own node has no kubelet.
  await lab.api('PATCH', '/api/v1/nodes/master-0', { metadata: { annotations: { 'rotawatch.io/ignore': 'true' } } });
}, 300_000);
afterEach(async () => {
  for (const end of ending.splice(0).reverse()) await end();
});
afterAll(() => lab?.stop());

const watching = (cover: string[], more = {}) => watch(lab, { profile: 'none', cover, ...more });

const namesIn = ({ result }) =>
  result.certificates.map(({ name }) => name).filter((name) => name !== 'kubeconfig-server');

const listsOf = (resource: string, action: () => Promise<unknown>) => requestsOf('list', resource, action);

/** What rotawatch asked for of one kind during this, without the paging. */
async function requestsOf(wanted: 'list' | 'get', resource: string, action: () => Promise<unknown>): Promise<string[]> {
  const before = lab.auditLog().length;
  await action();
  const own = lab.auditLog().slice(before);
  return own
    .filter(
      ({ userAgent, verb, objectRef }) =>
        userAgent === 'rotawatch' && verb === wanted && objectRef?.resource === resource,
    )
    .map(({ requestURI }) => decodeURIComponent(requestURI.replaceAll('+', ' ')))
    .filter((uri) => !uri.includes('continue='));
}

/** A check that reads everything finds what the last one found. */
async function expectSameAsFull(watcher) {
  const essentials = ({ status, certificates, findings, unknown, notCovered }) => ({
    status,
    certificates: certificates.map(({ name, proof, served }) => [name, proof, served.map(({ replica }) => replica)]),
    findings: findings.map(({ rule, replicas }) => [rule, replicas]),
    unknown,
    notCovered,
  });
  const scheduled = essentials(watcher.result);
  await watcher.check(0, { full: true, readOnly: true });
  expect(scheduled).toEqual(essentials(watcher.result));
}

async function expectStateUnchanged(watcher, after: number) {
  // Only rotawatch's clock is moved, and the difference from the cluster's is stored.
  const stored = async () => {
    const { state } = await watcher.store.load('lab');
    return { ...state, memory: { ...state.memory, clockOffset: 0 } };
  };
  const before = await stored();
  await watcher.check(after);
  expect(await stored()).toEqual(before);
}

describe('a cluster with 210 pods that serve no certificate', () => {
  const ALL_PODS = '/api/v1/pods?limit=250';
  const isWhole = (uri: string) => !uri.includes('labelSelector');
  const plainPod = (name: string, app = 'batch') => {
    const { metadata, spec } = podTemplate(app, { http: 8080 }, '', 'none');
    return lab.api('POST', corePath('pods', { namespace: 'shop' }), { metadata: { ...metadata, name }, spec });
  };
  const plainService = (name: string) => ({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { namespace: 'shop', name },
    spec: { clusterIP: 'None', selector: { app: name }, ports: [{ name: 'api', port: 8080 }] },
  });
  async function started(options) {
    const service = await startService(lab, { certificate: OLDER, pods: 2, ...options });
    ending.push(service.stop);
    return service;
  }
  async function managed(options) {
    const service = await started(options);
    const certificate = await manageCertificate(lab, service);
    ending.push(() => lab.api('DELETE', certificate.path));
    return { ...service, certificate };
  }

  beforeAll(async () => {
    await ensureNamespace(lab.api, 'shop');
    await pLimit(8).map(Array(210).keys(), (index) => plainPod(`batch-${index}`));
    await apply(lab, plainService('batch'));
  }, 120_000);

  test('a quiet check lists only the pods of Services with TLS, and stores nothing while other pods come', async () => {
    for (const namespace of ['shop', 'bank', 'post']) await started({ namespace, name: `${namespace}-web` });
    const watcher = await watching(['workloads', 'mesh']);
    await plainPod('batch-late');
    expect(await listsOf('pods', () => expectStateUnchanged(watcher, 5 * MINUTE))).toEqual(
      expect.arrayContaining([
        '/api/v1/pods?labelSelector=app in (bank-web,istiod,post-web,shop-web,ztunnel)&limit=250',
      ]),
    );
    expect((await listsOf('pods', () => watcher.check(5 * MINUTE))).filter(isWhole)).toEqual([]);
    expect(namesIn(watcher)).toHaveLength(3);
    await expectSameAsFull(watcher);
  });

  test('all pods are read by a full check, and once in each day, which stores nothing', async () => {
    await started({});
    const watcher = await watching(['workloads']);
    expect(await listsOf('pods', () => watcher.check(0, { full: true }))).toEqual([ALL_PODS]);
    const hours: number[] = [];
    for (let hour = 4; hour <= 48; hour += 4)
      if ((await listsOf('pods', () => expectStateUnchanged(watcher, 4 * HOUR))).includes(ALL_PODS)) hours.push(hour);
    expect(hours.length).toBeGreaterThanOrEqual(2);
    expect(hours.length).toBeLessThanOrEqual(3);
    for (const [index, hour] of hours.entries()) expect(hour - (hours[index - 1] ?? 0)).toBeLessThanOrEqual(24);
  });

  test('a full read that is missed while the API is down is made by the next check', async () => {
    const watcher = await watching(['workloads']);
    await watcher.check(DAY, { unreachable: { failure: { kind: 'no-route', cause: 'it is down' } } });
    expect(await listsOf('pods', () => watcher.check(MINUTE))).toEqual([ALL_PODS]);
  });

  test('a new pod that serves the old certificate fires past its grace, and its healthy twin does not', async () => {
    const [stuck, healthy] = [await managed({ name: 'stuck' }), await managed({ namespace: 'bank', name: 'healthy' })];
    const watcher = await watching(['workloads']);
    const old = stuck.current();
    for (const each of [stuck, healthy]) await each.certificate.issue();
    expect(await watcher.check(PAST_GRACE)).toEqual([]);
    await healthy.add();
    const late = await stuck.add();
    late.server.serving.certificate = old;
    stuck.hold(late);
    expect((await listsOf('pods', () => watcher.check(MINUTE))).filter(isWhole).sort()).toEqual([
      '/api/v1/namespaces/bank/pods?limit=250',
      '/api/v1/namespaces/shop/pods?limit=250',
    ]);
    expect(await watcher.check(PAST_GRACE)).toEqual([`firing rotation-not-reflected ${late.name}`]);
    await expectSameAsFull(watcher);
    stuck.release();
    expect(await watcher.check(MINUTE)).toEqual([]);
    expect(watcher.sent).toEqual(['firing rotation-not-reflected', 'resolved rotation-not-reflected']);
  });

  test('a new Service is found at once, and only its namespace is read whole', async () => {
    const watcher = await watching(['workloads']);
    await started({ namespace: 'fresh', certificate: EXPIRED });
    const lists = await listsOf('pods', () => watcher.check(5 * MINUTE));
    expect(lists.filter(isWhole)).toEqual(['/api/v1/namespaces/fresh/pods?limit=250']);
    expect(watcher.sent).toEqual(['firing certificate-expired']);
  });

  test('a Service that shows no sign of TLS is followed while it has no pod, so its first pod is found at once', async () => {
    const template = podTemplate('late', { https: 18443 }, '', 'none');
    const spec = { ports: [{ name: 'api', port: 9000, targetPort: 18443 }] };
    const late = await started({
      name: 'late',
      pods: 0,
      template,
      containerPort: 18443,
      service: { spec },
      certificate: EXPIRED,
    });
    const watcher = await watching(['workloads']);
    await late.add();
    await watcher.check(5 * MINUTE);
    expect(watcher.sent).toEqual(['firing certificate-expired']);
  });

  test('pods with no Service are followed by a label, also after they were all gone', async () => {
    const lone = await started({ name: 'lone', service: false });
    const watcher = await watching(['workloads']);
    expect((await listsOf('pods', () => watcher.check(5 * MINUTE))).filter(isWhole)).toEqual([]);
    expect(namesIn(watcher)).toEqual(['shop/lone-tls']);
    await lone.scale(0);
    await watcher.check(5 * MINUTE);
    await expectSameAsFull(watcher);
    await lone.scale(1);
    await watcher.check(5 * MINUTE);
    expect(namesIn(watcher)).toEqual(['shop/lone-tls']);
  });

  test.each([
    ['other labels', { app: 'renamed' }],
    ['no labels', { app: null }],
  ])('pods that now have %s are not taken to be gone', async (_, labels) => {
    const lone = await started({ name: 'lone', service: false });
    const watcher = await watching(['workloads']);
    for (const pod of lone.pods) await lab.api('PATCH', corePath('pods', pod), { metadata: { labels } });
    for (let checks = 0; checks < 2; checks++) {
      await watcher.check(5 * MINUTE);
      expect(namesIn(watcher)).toEqual(['shop/lone-tls']);
    }
  });

  test('a new pod with no Service is found when a Certificate of its namespace is renewed, and else within a day', async () => {
    const web = await managed({});
    const watcher = await watching(['workloads']);
    await started({ name: 'lone', service: false });
    await started({ namespace: 'quiet', name: 'lone', service: false });
    await web.certificate.issue({ notAfter: fromNow(80 * DAY) });
    await watcher.check(5 * MINUTE);
    expect(namesIn(watcher)).toContain('shop/lone-tls');
    await watcher.check(DAY - 5 * MINUTE);
    expect(namesIn(watcher)).toContain('quiet/lone-tls');
  });

  test("the areas share one list of Services, and a webhook's pods are not listed a second time", async () => {
    const webhook = await startWebhook(lab, { certificate: OLDER });
    ending.push(webhook.stop);
    const watcher = await watching(['ingress', 'webhooks', 'workloads']);
    expect(await listsOf('services', () => watcher.check(5 * MINUTE))).toEqual(['/api/v1/services?limit=500']);
    expect(await requestsOf('get', 'services', () => watcher.check(5 * MINUTE))).toEqual([]);
    const lists = await listsOf('pods', () => watcher.check(5 * MINUTE));
    expect(lists.filter((uri) => uri.includes('policy'))).toHaveLength(1);
    await expectSameAsFull(watcher);
    const late = await webhook.add();
    webhook.hold(late);
    await webhook.rotate();
    await watcher.check(MINUTE);
    expect(await watcher.check(PAST_GRACE)).toEqual([`firing rotation-not-reflected ${late.name}`]);
  });

  test("a second look at another area leaves a webhook's pods as they were seen", async () => {
    // Its Service has the port 443, so both areas know its pods by one name.
    const hook = await managed({ name: 'hook' });
    const { namespace, name, ca } = hook;
    const clientConfig = { service: { namespace, name }, caBundle: base64(ca.cert) };
    const configurations = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';
    await lab.api('POST', configurations, {
      metadata: { name },
      webhooks: [{ name: 'hook.lab.test', clientConfig, admissionReviewVersions: ['v1'], sideEffects: 'None' }],
    });
    ending.push(() => lab.api('DELETE', `${configurations}/${name}`));
    const stuck = await managed({ name: 'behind' });
    const watcher = await watching(['webhooks', 'workloads']);
    stuck.hold(stuck.pod(0));
    await stuck.certificate.issue();
    await watcher.check(MINUTE);
    expect(await watcher.check(PAST_GRACE)).toEqual([`firing rotation-not-reflected ${stuck.pod(0).name}`]);
    const probes = async () => (await watcher.store.load('lab')).state.memory.probes;
    const afterSecondLook = await probes();
    await watcher.check(MINUTE);
    expect(afterSecondLook).toEqual(await probes());
  });

  test("a webhook's Service that the shared list lacks is asked for by name", async () => {
    const webhook = await startWebhook(lab, { certificate: OLDER });
    ending.push(webhook.stop);
    const watcher = await watching(['webhooks', 'workloads']);
    const path = corePath('services', webhook);
    await lab.api('DELETE', path);
    expect(await requestsOf('get', 'services', () => watcher.check(5 * MINUTE))).toEqual([path]);
    expect(JSON.stringify(watcher.result.notCovered)).toContain('its Service does not exist');
    await expectSameAsFull(watcher);
  });

  test("the apiserver's list of pods loses its managedFields, and nothing else", async () => {
    const path = `${corePath('pods', { namespace: 'shop' })}?limit=20`;
    const sent = await lab.api('GET', path);
    expect(sent.items.every(({ metadata }) => metadata.managedFields)).toBe(true);
    const shortened = JSON.parse(withoutManagedFields(Buffer.from(JSON.stringify(sent))).toString());
    for (const { metadata } of sent.items) metadata.managedFields = JSON.stringify(metadata.managedFields).length;
    expect(shortened).toStrictEqual(JSON.parse(JSON.stringify(sent)));
  });

  test('a namespace that is taken back in is read at once', async () => {
    await started({ namespace: 'sandbox-1', name: 'lone', service: false });
    const watcher = await watching(['workloads'], { namespaces: { exclude: ['sandbox-*'] } });
    await expectStateUnchanged(watcher, 5 * MINUTE);
    expect(namesIn(watcher)).toEqual([]);
    watcher.cluster.namespaces = undefined;
    await watcher.check(5 * MINUTE);
    expect(namesIn(watcher)).toEqual(['sandbox-1/lone-tls']);
  });

  test('a mesh that is installed is found at once, and so is a new pod of it that lacks an anchor', async () => {
    const watcher = await watching(['workloads', 'mesh']);
    const mesh = await startLinkerd(lab);
    ending.push(mesh.stop);
    expect(await listsOf('pods', () => watcher.check(5 * MINUTE))).toContain(ALL_PODS);
    expect(watcher.result.certificates.map(({ area }) => area)).toContain('mesh');

    await mesh.addWorkload('shop', 'behind');
    await mesh.setAnchors(mesh.anchor, await linkerdAnchor());
    await mesh.identity.restart();
    await mesh.addWorkload('bank', 'current');
    expect(await listsOf('pods', () => watcher.check(5 * MINUTE))).not.toContain(ALL_PODS);
    expect(watcher.result.findings).toMatchObject([{ rule: 'trust-not-reflected', namespace: 'shop' }]);
    await expectSameAsFull(watcher);
  });

  test("all pods are read from the check that finds Istio's ambient mode, whose pods no label selects", async () => {
    const mesh = await startIstio(lab);
    ending.push(mesh.stop);
    const watcher = await watching(['mesh']);
    expect(await listsOf('pods', () => watcher.check(5 * MINUTE))).not.toContain(ALL_PODS);
    await mesh.addZtunnel();
    expect(await listsOf('pods', () => watcher.check(5 * MINUTE))).toContain(ALL_PODS);
    expect(await listsOf('pods', () => watcher.check(5 * MINUTE))).toEqual([ALL_PODS]);
  });
});

describe('CRDs', () => {
  const PATH = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
  const [WHOLE, METADATA] = [`${PATH}?limit=50`, `${PATH}?limit=500`];
  const versionOf = (name: string) => ({
    name,
    served: true,
    storage: name === 'v1',
    schema: { openAPIV3Schema: { type: 'object' } },
  });
  async function define(plural: string, clientConfig?: object) {
    const webhook = { conversionReviewVersions: ['v1'], clientConfig };
    const { metadata } = await apply(lab, {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: `${plural}.large.test` },
      spec: {
        group: 'large.test',
        scope: 'Cluster',
        names: { plural, kind: `Of${plural}` },
        versions: ['v1', 'v2'].map(versionOf),
        conversion: clientConfig ? { strategy: 'Webhook', webhook } : { strategy: 'None' },
      },
    });
    if (metadata.generation === 1) ending.push(() => lab.api('DELETE', `${PATH}/${metadata.name}`));
  }
  async function converter() {
    const service = await startService(lab, { namespace: 'operators', name: 'convert', pods: 2, certificate: OLDER });
    ending.push(service.stop);
    const { namespace, name } = service;
    return { ...service, trusting: (ca = service.ca) => ({ service: { namespace, name }, caBundle: base64(ca.cert) }) };
  }
  const crdLists = (watcher, after = 5 * MINUTE) => listsOf('customresourcedefinitions', () => watcher.check(after));

  test('a quiet check reads no schema, and finds the same webhook', async () => {
    await define('plains');
    await define('widgets', (await converter()).trusting());
    const watcher = await watching(['webhooks']);
    expect(await crdLists(watcher)).toEqual([METADATA]);
    expect(namesIn(watcher)).toEqual(['convert.operators.svc']);
    await expectStateUnchanged(watcher, 5 * MINUTE);
    await expectSameAsFull(watcher);
    expect(await crdLists(watcher, DAY)).toEqual([WHOLE]);
  });

  test('a new CRD alone is read whole, and its stuck webhook fires', async () => {
    await define('others');
    const watcher = await watching(['webhooks']);
    const server = await converter();
    await define('gadgets', server.trusting());
    expect(await crdLists(watcher)).toEqual([
      METADATA,
      `${PATH}?fieldSelector=metadata.name=gadgets.large.test&limit=500`,
    ]);
    server.hold(server.pod(1));
    await server.rotate();
    await watcher.check(MINUTE);
    expect(await watcher.check(PAST_GRACE)).toEqual([`firing rotation-not-reflected ${server.pod(1).name}`]);
  });

  test('a CRD that gains a webhook, and a caBundle that changes, are seen at once', async () => {
    await define('gizmos');
    const server = await converter();
    const watcher = await watching(['webhooks']);
    await define('gizmos', server.trusting(await createCa({ commonName: 'another' })));
    await watcher.check(5 * MINUTE);
    await watcher.check(PAST_GRACE);
    expect(watcher.sent).toEqual(['firing certificate-untrusted']);
    await define('gizmos', server.trusting());
    expect(await watcher.check(5 * MINUTE)).toEqual([]);
  });

  test("the state has neither a token in a webhook's URL nor a key in its caBundle", async () => {
    const { ca, pod } = await converter();
    await define('leaks', { url: `https://${pod(0).address}/s3cr3t-token`, caBundle: base64(ca.cert + ca.key) });
    const { state } = await (await watching(['webhooks'])).store.load('lab');
    const stored = JSON.stringify(state);
    expect(stored).toContain(ca.cert.split('\n')[1]);
    for (const secret of ['s3cr3t', 'PRIVATE KEY', ca.key.split('\n')[1]]) expect(stored).not.toContain(secret);
  });
});

describe('105 nodes', () => {
  const TABLE = '/api/v1/nodes?includeObject=None&limit=10000';
  const WHOLE = '/api/v1/nodes?limit=500';
  const named = (node: string) => `/api/v1/nodes?fieldSelector=metadata.name=${node}&limit=500`;
  const nodeLists = (watcher, after = 5 * MINUTE) => listsOf('nodes', () => watcher.check(after));
  const replicasOf = ({ result }) =>
    result.certificates.find(({ area }) => area === 'nodes').served.map(({ replica }) => replica);
  const annotate = (node: string, value: string | null) =>
    lab.api('PATCH', `/api/v1/nodes/${node}`, { metadata: { annotations: { 'rotawatch.io/ignore': value } } });
  let started: Awaited<ReturnType<typeof startKubelets>>;
  beforeAll(async () => {
    started = await startKubelets(lab, { nodes: 105 });
  }, 180_000);
  afterAll(() => started?.stop());

  test('a quiet check reads their table, and whole only the node that has opted out', async () => {
    const watcher = await watching(['nodes']);
    expect(await listsOf('nodes', () => expectStateUnchanged(watcher, 5 * MINUTE))).toEqual([TABLE, named('master-0')]);
    expect(replicasOf(watcher)).toHaveLength(105);
    await expectSameAsFull(watcher);
    expect(await nodeLists(watcher, DAY)).toEqual([WHOLE]);
  });

  test('one that joins, one that is no longer ready and one that is deleted are seen at once', async () => {
    const watcher = await watching(['nodes']);
    const joining = await startKubelets(lab, { nodes: ['joined'] });
    const setReady = (ready: boolean) =>
      lab.api('PATCH', '/api/v1/nodes/worker-3/status', { status: { conditions: readiness(ready) } });
    await setReady(false);
    expect((await nodeLists(watcher)).sort()).toEqual([TABLE, ...['joined', 'master-0', 'worker-3'].map(named)].sort());
    expect(replicasOf(watcher)).toContain('joined');
    await expectSameAsFull(watcher);
    await Promise.all([joining.stop(), setReady(true)]);
    expect(await watcher.check(5 * MINUTE)).toEqual([]);
    expect(replicasOf(watcher)).toContain('worker-3');
    await expectSameAsFull(watcher);
  });

  test('a stuck kubelet fires, and opting out then closes its finding in the next check', async () => {
    const watcher = await watching(['nodes']);
    const kubelet = started.kubelets[7];
    const issued = await kubelet.issue({ serve: false });
    await watcher.check(MINUTE);
    expect(await watcher.check(PAST_GRACE)).toEqual(['firing rotation-not-reflected worker-7']);
    await annotate('worker-7', 'true');
    expect(await watcher.check(MINUTE)).toEqual([]);
    kubelet.server.serving.certificate = issued;
    await annotate('worker-7', null);
    await watcher.check(MINUTE);
    expect(replicasOf(watcher)).toContain('worker-7');
  });

  test('one that is made anew with its name, address and version is asked at once', async () => {
    const path = '/api/v1/nodes/worker-5';
    const { metadata, status } = await lab.api('GET', path);
    await until(
      'it is older than its successor',
      () => Date.now() > Date.parse(metadata.creationTimestamp) + 8 * SECOND,
    );
    const watcher = await watching(['nodes']);
    await started.kubelets[5].selfSign(EXPIRED);
    ending.push(() => started.kubelets[5].selfSign());
    await lab.api('DELETE', path);
    await lab.api('POST', '/api/v1/nodes', { metadata: { name: metadata.name, labels: metadata.labels } });
    await lab.api('PATCH', `${path}/status`, { status });
    expect(await nodeLists(watcher, 0)).toContain(named('worker-5'));
    expect(watcher.sent).toEqual(['firing certificate-expired']);
  });

  test('nothing fires for a node that has opted out since it was last read whole', async () => {
    const watcher = await watching(['nodes']);
    await annotate('worker-9', 'true');
    await started.kubelets[9].selfSign(EXPIRED);
    await watcher.check(HOUR);
    expect([watcher.result.status, watcher.sent]).toEqual(['compliant', []]);
  });
});

describe('63 Certificates in seven namespaces', () => {
  const ALL = '/apis/cert-manager.io/v1/certificaterequests?limit=500';
  const only = (namespace: string) => ALL.replace('/certificaterequests', `/namespaces/${namespace}$&`);
  const requestLists = (watcher, after = 5 * MINUTE) => listsOf('certificaterequests', () => watcher.check(after));
  const resultOf = ({ result }, wanted: string) => result.certificates.find(({ name }) => name === wanted);
  let ca: Certificate;

  /** One that no pod mounts. */
  async function unused(namespace: string, name: string, names = [name]) {
    const subject = { issuer: ca, names };
    const first = await mint({ ...subject, ...OLDER });
    const secret = `${namespace}/${name}`;
    return manageCertificate(lab, {
      namespace,
      name,
      secret,
      subject,
      current: () => first,
      rotate: async () => first,
    });
  }
  async function served(namespace: string) {
    const service = await startService(lab, { namespace, name: 'web', pods: 2, certificate: OLDER });
    const certificate = await manageCertificate(lab, service);
    ending.push(service.stop, () => lab.api('DELETE', certificate.path));
    return { ...service, certificate };
  }

  beforeAll(async () => {
    ca = await createCa({ commonName: 'teams' });
    for (let team = 0; team < 7; team++) await ensureNamespace(lab.api, `team-${team}`);
    await unused('team-0', 'job-0');
    await pLimit(8).map(Array(62).keys(), (index) => unused(`team-${(index + 1) % 7}`, `job-${index + 1}`));
  }, 120_000);

  test('a quiet check reads no request and knows what each Secret holds, and the daily full read stores nothing', async () => {
    const service = await served('team-0');
    const watcher = await watching(['workloads']);
    expect(await listsOf('certificaterequests', () => expectStateUnchanged(watcher, 5 * MINUTE))).toEqual([]);
    expect(resultOf(watcher, 'team-0/web-tls')).toMatchObject({
      proof: 'proven',
      expected: { serial: service.current().serial.toUpperCase() },
    });
    await expectSameAsFull(watcher);
    expect(await listsOf('certificaterequests', () => expectStateUnchanged(watcher, DAY))).toEqual([ALL]);
  });

  test('two renewals have their namespaces read once, and only the stuck one fires', async () => {
    const [stuck, healthy] = [await served('team-1'), await served('team-2')];
    const watcher = await watching(['workloads']);
    stuck.hold(stuck.pod(0), stuck.pod(1));
    await stuck.certificate.issue();
    expect(await requestLists(watcher, MINUTE)).toEqual([only('team-1')]);
    await healthy.certificate.issue();
    expect(await requestLists(watcher, MINUTE)).toEqual([only('team-2')]);
    expect(await requestLists(watcher, PAST_GRACE)).toEqual([]);
    expect(watcher.notices.map(({ kind, finding }) => [kind, finding.rule, finding.namespace])).toEqual([
      ['firing', 'rotation-not-reflected', 'team-1'],
    ]);
    await expectSameAsFull(watcher);
  });

  test("a renewal that is under way is read in every check, so the issuer's answer shows at once", async () => {
    const { certificate } = await served('team-3');
    const watcher = await watching(['workloads']);
    await certificate.renewByHand();
    expect(await requestLists(watcher)).toEqual([only('team-3')]);
    expect(await requestLists(watcher)).toEqual([only('team-3')]);
    await certificate.failRenewal('The quota is used up.');
    await watcher.check(MINUTE);
    expect(await requestLists(watcher, 2 * HOUR)).toContain(only('team-3'));
    expect(JSON.stringify(watcher.result.findings)).toContain('The quota is used up');
    await expectSameAsFull(watcher);
    await certificate.issue();
    await watcher.check(MINUTE);
    expect(await requestLists(watcher)).toEqual([]);
  });

  test('a namespace with more requests than are remembered is read in every check', async () => {
    await ensureNamespace(lab.api, 'crowd');
    const all = await pLimit(8).map(Array(26).keys(), (index) => unused('crowd', `job-${index}-${'x'.repeat(50)}`));
    for (const { path } of all) ending.push(() => lab.api('DELETE', path));
    const watcher = await watching(['workloads']);
    expect(await requestLists(watcher)).toEqual([only('crowd')]);
    expect(namesIn(watcher).filter((name) => name.startsWith('crowd/'))).toHaveLength(26);
    await expectSameAsFull(watcher);
  });

  test('requests that are no longer remembered are read again, though no Certificate has changed', async () => {
    await served('team-6');
    const watcher = await watching(['workloads']);
    const { head, state } = await watcher.store.load('lab');
    delete state.observer.issuedRequests.byNamespace['team-6'];
    await watcher.store.commit({ key: 'lab', head: { ...head, version: head.version + 1 }, state });
    expect(await requestLists(watcher)).toEqual([only('team-6')]);
    expect(resultOf(watcher, 'team-6/web-tls').proof).toBe('proven');
  });

  test('a chain that is too long to remember is read in every check, whatever its namespace and name', async () => {
    await ensureNamespace(lab.api, 'constructor');
    const names = Array.from({ length: 300 }, (_, index) => `${index}${'x'.repeat(50)}`);
    const { path } = await unused('constructor', 'keys', names);
    ending.push(() => lab.api('DELETE', path));
    const watcher = await watching(['workloads']);
    expect(await requestLists(watcher)).toEqual([only('constructor')]);
    await expectSameAsFull(watcher);
  });

  test('a namespace that is left out is not read, and is read once it is taken back in', async () => {
    const watcher = await watching(['workloads'], { namespaces: { exclude: ['team-5*'] } });
    expect(await listsOf('certificaterequests', () => expectStateUnchanged(watcher, 5 * MINUTE))).toEqual([]);
    watcher.cluster.namespaces = undefined;
    expect(await requestLists(watcher)).toEqual([only('team-5')]);
    expect(namesIn(watcher).filter((name) => name.startsWith('team-5/'))).toHaveLength(9);
    await expectSameAsFull(watcher);
  });

  test('a Certificate that opts back in is proven by a request that still has its annotation', async () => {
    const { certificate } = await served('team-4');
    const annotate = (path: string, value: string | null) =>
      lab.api('PATCH', path, { metadata: { annotations: { 'rotawatch.io/ignore': value } } });
    await annotate(certificate.path, 'true');
    await annotate(`${certificate.path.replace('/certificates/', '/certificaterequests/')}-1`, 'true');
    const watcher = await watching(['workloads']);
    await expectStateUnchanged(watcher, 5 * MINUTE);
    expect(watcher.result.narrowedBy.ignored).toEqual([{ kind: 'Certificate', namespace: 'team-4', name: 'web' }]);
    await annotate(certificate.path, null);
    await watcher.check(5 * MINUTE);
    expect(resultOf(watcher, 'team-4/web-tls').proof).toBe('proven');
  });
});
