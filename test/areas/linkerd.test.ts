import { describe, expect, test } from '@jest/globals';
import { inventoryOf } from '../../shared/report/inventory.ts';
import { corePath } from '../lab/objects.ts';
import { DAY, fromNow, HOUR, issue, MINUTE, reissue, withChain } from '../lab/pki.ts';
import { until } from '../lab/wait.ts';
import { manageCertificate } from '../lab/workloads/index.ts';
import { startIstio } from '../lab/workloads/istio.ts';
import { linkerdAnchor, linkerdIssuer, startLinkerd } from '../lab/workloads/linkerd.ts';
import { reportReady } from '../lab/workloads/pod.ts';
import { riskAt, risksIn } from '../shared/report/forecast-of.ts';
import { closePorts, meshScene, nextSecond, ofMesh, PAST_RELOAD, PAST_ROLLOUT, proofs, told } from './mesh-scene.ts';

const ISSUER = 'linkerd/linkerd-identity-issuer';
const ANCHORS = 'linkerd/linkerd-identity-trust-roots';
const scene = meshScene();
const { watching, asRole } = scene;
const linkerd = (options?) => scene.started(startLinkerd(scene.lab, options));
const endingIn = (days: number, life = 365) => ({
  notBefore: fromNow((days - life) * DAY),
  notAfter: fromNow(days * DAY),
});

/** cert-manager keeps the issuer's Secret. */
async function managed(mesh) {
  const rotate = ({ to }) => mesh.setIssuer(to, { tls: true });
  const secret = { namespace: 'linkerd', name: 'linkerd-identity-issuer', secret: ISSUER, subject: {} };
  scene.atEnd(() => scene.lab.api('DELETE', '/apis/cert-manager.io/v1/namespaces/linkerd/certificaterequests'));
  scene.atEnd(() => scene.lab.api('DELETE', '/apis/cert-manager.io/v1/namespaces/linkerd/certificates'));
  return manageCertificate(scene.lab, { ...secret, current: mesh.issuer, rotate });
}

describe('a healthy mesh', () => {
  test('is proven with its Secret and seen without, and its proxies get a handshake and nothing else', async () => {
    const mesh = await linkerd({ identities: 2 });
    const web = await mesh.addWorkload('shop', 'web', { pods: 2 });
    const [admin, role] = [await watching(), await watching(asRole)];
    expect([admin.result.status, role.result.status]).toEqual(['compliant', 'compliant']);
    expect(proofs(admin)).toEqual({ [ISSUER]: 'proven', [ANCHORS]: 'stored' });
    expect(proofs(role)).toEqual({ [ISSUER]: 'seen', [ANCHORS]: 'stored' });
    const { sha256 } = mesh.issuer();
    expect(ofMesh(role.result)).toMatchObject([
      { area: 'mesh', namespace: 'linkerd', usage: 'ca', served: [{ sha256 }, { sha256 }] },
      { usage: 'ca', expected: { sha256: mesh.anchor.sha256 } },
    ]);
    expect(admin.result.notCovered).toEqual([]);
    expect(web.pods[0].server.handshakes[0]).toMatchObject({
      serverName: 'default.shop.serviceaccount.identity.linkerd.cluster.local',
    });
    expect(mesh.servers().flatMap((server) => [...server.received, ...server.clientCertificates()])).toEqual([]);
  });

  test('stores nothing of new leaves and new pods, and asks few of many', async () => {
    const mesh = await linkerd();
    const web = await mesh.addWorkload('shop', 'web', { pods: 50 });
    const asked = () => web.pods.filter(({ server }) => server.connections > 0).length;
    const watcher = await watching(asRole);
    expect(asked()).toBeLessThanOrEqual(24);
    await watcher.check();
    const stored = async () => {
      const { memory, observer, view } = (await watcher.store.load('lab')).state;
      return { ...memory, clockOffset: 0, observer, view };
    };
    const before = await stored();
    for (const pod of [...web.pods, ...mesh.identity.pods]) await mesh.renew(pod);
    // No gap lies between these checks, and each falls in another turn.
    for (let step = 0; step < 12; step++) await watcher.check(10 * MINUTE);
    expect(asked()).toBe(50);
    await web.restart(web.pods.slice(0, 2));
    await watcher.check();
    expect(await stored()).toEqual(before);
    expect(JSON.stringify(before)).not.toContain(web.pods[5].name);
  });

  test('with no route it is not unknown, unless strict is set, and says what was not seen', async () => {
    const mesh = await linkerd();
    await mesh.addWorkload('shop', 'web');
    await closePorts(mesh);
    const watcher = await watching(asRole);
    expect([watcher.result.status, proofs(watcher)[ISSUER]]).toEqual(['compliant', 'unseen']);
    expect(watcher.result.notCovered.map(({ subject }) => subject)).toEqual(
      expect.arrayContaining([`the certificate ${ISSUER}`, `the leaves that ${ISSUER} has issued`]),
    );
    expect((await watching({ ...asRole, policy: { strict: true } })).result.status).toBe('unknown');
  });

  test('an identity service that answered, and no longer does, is unknown', async () => {
    const mesh = await linkerd();
    const watcher = await watching(asRole);
    await closePorts(mesh);
    await watcher.check();
    await watcher.check(PAST_RELOAD);
    expect(watcher.result.status).toBe('unknown');
  });
});

