import { describe, expect, test } from '@jest/globals';
import { status } from '../lab/faults/faults.ts';
import { corePath } from '../lab/objects.ts';
import { DAY, fromNow, HOUR, MINUTE, reissue } from '../lab/pki.ts';
import { istioIntermediate, istioRoot, startIstio } from '../lab/workloads/istio.ts';
import { startLinkerd } from '../lab/workloads/linkerd.ts';
import { startBulkApi } from './bulk-api.ts';
import { closePorts, meshScene, nextSecond, ofMesh, PAST_RELOAD, PAST_ROLLOUT, proofs, told } from './mesh-scene.ts';

const CA = 'istio-system/istiod-ca';
const ROOTS = 'istio-system/istio-ca-root-cert';
const MULTIROOT = { ISTIO_MULTIROOT_MESH: 'true' };
const scene = meshScene();
const { watching, asRole } = scene;
const istio = (options?) => scene.started(startIstio(scene.lab, options));
const pluggedIn = async (options = {}) => istio({ ca: await istioIntermediate(await istioRoot()), ...options });
const renewed = ({ root }) => istioIntermediate(root, { notBefore: fromNow(-MINUTE) });
const endingIn = (days: number, life: number) => ({
  notBefore: fromNow((days - life) * DAY),
  notAfter: fromNow(days * DAY),
});