describe('dates', () => {
  test.each([
    [61, []],
    [30, ['warning renewal-overdue linkerd']],
    [3, ['critical renewal-overdue linkerd']],
    [-1, ['critical certificate-expired linkerd']],
  ])('an anchor with %i days left, with no route and no Secret', async (days, expected) => {
    const mesh = await linkerd({ anchors: [await linkerdAnchor(endingIn(days, 3650))] });
    await mesh.addWorkload('shop', 'web');
    const withRoute = await watching();
    await closePorts(mesh);
    const watcher = await watching(asRole);
    expect(told(watcher)).toEqual(expected);
    // The handshakes and the Secret show the same anchor, which is one finding.
    expect(told(withRoute)).toEqual(expected);
    for (const { certificate, remedy } of [...watcher.result.findings, ...withRoute.result.findings])
      expect([certificate, remedy]).toEqual([
        ANCHORS,
        expect.stringContaining('Rotate the trust anchor in three steps'),
      ]);
  });

  test.each([
    [56, []],
    [40, ['warning renewal-overdue linkerd']],
    [-0.01, ['critical certificate-expired linkerd']],
  ])('an issuer with %d days left is judged from the chain that proxies show', async (days, expected) => {
    const mesh = await linkerd({ issuer: await linkerdIssuer(await linkerdAnchor(), endingIn(days)) });
    await mesh.addWorkload('shop', 'web');
    const watcher = await watching(asRole);
    expect(told(watcher)).toEqual(expected);
    if (expected.length > 0) expect(watcher.result.findings[0]).toMatchObject({ certificate: ISSUER, area: 'mesh' });
  });

  test("with no route, the issuer is judged from its Secret, or from cert-manager's request and status", async () => {
    const mesh = await linkerd({ issuer: await linkerdIssuer(await linkerdAnchor(), endingIn(40)) });
    await closePorts(mesh);
    expect(told(await watching())).toEqual(['warning renewal-overdue linkerd']);
    const certificate = await managed(mesh);
    await certificate.failRenewal('The anchor is gone.');
    // The area workloads finds the same Certificate, and must not tell of it again.
    const watcher = await watching({ ...asRole, cover: ['mesh'] });
    const both = await watching({ cover: ['mesh', 'workloads'] });
    for (const { result } of [watcher, both])
      expect(result.findings).toMatchObject([{ area: 'mesh', summary: expect.stringContaining('The anchor is gone') }]);
    expect(
      ofMesh(both.result)
        .map(({ name }) => name)
        .sort(),
    ).toEqual([ISSUER, ANCHORS]);
  });

  test('an old anchor beside a new one is overdue only while the issuer needs it', async () => {
    const [old, next] = [await linkerdAnchor(endingIn(20)), await linkerdAnchor()];
    const mesh = await linkerd({ anchors: [old, next], issuer: await linkerdIssuer(old) });
    const watcher = await watching(asRole);
    expect(told(watcher)).toEqual(['warning renewal-overdue linkerd']);
    expect(inventoryOf(watcher.result).filter(({ name }) => name === ANCHORS)).toMatchObject(
      [old, next].map(({ sha256 }) => ({ sha256, storedIn: [ANCHORS] })),
    );
    expect(watcher.result.findings[0].summary).toContain(`It has been renewed, but ${ISSUER} is still of the old one`);
    await mesh.setIssuer(await linkerdIssuer(next, { notBefore: fromNow(-MINUTE) }));
    await mesh.identity.restart();
    expect(await watcher.check()).toEqual([]);
    expect(watcher.notices.at(-1)).toMatchObject({ kind: 'resolved' });
    expect(watcher.notices.at(-1).unrepaired).toBeUndefined();
  });

  test('where the issuer is not seen, adding a new anchor does not end the finding, and dropping the old one does', async () => {
    const [old, next] = [await linkerdAnchor(endingIn(20)), await linkerdAnchor()];
    const mesh = await linkerd({ anchors: [old] });
    await closePorts(mesh);
    const watcher = await watching(asRole);
    await mesh.setAnchors(old, next);
    expect(await watcher.check()).toContain('firing renewal-overdue');
    await mesh.setAnchors(next);
    expect(await watcher.check()).not.toContain('firing renewal-overdue');
  });
});

describe('with no identity service to ask', () => {
  test('the issuer is judged from the leaves, also between two samples and after its pods have gone', async () => {
    const mesh = await linkerd({ issuer: await linkerdIssuer(await linkerdAnchor(), endingIn(2)) });
    await mesh.addWorkload('shop', 'web', { pods: 25 });
    const watcher = await watching(asRole);
    await scene.lab.api('DELETE', corePath('pods', mesh.identity.pods[0]), { gracePeriodSeconds: 0 });
    for (const after of [0, 0, 20 * MINUTE, HOUR]) await watcher.check(after);
    expect([told(watcher), proofs(watcher)[ISSUER]]).toEqual([['critical renewal-overdue linkerd'], 'sampled']);
    await closePorts(mesh);
    await watcher.check(HOUR);
    expect([watcher.sent, watcher.result.unknown.length > 0]).toEqual([['firing renewal-overdue'], true]);
  });

  test.each([
    [20, []],
    [5, ['warning renewal-overdue linkerd']],
    [-5, []],
  ])(
    'an old anchor beside a new one, with %i days left, is warned of only in its last days',
    async (days, expected) => {
      const mesh = await linkerd({ anchors: [await linkerdAnchor(endingIn(days)), await linkerdAnchor()] });
      await closePorts(mesh);
      expect(told(await watching(asRole))).toEqual(expected);
    },
  );

  test('an anchor that was replaced outright is told with no advice to restart', async () => {
    const mesh = await linkerd();
    await mesh.addWorkload('shop', 'web');
    await closePorts(mesh);
    const watcher = await watching(asRole);
    await mesh.setAnchors(await linkerdAnchor());
    await watcher.check();
    await watcher.check(PAST_ROLLOUT);
    expect(watcher.result.findings.map(({ remedy }) => remedy.slice(0, 19))).toEqual(
      Array(2).fill('Restart nothing yet'),
    );
  });
});