describe('a healthy mesh', () => {
  test.each([
    ['a root that istiod made', istio, 'istio-system/istio-ca-secret'],
    ['a plugged-in CA', pluggedIn, 'istio-system/cacerts'],
  ])('with %s is proven with its Secret, and seen without', async (_, start, source) => {
    const mesh = await start();
    const [sidecar, ambient] = [
      await mesh.addWorkload('shop', 'web'),
      await mesh.addWorkload('bank', 'db', { ambient: true }),
    ];
    await mesh.addZtunnel();
    const [admin, role] = [await watching(), await watching(asRole)];
    expect([await admin.check(PAST_ROLLOUT), await role.check(PAST_ROLLOUT)]).toEqual([[], []]);
    expect([admin.result.status, admin.result.notCovered, role.result.status]).toEqual(['compliant', [], 'compliant']);
    expect([proofs(admin), proofs(role)]).toEqual([
      { [CA]: 'proven', [ROOTS]: 'stored' },
      { [CA]: 'seen', [ROOTS]: 'stored' },
    ]);
    const { sha256 } = mesh.istiods[0].ca;
    expect(ofMesh(admin.result)[0]).toMatchObject({ source, served: [{ sha256 }, { sha256 }] });
    expect([sidecar, ambient].map(({ pod }) => pod.server.connections > 0)).toEqual([true, true]);
    expect(mesh.servers().flatMap((server) => [...server.received, ...server.clientCertificates()])).toEqual([]);
  });

  test("a port that goes round the sidecar is not dialled, and the application's own certificate is not judged", async () => {
    const mesh = await istio();
    const annotations = { 'traffic.sidecar.istio.io/excludeInboundPorts': '15020, 9080' };
    const [excluded, own] = [
      await mesh.addWorkload('shop', 'web', { annotations }),
      await mesh.addWorkload('bank', 'db'),
    ];
    own.pod.server.serving.certificate = await istioRoot(endingIn(-1, 365));
    const watcher = await watching();
    expect([watcher.result.findings, excluded.pod.server.connections]).toEqual([[], 0]);
    expect(watcher.result.notCovered).toMatchObject([{ subject: `the leaves that ${CA} has issued` }]);
  });

  test('a root that istiod extends with its key is no fault, before or after the copies have it', async () => {
    const mesh = await istio();
    await mesh.addWorkload('shop', 'web');
    const watchers = [await watching(), await watching(asRole)];
    await mesh.setCa(await reissue(mesh.root));
    for (const watcher of watchers) {
      await watcher.check();
      expect([await watcher.check(PAST_ROLLOUT), watcher.sent]).toEqual([[], []]);
    }
  });

  test("where another CA signs, istiod's leaf is not compared with cacerts", async () => {
    const mesh = await pluggedIn({ env: { ENABLE_CA_SERVER: 'false' } });
    for (const each of mesh.istiods) mesh.hold(each);
    await mesh.setCa(await renewed(mesh));
    const watcher = await watching();
    expect([await watcher.check(PAST_ROLLOUT), proofs(watcher)[CA]]).toEqual([[], 'seen']);
  });

  test('a role of an earlier release leaves the area off under auto, and is not unknown where the area is named', async () => {
    await (await pluggedIn()).addWorkload('shop', 'web');
    const kubeconfig = await scene.roleFor('workloads');
    const [auto, named] = [
      await watching({ kubeconfig, profile: 'managed', cover: 'auto' }),
      await watching({ kubeconfig }),
    ];
    expect(auto.result.areasOff).toContain('mesh');
    expect([named.result.status, proofs(named)[CA]]).toEqual(['compliant', 'seen']);
    expect(named.result.notCovered).toContainEqual(
      expect.objectContaining({
        subject: `ConfigMap ${ROOTS}`,
        cure: expect.stringContaining('rbac --add --cover mesh'),
      }),
    );
  });

  test('its role reads the ConfigMaps of the meshes, and no other', async () => {
    const mesh = await istio();
    await mesh.addNamespace('shop');
    const may = async (verb: string, name?: string) => {
      const resourceAttributes = { verb, resource: 'configmaps', namespace: 'shop', name };
      const spec = { user: 'system:serviceaccount:rotawatch:rotawatch', resourceAttributes };
      return (await scene.lab.api('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec })).status
        .allowed;
    };
    expect([await may('list', 'istio-ca-root-cert'), await may('list'), await may('get', 'settings')]).toEqual([
      true,
      false,
      false,
    ]);
  });
});

describe('dates', () => {
  test.each([
    [61, []],
    [30, ['warning renewal-overdue istio-system']],
    [-1, ['critical certificate-expired istio-system']],
  ])('a root with %i days left is one finding, with or without a route and a Secret', async (days, expected) => {
    const mesh = await istio({ ca: await istioRoot(endingIn(days, 3650)) });
    await mesh.addWorkload('shop', 'web');
    const withRoute = [await watching(), await watching(asRole)];
    await closePorts(mesh);
    expect([...withRoute, await watching(asRole)].map(told)).toEqual([expected, expected, expected]);
  });

  test.each([
    [61, []],
    [5, ['critical renewal-overdue istio-system']],
    [-1, ['critical certificate-expired istio-system']],
  ])("an intermediate with %i days left is judged from istiod's handshake", async (days, expected) => {
    const mesh = await istio({ ca: await istioIntermediate(await istioRoot(), endingIn(days, 730)) });
    const watcher = await watching(asRole);
    expect(told(watcher)).toEqual(expected);
    await mesh.setCa(await renewed(mesh));
    expect(await watcher.check()).toEqual([]);
  });

  test.each([false, true])('a leaf that has expired is told to its namespace, with ambient: %s', async (ambient) => {
    const mesh = await istio();
    const ztunnel = await mesh.addZtunnel();
    const [{ pod }] = [
      await mesh.addWorkload('shop', 'web', { ambient }),
      await mesh.addWorkload('bank', 'db', { ambient }),
    ];
    await mesh.renew(pod, fromNow(-25 * HOUR));
    const watcher = await watching(asRole);
    expect(told(watcher)).toEqual(['critical certificate-expired shop']);
    expect(watcher.result.findings[0].remedy).toContain(`logs ${ambient ? ztunnel.name : pod.name} -c istio-proxy`);
    // One pod's leaf is no reason to restart the ztunnel of every node.
    expect(watcher.result.findings[0].remedy).toContain(
      ambient ? `delete pod ${ztunnel.name}` : 'rollout restart deployment/web',
    );
    await mesh.renew(pod);
    expect(await watcher.check()).toEqual([]);
  });

  test.each([
    [61, []],
    [2, ['critical renewal-overdue istio-system']],
  ])(
    'a CA between the root and the one that signs, with %i days left, is judged with and without the Secret',
    async (days, expected) => {
      const company = await istioIntermediate(await istioRoot(), { commonName: 'Company CA', ...endingIn(days, 730) });
      const mesh = await istio({ ca: await istioIntermediate(company) });
      const withRoute = [await watching(), await watching(asRole)];
      await closePorts(mesh);
      expect([...withRoute, await watching()].map(told)).toEqual([expected, expected, expected]);
    },
  );

  test.each([
    [61, []],
    [2, ['critical renewal-overdue istio-system']],
  ])(
    'where istiod runs elsewhere, an intermediate with %i days left is judged from the leaves',
    async (days, expected) => {
      const mesh = await istio({ istiods: 0, ca: await istioIntermediate(await istioRoot(), endingIn(days, 730)) });
      const web = await mesh.addWorkload('shop', 'web');
      const watcher = await watching(asRole);
      expect([told(watcher), proofs(watcher)[CA]]).toEqual([expected, 'sampled']);
      await mesh.setCa(await renewed(mesh));
      await web.restart();
      for (let checks = 0; checks < 4; checks++) await watcher.check();
      expect(watcher.result.findings).toEqual([]);
    },
  );
});

describe('a changed CA', () => {
  test.each([false, true])('that every istiod loads is silent, with the keys of a TLS Secret: %s', async (tls) => {
    const mesh = await pluggedIn();
    await mesh.addWorkload('shop', 'web');
    const watcher = await watching();
    const { sha256 } = await mesh.setCa(await renewed(mesh), [mesh.root], { tls });
    await watcher.check();
    expect([await watcher.check(PAST_ROLLOUT), watcher.sent, proofs(watcher)[CA]]).toEqual([[], [], 'proven']);
    expect(await watcher.events('reflected')).toMatchObject([{ certificate: CA, sha256 }]);
  });

  test.each(['istiod-tls', 'cacerts'])('that istiod ignores stays a finding while %s cannot be read', async (name) => {
    const mesh = await pluggedIn({ istiods: 1 });
    const api = await scene.started(startBulkApi(scene.lab));
    const watcher = await watching({ kubeconfig: api.kubeconfig });
    mesh.hold(mesh.istiods[0]);
    await mesh.setCa(await renewed(mesh));
    await watcher.check();
    const firing = [`firing rotation-not-reflected ${mesh.istiods[0].name}`];
    expect(await watcher.check(PAST_RELOAD)).toEqual(firing);
    api.inject(status(500), { path: new RegExp(`/secrets/${name}`) });
    expect(await watcher.check()).toEqual(expect.arrayContaining(firing));
    expect(watcher.result.unknown.map(({ subject }) => subject).join()).toContain(`istio-system/${name}`);
  });

  test.each([
    ['rotation-not-reflected', {}],
    ['replicas-disagree', asRole],
  ])('that one istiod misses is %s, and a copy that falls behind meanwhile is told too', async (rule, access) => {
    const mesh = await pluggedIn({ env: MULTIROOT });
    await mesh.addWorkload('shop', 'web');
    const watcher = await watching(access);
    const stuck = mesh.istiods[1];
    mesh.hold(stuck);
    const ca = await mesh.setCa(await renewed(mesh));
    await watcher.check();
    expect(await watcher.check(PAST_RELOAD)).toEqual([`firing ${rule} ${stuck.name}`]);
    expect(watcher.result.findings[0].remedy).toContain('-n istio-system rollout restart deployment/istiod');

    mesh.hold('shop');
    await mesh.setCa(ca, [mesh.root, await istioRoot()]);
    await watcher.check();
    await watcher.check(PAST_ROLLOUT);
    expect(told(watcher)).toEqual([`warning ${rule} istio-system`, 'warning trust-not-reflected shop']);
    await mesh.release();
    await mesh.restartIstiods();
    expect(await watcher.check()).toEqual([]);
  });

  test.each([
    ['a plugged-in CA', pluggedIn],
    ['a root that istiod made', istio],
  ])('of another root, in place of %s, is ignored by istiod, and no restart is advised', async (_, start) => {
    const mesh = await start();
    await mesh.addWorkload('shop', 'web');
    const watcher = await watching();
    await mesh.setCa(await istioIntermediate(await istioRoot(), { notBefore: fromNow(-MINUTE) }));
    await watcher.check();
    await watcher.check(PAST_ROLLOUT);
    expect(told(watcher)).toContain('warning rotation-not-reflected istio-system');
    expect(watcher.result.findings.filter(({ remedy }) => remedy.includes('rollout restart'))).toEqual([]);
  });

  test.each([
    [{}, ['warning trust-not-reflected istio-system', 'warning trust-not-reflected shop']],
    [MULTIROOT, []],
  ])('a root that is added to the Secret is published only with ISTIO_MULTIROOT_MESH: %j', async (env, expected) => {
    const mesh = await pluggedIn({ env });
    await mesh.addWorkload('shop', 'web');
    const watcher = await watching();
    await mesh.setCa(mesh.istiods[0].ca, [mesh.root, await istioRoot()]);
    await watcher.check();
    await watcher.check(PAST_ROLLOUT);
    expect(told(watcher)).toEqual(expected);
    await mesh.restartIstiods();
    expect(await watcher.check()).toEqual([]);
  });
});

test('a CA of another root that istiod has ignored is no outage, and with no route no restart is advised', async () => {
  const mesh = await pluggedIn();
  await mesh.addWorkload('shop', 'web');
  await closePorts(mesh);
  const watcher = await watching();
  const root = await istioRoot();
  await mesh.setCa(await istioIntermediate(root), [root], { tls: true });
  await watcher.check();
  await watcher.check(PAST_ROLLOUT);
  expect(told(watcher)).toEqual(['warning trust-not-reflected istio-system', 'warning trust-not-reflected shop']);
  for (const { remedy } of watcher.result.findings) expect(remedy).toMatch(/^Restart nothing yet/);
});

describe('the gate', () => {
  test('stays shut while one istiod hands out the old roots, and then for the pods that it may have served', async () => {
    const mesh = await pluggedIn();
    const web = await mesh.addWorkload('shop', 'web');
    const next = await istioRoot();
    await mesh.setCa(mesh.istiods[0].ca, [mesh.root, next]);
    await mesh.restartIstiods(1);
    await nextSecond();
    await web.restart();
    const blocked = () =>
      Promise.all(
        [{}, asRole].map(async (access) => (await scene.gateOf(mesh.root, next, access)('trust')).blocked.trust),
      );
    expect(await blocked()).toEqual(Array(2).fill(['Deployment istio-system/istiod']));
    await nextSecond();
    await mesh.restartIstiods();
    expect(await blocked()).toEqual(Array(2).fill(['Deployment shop/web']));
    await web.restart();
    expect(await blocked()).toEqual([[], []]);
  });

  test('waits as long as the longest leaf that it sees, and for an ambient pod whose ztunnel it does not see', async () => {
    const mesh = await pluggedIn({ env: MULTIROOT });
    const [{ pod }] = [await mesh.addWorkload('shop', 'web'), await mesh.addWorkload('bank', 'db', { ambient: true })];
    await mesh.renew(pod, fromNow(-HOUR), 30 * DAY);
    const next = await istioRoot();
    await mesh.setCa(mesh.istiods[0].ca, [mesh.root, next]);
    const { blocked, steps } = await scene.gateOf(mesh.root, next)('trust');
    expect(blocked.trust).toEqual(['Deployment shop/web', 'the ztunnel on worker-0']);
    const [, until] = /wait until (\S+)\./.exec(steps[0].blockers[0].cause);
    expect(Date.parse(until)).toBeGreaterThan(fromNow(29 * DAY).getTime());
  });

  test('opens by the leaves where istiod runs elsewhere, and with no route only under accept', async () => {
    const mesh = await pluggedIn({ istiods: 0 });
    const web = await mesh.addWorkload('shop', 'web');
    const next = await istioRoot();
    const reissue = async (more = {}) => (await scene.gateOf(mesh.root, next, more)('reissue')).steps[1].status;
    await mesh.setCa(await istioIntermediate(next), [mesh.root, next]);
    expect(await reissue()).toBe('blocked');
    await web.restart();
    expect(await reissue()).toBe('clear');
    await closePorts(mesh);
    const policy = { accept: [{ area: ['mesh'], reason: 'It is checked by hand.' }] };
    expect([await reissue(), await reissue({ policy })]).toEqual(['unknown', 'clear']);
  });
});

describe('copies', () => {
  async function withCopiesBehind(options = {}) {
    const mesh = await pluggedIn({ ...options, env: { ...MULTIROOT, ...options.env } });
    await mesh.addWorkload('shop', 'web');
    await mesh.addWorkload('news', 'web');
    for (const unused of ['idle', 'kube-public']) await mesh.addNamespace(unused);
    for (const namespace of ['shop', 'idle', 'kube-public']) mesh.hold(namespace);
    const next = await istioRoot();
    await mesh.setCa(mesh.istiods[0].ca, [mesh.root, next]);
    return { mesh, next };
  }

  test.each([
    ['every namespace', 'discoverySelectors: []\n', ['idle', 'shop']],
    ['some namespaces', 'discoverySelectors:\n- matchLabels: {mesh: "on"}\n', ['shop']],
  ])('those that are behind are told to their namespace, where istiod writes to %s', async (_, meshConfig, behind) => {
    const { mesh, next } = await withCopiesBehind({ meshConfig });
    const watcher = await watching(asRole);
    await watcher.check(PAST_ROLLOUT);
    expect(told(watcher)).toEqual(behind.map((namespace) => `warning trust-not-reflected ${namespace}`));
    await mesh.setCa(await istioIntermediate(next), [mesh.root, next]);
    await watcher.check();
    expect(told(watcher)).toContain('critical trust-not-reflected shop');
    await mesh.release();
    expect(await watcher.check()).toEqual([]);
  });

  test("where the mesh's configuration may not be read, a copy with no meshed pod is listed as not covered", async () => {
    await withCopiesBehind({ env: { REVISION: 'canary' } });
    const watcher = await watching(asRole);
    await watcher.check(PAST_ROLLOUT);
    expect(told(watcher)).toEqual(['warning trust-not-reflected shop']);
    expect(watcher.result.notCovered.map(({ subject }) => subject)).toContain(
      'the copies of istio-ca-root-cert in namespaces that have no meshed pod',
    );
  });

  test('a renamed ConfigMap is followed', async () => {
    await withCopiesBehind({ env: { PILOT_CA_CERT_CONFIGMAP: 'mesh-roots' } });
    const watcher = await watching({ kubeconfig: await scene.roleFor('mesh', 'renamed') });
    expect(await watcher.check(PAST_ROLLOUT)).toContain('firing trust-not-reflected shop/mesh-roots');
  });

  test("a tenant's own istiod, and Linkerd beside it, change nothing for the real one", async () => {
    const mesh = await pluggedIn();
    await mesh.addWorkload('shop', 'web');
    await mesh.addNamespace('idle');
    await istio({ namespace: 'a-tenant', ca: await istioRoot(endingIn(-1, 365)) });
    await (await scene.started(startLinkerd(scene.lab))).addWorkload('bank', 'db');
    const watcher = await watching({ cover: ['mesh', 'workloads'] });
    await watcher.check(PAST_ROLLOUT);
    expect(told(watcher)).toEqual(['critical certificate-expired a-tenant']);
    expect(proofs(watcher)).toMatchObject({ [CA]: 'proven', 'linkerd/linkerd-identity-issuer': 'proven' });
  });

  test('the pods are listed once for the areas mesh and workloads', async () => {
    await (await istio()).addWorkload('shop', 'web');
    const steps = [];
    await (await watching({ cover: ['mesh', 'workloads'] })).check(0, { trace: (step) => steps.push(step) });
    expect(steps.filter((step) => step.includes('/api/v1/pods'))).toHaveLength(1);
  });

  test('a cluster whose istiod runs elsewhere has its root and its copies judged', async () => {
    const mesh = await istio({ istiods: 0, ca: await istioRoot(endingIn(30, 3650)) });
    await mesh.addWorkload('shop', 'web');
    await scene.lab.api('PATCH', corePath('configmaps', { namespace: 'shop', name: 'istio-ca-root-cert' }), {
      data: { 'root-cert.pem': (await istioRoot()).cert },
    });
    const watcher = await watching(asRole);
    await watcher.check(PAST_ROLLOUT);
    expect(told(watcher)).toEqual(['critical trust-not-reflected shop', 'warning renewal-overdue istio-system']);
    expect(proofs(watcher)[CA]).toBe('sampled');
  });
});

test.each(['with the Secret', 'with no Secret'])(
  'a whole rotation of the root, gated by ca, sends no notice, %s',
  async (how) => {
    const access = how === 'with the Secret' ? {} : asRole;
    const mesh = await pluggedIn({ env: MULTIROOT });
    const [web, db] = [await mesh.addWorkload('shop', 'web'), await mesh.addWorkload('bank', 'db', { ambient: true })];
    await mesh.addZtunnel();
    const next = await istioRoot();
    const [watcher, gate] = [await watching(access), scene.gateOf(mesh.root, next, access)];
    async function step(name: string, ca, roots) {
      await nextSecond();
      await mesh.setCa(ca, roots);
      await watcher.check(5 * MINUTE);
      expect((await gate(name)).blocked[name].sort()).toEqual(['Deployment shop/web', 'the ztunnel on worker-0']);
      await web.restart();
      // A leaf is dated two minutes early, so only one that is made later than that shows that it came after the step.
      await mesh.renew(db.pod, fromNow(2 * MINUTE + 1000));
      await watcher.check(5 * MINUTE);
      expect(await gate(name)).toMatchObject({ status: 'clear' });
      await mesh.renew(db.pod);
    }
    expect((await gate('trust')).blocked.trust).toContain(ROOTS);
    const first = mesh.istiods[0].ca;
    await step('trust', first, [mesh.root, next]);
    const second = await istioIntermediate(next, { notBefore: fromNow(-MINUTE) });
    await step('reissue', second, [mesh.root, next]);
    await step('drop', second, [next]);
    expect([await watcher.check(PAST_ROLLOUT), watcher.sent]).toEqual([[], []]);
  },
);