describe('anchors in pods', () => {
  test('one that is extended with its key refuses nothing, so pods that lack it are a warning', async () => {
    const mesh = await linkerd();
    await mesh.addWorkload('shop', 'web');
    const watcher = await watching();
    await mesh.setAnchors(await reissue(mesh.anchor));
    await watcher.check();
    await watcher.check(PAST_ROLLOUT);
    expect(told(watcher)).toEqual(['warning trust-not-reflected linkerd', 'warning trust-not-reflected shop']);
  });

  test("the chains that a tenant's pods make up do not end the finding about an anchor", async () => {
    const old = await linkerdAnchor(endingIn(3));
    const mesh = await linkerd({ anchors: [old, await linkerdAnchor()] });
    const { pods } = await mesh.addWorkload('tenant', 'web', { pods: 4 });
    const watcher = await watching(asRole);
    for (const { server } of pods) {
      const namesakes = await Promise.all(Array.from({ length: 10 }, () => linkerdAnchor()));
      const [name] = Object.keys(server.serving.byName);
      server.serving.byName = { [name]: withChain(await issue(namesakes[0], { names: [name] }), ...namesakes) };
    }
    await watcher.check();
    expect(watcher.sent).toEqual(['firing renewal-overdue']);
  });

  test("each tenant's pods that hold only the old anchor are named to it, and are critical once the issuer is of the new", async () => {
    const mesh = await linkerd();
    const web = await mesh.addWorkload('shop', 'web', { pods: 2 });
    const db = await mesh.addWorkload('bank', 'db', { owner: 'StatefulSet' });
    const watcher = await watching();
    const next = await linkerdAnchor({ notBefore: fromNow(-10 * DAY) });
    await mesh.setAnchors(mesh.anchor, next);
    await mesh.identity.restart();
    await web.restart([web.pods[0]]);
    await watcher.check();
    expect(watcher.sent).toEqual([]);
    expect((await watcher.check(PAST_ROLLOUT)).sort()).toEqual([
      'firing trust-not-reflected Deployment shop/web',
      'firing trust-not-reflected StatefulSet bank/db',
    ]);
    expect(told(watcher)).toEqual(['warning trust-not-reflected bank', 'warning trust-not-reflected shop']);
    const [ofBank, ofShop] = ['bank', 'shop'].map((own) =>
      watcher.result.findings.find(({ namespace }) => namespace === own),
    );
    expect(ofBank.remedy).toMatch(/^\$ kubectl --context \S+ -n bank rollout restart statefulset\/db$/m);
    expect([ofBank.group, JSON.stringify(ofShop).includes('bank')]).toEqual([ofShop.group, false]);

    await web.restart();
    await mesh.setIssuer(await linkerdIssuer(next));
    await mesh.identity.restart();
    await watcher.check();
    expect(told(watcher)).toEqual(['critical trust-not-reflected bank']);
    await db.restart();
    expect(await watcher.check()).toEqual([]);
    expect(watcher.notices.filter(({ unrepaired }) => unrepaired)).toEqual([]);
  });

  test('they are seen with no route and no Secret, and so is a control plane that started before the anchor was added', async () => {
    const mesh = await linkerd();
    await mesh.addWorkload('shop', 'web', { annotations: { 'linkerd.io/created-by': 'linkerd/cli edge-26.8.1' } });
    await mesh.addWorkload('lab', 'toy', { annotations: { 'rotawatch.io/ignore': 'true' } });
    await closePorts(mesh);
    const watcher = await watching(asRole);
    await mesh.setAnchors(mesh.anchor, await linkerdAnchor());
    await watcher.check();
    await watcher.check(PAST_ROLLOUT);
    expect(told(watcher)).toEqual(['warning trust-not-reflected linkerd', 'warning trust-not-reflected shop']);
    const { remedy } = watcher.result.findings.find(({ namespace }) => namespace === 'shop');
    expect([remedy.includes('a restart does not help'), remedy.includes('kubectl')]).toEqual([true, false]);
  });

  test('an anchor that was replaced outright is told with no advice to restart, which would cut pods off', async () => {
    const mesh = await linkerd();
    await mesh.addWorkload('shop', 'web');
    const watcher = await watching();
    await mesh.setAnchors(await linkerdAnchor());
    await watcher.check();
    await watcher.check(PAST_ROLLOUT);
    expect(told(watcher)).toEqual(
      expect.arrayContaining(['critical certificate-unusable linkerd', 'warning trust-not-reflected shop']),
    );
    expect(watcher.result.findings.filter(({ remedy }) => remedy.includes('rollout restart'))).toEqual([]);
  });

  test("a tenant's imitation of Linkerd changes nothing for the real one", async () => {
    const mesh = await linkerd();
    await mesh.addWorkload('shop', 'web');
    await linkerd({ namespace: 'tenant', anchors: [await linkerdAnchor(endingIn(-1))] });
    const watcher = await watching();
    await watcher.check(PAST_ROLLOUT);
    expect(told(watcher)).toEqual(['critical certificate-expired tenant']);
    expect(proofs(watcher)[ISSUER]).toBe('proven');
  });
});

describe('a renewed issuer', () => {
  const renewed = (mesh) => linkerdIssuer(mesh.anchor, { notBefore: fromNow(-MINUTE) });

  test('leaves from before the change are no fault, and the rotation is recorded as done only once it shows', async () => {
    const mesh = await linkerd({ identities: 2 });
    await mesh.addWorkload('shop', 'web');
    const watcher = await watching();
    await mesh.setIssuer(await renewed(mesh));
    expect([await watcher.check(), await watcher.check(PAST_RELOAD)]).toEqual([[], []]);
    expect([proofs(watcher)[ISSUER], await watcher.events('reflected')]).toEqual(['stored', []]);
    await mesh.renew(mesh.identity.pods[0]);
    expect([await watcher.check(), proofs(watcher)[ISSUER]]).toEqual([[], 'seen']);
    await mesh.renew(mesh.identity.pods[1]);
    expect([await watcher.check(), proofs(watcher)[ISSUER]]).toEqual([[], 'proven']);
    const [{ when, deadline }] = await watcher.events('reflected');
    expect([when.latest <= deadline, watcher.sent]).toEqual([true, []]);
  });

  test.each(['its Secret', "cert-manager's request", 'the other replica'])(
    'an identity service that goes on signing with the old one is named, by %s',
    async (by) => {
      const mesh = await linkerd({ identities: 2 });
      const certificate = by === "cert-manager's request" ? await managed(mesh) : undefined;
      const watcher = await watching(by === 'its Secret' ? {} : asRole);
      const [healthy, stuck] = mesh.identity.pods;
      mesh.hold(stuck);
      await (certificate ? certificate.issue({ to: await renewed(mesh) }) : mesh.setIssuer(await renewed(mesh)));
      await mesh.renew(healthy);
      expect([await watcher.check(), await watcher.check(PAST_RELOAD)]).toEqual([[], []]);
      await mesh.renew(stuck);
      const rule = by === 'the other replica' ? 'replicas-disagree' : 'rotation-not-reflected';
      expect(await watcher.check()).toEqual([`firing ${rule} ${stuck.name}`]);
      expect(watcher.result.findings[0].remedy).toContain('-n linkerd rollout restart deployment/linkerd-identity');
      await mesh.identity.restart();
      expect([await watcher.check(), watcher.sent]).toEqual([[], [`firing ${rule}`, `resolved ${rule}`]]);
    },
  );

  test('one that keeps its key is not taken for the old one by the leaves that it signs', async () => {
    const mesh = await linkerd();
    const web = await mesh.addWorkload('shop', 'web');
    const watcher = await watching();
    await mesh.setIssuer(await reissue(mesh.issuer()));
    await watcher.check();
    await watcher.check(PAST_RELOAD);
    await web.restart();
    expect(await watcher.check()).toEqual([]);
  });

  test('wait says that a leaf from before the change shows nothing yet, and ends once the identity service restarts', async () => {
    const mesh = await linkerd();
    await mesh.setIssuer(await renewed(mesh));
    const config = { clusters: [{ name: 'lab', kubeconfig: scene.lab.kubeconfig, profile: 'none', cover: 'mesh' }] };
    const args = ['wait', '--config', scene.home.write('wait.yaml', JSON.stringify(config)), '--interval', '1s'];
    const waiting = await scene.home.start([...args, '--certificate', ISSUER]);
    await until(
      'it has said what it waits for',
      () => waiting.soFar.stdout.includes('linkerd-identity') || waiting.soFar.code !== null,
    );
    expect(waiting.soFar.stdout).toContain('has its own leaf from before the change');
    // With no certificate named, it does not wait for that.
    await scene.started(startIstio(scene.lab));
    expect((await scene.home.run(args)).code).toBe(0);
    await mesh.identity.restart();
    expect((await waiting.done).code).toBe(0);
  });

  test("a workload's new leaf of the old one shows it sooner, and that pod's end is no repair", async () => {
    const mesh = await linkerd();
    const web = await mesh.addWorkload('shop', 'web');
    const watcher = await watching();
    mesh.hold(mesh.identity.pods[0]);
    await mesh.setIssuer(await renewed(mesh));
    await watcher.check();
    await watcher.check(PAST_RELOAD);
    await web.restart();
    const firing = [`firing rotation-not-reflected ${mesh.identity.pods[0].name}`];
    expect(await watcher.check()).toEqual(firing);
    await scene.lab.api('DELETE', corePath('pods', web.pods[0]), { gracePeriodSeconds: 0 });
    expect(await watcher.check()).toEqual(firing);
  });

  test.each([
    ['no anchor has signed', async (mesh) => mesh.setIssuer(await linkerdIssuer(await linkerdAnchor()))],
    ['has the wrong key', async (mesh) => mesh.setIssuer(await renewed(mesh), { key: mesh.anchor.key })],
  ])('one that %s is unusable, and no restart is advised', async (_, write) => {
    const mesh = await linkerd();
    const watcher = await watching();
    await write(mesh);
    await watcher.check();
    await watcher.check(PAST_RELOAD);
    await mesh.renew(mesh.identity.pods[0]);
    await watcher.check();
    expect(told(watcher)).toEqual(['critical certificate-unusable linkerd']);
    expect(watcher.result.findings[0].remedy).toMatch(/^(?!.*rollout restart).*leave (it|every replica) running/s);
  });
});

describe('sampled leaves', () => {
  test('a proxy that has not renewed is told to its own namespace, and stays so until it is seen to be repaired', async () => {
    const mesh = await linkerd();
    const [[late], [ended], [fine]] = await Promise.all(
      ['shop', 'bank', 'news'].map(async (namespace) => (await mesh.addWorkload(namespace, 'web')).pods),
    );
    await mesh.renew(late, { at: fromNow(-23 * HOUR) });
    await mesh.renew(fine, { at: fromNow(-17 * HOUR) });
    const watcher = await watching(asRole);
    expect(await watcher.check()).toEqual([`firing renewal-overdue ${late.name}`]);
    await mesh.renew(ended, { at: fromNow(-25 * HOUR) });
    await watcher.check();
    expect(told(watcher)).toEqual(['critical certificate-expired bank', 'critical renewal-overdue shop']);

    await mesh.renew(late);
    await reportReady(scene.lab.api, ended, false);
    expect(await watcher.check()).toEqual([`firing certificate-expired ${ended.name}`]);
    await mesh.renew(ended);
    await reportReady(scene.lab.api, ended, true);
    expect(await watcher.check()).toEqual([]);
    expect(watcher.notices.filter(({ unrepaired }) => unrepaired)).toEqual([]);
  });

  test('in a large mesh, a pod at fault is asked in every check, whose turn it may be', async () => {
    const mesh = await linkerd();
    const web = await mesh.addWorkload('shop', 'web', { pods: 30 });
    await mesh.renew(web.pods[7], { at: fromNow(-25 * HOUR) });
    const watcher = await watching(asRole);
    const firing = [`firing certificate-expired ${web.pods[7].name}`];
    expect([await watcher.check(HOUR), await watcher.check(HOUR), await watcher.check(0, { full: true })]).toEqual([
      firing,
      firing,
      firing,
    ]);
    await mesh.renew(web.pods[7]);
    expect(await watcher.check()).toEqual([]);
  });

  test("many faults in one namespace do not hide another's", async () => {
    const mesh = await linkerd();
    const [shop, bank] = [await mesh.addWorkload('shop', 'web', { pods: 10 }), await mesh.addWorkload('bank', 'db')];
    for (const pod of shop.pods) await mesh.renew(pod, { at: fromNow(-25 * HOUR) });
    const watcher = await watching(asRole);
    await mesh.renew(bank.pods[0], { at: fromNow(-25 * HOUR) });
    await watcher.check();
    expect(watcher.result.findings.map(({ namespace, replicas }) => `${namespace} ${replicas.length}`)).toEqual([
      'bank 1',
      'shop 6',
    ]);
  });

  test('a leaf of an anchor that was dropped too early is refused by new pods', async () => {
    const next = await linkerdAnchor();
    const mesh = await linkerd({ anchors: [await linkerdAnchor(), next] });
    const web = await mesh.addWorkload('shop', 'web');
    const watcher = await watching();
    await mesh.setIssuer(await linkerdIssuer(next));
    await mesh.identity.restart();
    expect([await watcher.check(), await watcher.check(PAST_RELOAD)]).toEqual([[], []]);
    await mesh.setAnchors(next);
    await watcher.check();
    expect(await watcher.check(PAST_RELOAD)).toEqual([`firing certificate-untrusted ${web.pods[0].name}`]);
    await mesh.renew(web.pods[0]);
    expect(await watcher.check()).toEqual([]);
  });
});

describe('a whole rotation of the anchor', () => {
  test.each(['with the Secret', 'with no Secret'])('gated by ca sends no notice, %s', async (how) => {
    const access = how === 'with the Secret' ? {} : asRole;
    const mesh = await linkerd({ identities: 2 });
    const workloads = [await mesh.addWorkload('shop', 'web', { pods: 2 }), await mesh.addWorkload('bank', 'db')];
    const next = await linkerdAnchor();
    const [watcher, gate] = [await watching(access), scene.gateOf(mesh.anchor, next, access)];
    const all = ['Deployment bank/db', 'Deployment linkerd/linkerd-identity', 'Deployment shop/web'];
    async function restartAll() {
      for (const workload of [mesh.identity, ...workloads]) {
        await workload.restart();
        await watcher.check(5 * MINUTE);
      }
      await nextSecond();
    }
    async function step(name: string, take: () => Promise<unknown>) {
      expect((await gate(name)).status).toBe('blocked');
      await take();
      await watcher.check(5 * MINUTE);
      const waiting = await gate(name);
      expect(waiting.status).toBe('blocked');
      await restartAll();
      expect(await gate(name)).toMatchObject({ status: 'clear', blocked: { [name]: [] } });
      return waiting.blocked[name];
    }

    expect((await step('trust', () => mesh.setAnchors(mesh.anchor, next))).sort()).toEqual(all);
    const issuer = await linkerdIssuer(next);
    const reissuing = await step('reissue', async () => {
      await mesh.setIssuer(issuer);
      await mesh.renew(mesh.identity.pods[0]);
    });
    expect(reissuing).toEqual(expect.arrayContaining(all));
    expect((await step('drop', () => mesh.setAnchors(next))).sort()).toEqual(all);
    expect([await watcher.check(PAST_ROLLOUT), watcher.sent]).toEqual([[], []]);
  });

  test('with one workload never restarted, the gate names it and stays shut', async () => {
    const mesh = await linkerd();
    const web = await mesh.addWorkload('shop', 'web');
    await mesh.addWorkload('bank', 'ledger', { owner: 'StatefulSet', pods: 2 });
    const next = await linkerdAnchor();
    await mesh.setAnchors(mesh.anchor, next);
    await Promise.all([mesh.identity.restart(), web.restart()]);
    const files = [
      '--old',
      scene.home.write('old.crt', mesh.anchor.cert),
      '--new',
      scene.home.write('new.crt', next.cert),
    ];
    const config = { clusters: [{ name: 'lab', kubeconfig: asRole.kubeconfig, profile: 'none', cover: 'mesh' }] };
    const args = ['ca', '--config', scene.home.write('mesh.yaml', JSON.stringify(config)), ...files, '--step', 'trust'];
    const { code, stdout } = await scene.home.run([...args, '--wait', '1s', '--interval', '1s']);
    const trustStep = stdout.slice(0, stdout.indexOf('2. reissue')).replace(/\s+/g, ' ');
    expect(code).toBe(1);
    expect(trustStep).toMatch(
      /BLOCKED at the step trust.* 1 blocker - StatefulSet bank\/ledger It holds the old CA, and not the new one/,
    );
    const restart = /^ *\$ kubectl --context \S+ -n bank rollout restart statefulset\/ledger$/gm;
    // It is not offered for the step drop, with which it would not help yet.
    expect(stdout.match(restart)).toHaveLength(1);
    const [{ steps }] = JSON.parse((await scene.home.run([...args, '--format', 'json'])).stdout).clusters;
    expect(steps[0].blockers).toMatchObject([{ reason: 'lacks-new-ca', restart: expect.stringMatching(restart) }]);
  });

  test('with more proxies than a poll asks, the wait goes round all, and finds the one old leaf', async () => {
    const next = await linkerdAnchor();
    const mesh = await linkerd({ anchors: [await linkerdAnchor(), next] });
    const web = await mesh.addWorkload('shop', 'web', { pods: 245 });
    const last = await mesh.addWorkload('store', 'db');
    await mesh.setIssuer(await linkerdIssuer(next));
    await nextSecond();
    await mesh.identity.restart();
    for (const pod of web.pods) await mesh.renew(pod);
    /** What blocks after each of two polls. */
    async function twoPolls() {
      const [over, polls] = [new AbortController(), []];
      await scene.gateOf(mesh.anchor, next)('reissue', {
        wait: { interval: 0, over: over.signal },
        onPoll({ steps }) {
          if (polls.push(steps[1].blockers.map(({ subject, reason }) => `${subject} ${reason}`)) === 2) over.abort();
        },
      });
      return polls;
    }
    const unseen = expect.arrayContaining(['Deployment shop/web not-restarted']);
    expect(await twoPolls()).toEqual([unseen, ['Deployment store/db issued-by-old-ca']]);
    await mesh.renew(last.pods[0]);
    expect(await twoPolls()).toEqual([unseen, []]);
  });

  test('what a check leaves out keeps the gate shut too, and is not dialled', async () => {
    const mesh = await linkerd();
    const web = await mesh.addWorkload('shop', 'web');
    const excluded = await mesh.addWorkload('bank', 'db');
    const ignored = await mesh.addWorkload('shop', 'toy', { annotations: { 'rotawatch.io/ignore': 'true' } });
    const next = await linkerdAnchor();
    await mesh.setAnchors(mesh.anchor, next);
    await Promise.all([mesh.identity.restart(), web.restart()]);
    const onlyShop = { namespaces: { include: ['shop'] } };
    const { blocked } = await scene.gateOf(mesh.anchor, next, onlyShop)('reissue');
    expect(blocked.trust).toEqual(['Deployment bank/db', 'Deployment shop/toy']);
    expect(blocked.reissue).toContain(ISSUER);
    expect([excluded, ignored].map(({ pods }) => pods[0].server.connections)).toEqual([0, 0]);
    expect((await watching(onlyShop)).result.notCovered).toMatchObject([
      { subject: 'the root and the signing CA of the mesh in linkerd' },
    ]);
  });

  test('with no route, reissue is never clear by itself: it needs the Secret, and restarts', async () => {
    const next = await linkerdAnchor();
    const mesh = await linkerd({ anchors: [await linkerdAnchor(), next] });
    const web = await mesh.addWorkload('shop', 'web');
    await mesh.setIssuer(await linkerdIssuer(next));
    const progress = async (access = {}) => {
      await closePorts(mesh);
      return (await scene.gateOf(mesh.anchor, next, access)('reissue')).steps[1];
    };
    expect(await progress(asRole)).toMatchObject({ status: 'unknown', unsettled: [{ reason: 'signer-unseen' }] });
    await nextSecond();
    await mesh.identity.restart();
    expect(await progress()).toMatchObject({
      status: 'blocked',
      blockers: [{ subject: 'Deployment shop/web', reason: 'not-restarted' }],
    });
    await web.restart();
    expect(await progress()).toEqual({ step: 'reissue', status: 'clear', blockers: [], unsettled: [] });
    expect((await progress(asRole)).status).toBe('unknown');
  });
});

describe('the forecast', () => {
  const risks = async () => risksIn(await (await watching(asRole)).store.load('lab'));

  test("has an anchor's end, also with no route, and names it beside an issuer that ends with it", async () => {
    const dates = endingIn(75);
    const anchor = await linkerdAnchor(dates);
    const mesh = await linkerd({ anchors: [anchor], issuer: await linkerdIssuer(anchor, dates) });
    await mesh.addWorkload('shop', 'web');
    const ofAnchor = riskAt('ca-ends-first', ISSUER, anchor.notAfter);
    expect(await risks()).toEqual(
      expect.arrayContaining([ofAnchor, riskAt('no-known-renewer', ISSUER, anchor.notAfter)]),
    );
    await closePorts(mesh);
    expect(await risks()).toContain(ofAnchor);
  });

  test('has nothing of a healthy mesh', async () => {
    await (await linkerd()).addWorkload('shop', 'web');
    expect((await risks()).filter((risk) => risk.includes('linkerd'))).toEqual([]);
  });
});
