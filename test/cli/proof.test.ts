/** What a cluster's status rests on, under the default settings, on a real control plane. */
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { sceneIn } from '../areas/by-command.ts';
import { type Lab, startLab, until } from '../lab/index.ts';
import { pathOf } from '../lab/objects.ts';
import { DAY, fromNow, MINUTE } from '../lab/pki.ts';
import { startKubelets, startService, startWebhook } from '../lab/workloads/index.ts';
import { watch } from '../scenarios/watch.ts';
import { administrator } from '../shared/commands/rbac/administrator.ts';
import { newHome } from './run.ts';

const AREAS = ['nodes', 'etcd', 'webhooks', 'ingress', 'workloads', 'mesh', 'balancers'];
const FORMATS = ['table', 'json', 'junit'];

const home = newHome();
let lab: Lab;
const scene = sceneIn(() => lab);

beforeAll(async () => {
  lab = await startLab({ apiservers: 1, schedulers: 1 });
}, 300_000);
afterEach(scene.clear);
afterAll(() => Promise.all([lab?.stop(), home.remove()]));

let made = 0;

/** A configuration with a state of its own. */
function configured(settings = {}, kubeconfig = lab.kubeconfig) {
  const name = `config-${made++}`;
  const run = (args: string[], more = {}) => {
    const clusters = [{ name: 'lab', kubeconfig, skip: ['port-forward'], ...settings, ...more }];
    const config = home.write(`${name}.yaml`, JSON.stringify({ state: `${name}.db`, clusters }));
    return home.run([...args, '--config', config]);
  };
  async function check(more = {}, ...flags: string[]) {
    const { code, stdout, stderr } = await run(['check', '--format', 'json', ...flags], more);
    if (!stdout) throw new Error(stderr);
    return { code, ...JSON.parse(stdout).clusters[0] };
  }
  return { run, check };
}

const proofOf = ({ certificates }, name: string) => certificates.find((each) => each.name === name)?.proof;
const nameOf = ({ serverName, port }) => `${serverName}:${port}`;
const neverSeen = ({ unknown }) => unknown.map(({ code, area, component }) => `${code} ${component ?? area}`);

async function expectNoFormatCompliant({ run }) {
  const runs = [...FORMATS.map((format) => ['check', '--format', format]), ['status'], ['report']];
  for (const args of runs) {
    const { code, stdout } = await run(args);
    // A report exits 0 whatever it finds.
    expect([args, code]).toEqual([args, args[0] === 'report' ? 0 : 3]);
    expect(stdout.replaceAll(/"compliant": 0|\b0 compliant/g, '')).not.toMatch(/\bcompliant/i);
  }
}

describe('a cluster that is not seen is not compliant', () => {
  test('where the pods of its webhooks drop packets', async () => {
    const webhook = await scene.started(startWebhook(lab, { pods: 2 }));
    for (const { server } of webhook.pods) server.serving.silent = true;
    const rotawatch = configured({ timeout: '8s' });
    const blind = await rotawatch.check();
    expect([blind.code, neverSeen(blind)]).toEqual([3, ['never-seen webhooks']]);
    expect(proofOf(blind, nameOf(webhook))).toBe('unseen');
    await expectNoFormatCompliant(rotawatch);

    const accepted = await rotawatch.check({ accept: { area: 'webhooks', reason: 'the VPC is not peered' } });
    expect(accepted).toMatchObject({ code: 0, status: 'compliant' });
    expect(accepted.notCovered).toContainEqual(
      expect.objectContaining({ certificate: nameOf(webhook), accepted: 'the VPC is not peered' }),
    );

    for (const { server } of webhook.pods) server.serving.silent = false;
    const reached = await configured().check();
    expect([reached.code, reached.status, proofOf(reached, nameOf(webhook))]).toEqual([0, 'compliant', 'proven']);
  }, 120_000);

  test('where no route leads to the scheduler, although the balancer shows the apiservers', async () => {
    await lab.hide('closed');
    scene.atEnd(lab.reveal);
    const rotawatch = configured();
    const blind = await rotawatch.check();
    expect([blind.code, neverSeen(blind)]).toEqual([3, ['never-seen kube-scheduler']]);
    const proofsOf = (component: string) =>
      new Set(blind.certificates.filter((each) => each.component === component).map(({ proof }) => proof));
    expect(proofsOf('kube-scheduler')).toEqual(new Set(['unseen', 'stored']));
    expect(proofsOf('kube-apiserver')).toContain('sampled');
    expect(proofsOf('kube-apiserver')).not.toContain('proven');

    const accept = [{ component: 'kube-scheduler', reason: 'firewalled', until: '2999-01-01' }];
    expect(await rotawatch.check({ accept })).toMatchObject({ code: 0, status: 'compliant' });
    await lab.reveal();
    const reached = await rotawatch.check();
    expect(reached).toMatchObject({ code: 0, status: 'compliant' });
    expect(reached.certificates.filter(({ proof }) => proof === 'sampled')).toEqual([]);
  }, 120_000);

  test('where the credential may read nothing', async () => {
    const blind = await configured({}, lab.kubeconfigs.forbidden).check();
    expect([blind.code, blind.areasOff]).toEqual([3, AREAS]);
    expect(neverSeen(blind)).toContain('never-seen kube-scheduler');
  }, 60_000);
});

describe('cover', () => {
  test('is everything for an administrator, the control plane for its role, and keeps an area once seen', async () => {
    const admin = administrator(lab, home);
    expect(await configured().check()).toMatchObject({ code: 0, areasOff: [] });
    expect((await configured().check({}, '--cover', 'none')).areasOff).toEqual(AREAS);
    expect((await configured().check({ profile: 'none' })).areasOff).toEqual(AREAS);

    await admin.grant();
    await admin.rotawatch('credential', '-o', admin.kubeconfig);
    const rotawatch = configured({}, admin.kubeconfig);
    const checkWhen = (what: string, holds, checker = () => rotawatch) =>
      until(what, async () => {
        const result = await checker().check();
        return holds(result) && result;
      });
    const fresh = () => configured({}, admin.kubeconfig);
    const controlPlane = await checkWhen('the role applies', ({ code }) => code === 0, fresh);
    expect(controlPlane).toMatchObject({ status: 'compliant', areasOff: AREAS });

    const asked = configured({ cover: 'webhooks' }, admin.kubeconfig);
    expect(neverSeen(await asked.check())).toEqual(['never-seen webhooks']);
    await expectNoFormatCompliant(asked);

    await admin.grant('--cover', 'webhooks');
    const withWebhooks = await checkWhen('webhooks are granted', ({ areasOff }) => !areasOff.includes('webhooks'));
    expect(withWebhooks).toMatchObject({ code: 0, areasOff: expect.arrayContaining(['nodes', 'ingress']) });

    await admin.grant();
    const lost = await checkWhen('the permission has gone', ({ code }) => code === 3);
    expect(lost.areasOff).not.toContain('webhooks');
  }, 180_000);
});

test('an expired webhook that fails access reviews does not keep its area off', async () => {
  const webhook = await scene.started(startWebhook(lab, { pods: 1 }));
  const path = `/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/${webhook.name}`;
  const configuration = await lab.api('GET', path);
  const rules = [{ apiGroups: ['authorization.k8s.io'], apiVersions: ['*'], operations: ['*'], resources: ['*'] }];
  Object.assign(configuration.webhooks[0], { rules, objectSelector: {} });
  await lab.api('PUT', path, configuration);
  await webhook.rotate({ notBefore: fromNow(-90 * DAY), notAfter: fromNow(-DAY) });
  const review = { spec: { nonResourceAttributes: { verb: 'get', path: '/' } } };
  await until('access reviews fail', () => {
    webhook.dropConnections();
    const reviewing = lab.api('POST', '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews', review);
    return reviewing.then(
      () => false,
      ({ message }) => message.includes('certificate has expired'),
    );
  });

  const { code, areasOff, findings } = await configured().check();
  expect([code, areasOff]).toEqual([1, []]);
  expect(findings[0]).toMatchObject({ rule: 'certificate-expired', certificate: nameOf(webhook) });
  expect((await configured({}, lab.kubeconfigs.forbidden).check()).areasOff).toEqual(AREAS);
}, 120_000);

test('the result names all that narrows it', async () => {
  const webhook = await scene.started(startWebhook(lab, { pods: 2 }));
  const annotate = (path: string) =>
    lab.api('PATCH', path, { metadata: { annotations: { 'rotawatch.io/ignore': 'true' } } });
  const { namespace, pods } = webhook;
  await annotate(pathOf({ apiVersion: 'v1', kind: 'Pod', metadata: { namespace, name: pods[0].name } }));
  const settings = {
    namespaces: { exclude: 'preview-*' },
    rules: { 'csr-pending': 'off' },
    overrides: { namespace: 'lab', rules: { 'renewal-overdue': 'off' } },
    accept: { area: 'nodes', reason: 'no route', until: '2999-01-01' },
  };
  expect((await configured(settings).check()).narrowedBy).toEqual({
    namespaces: { exclude: ['preview-*'] },
    rulesOff: ['csr-pending'],
    rulesOffFor: [{ namespace: ['lab'], rules: ['renewal-overdue'] }],
    accept: [{ area: ['nodes'], reason: 'no route', until: '2999-01-01T00:00:00Z' }],
    skip: ['port-forward'],
    ignored: [{ kind: 'Pod', namespace, name: pods[0].name }],
  });
  expect((await configured({ skip: [] }).check({ cover: 'none' })).narrowedBy).toBeUndefined();
}, 60_000);

test('a healthy cluster with churn stays silent and compliant, and each certificate has its proof', async () => {
  const web = await scene.started(startService(lab, { pods: 2 }));
  const certificate = await scene.managed(web);
  const webhook = await scene.started(startWebhook(lab, { pods: 2 }));
  const proxy = await scene.controller('edge', 'shop.example.test');
  await proxy.ingress();
  const nodes = await scene.started(startKubelets(lab, { nodes: [...lab.nodes, 'worker-0'] }));
  const rotawatch = await watch(lab, { cover: 'auto' });
  const proofs = (result = rotawatch.result) =>
    ['shop/web-tls', nameOf(webhook), 'edge/tls', 'kubelet-serving'].map((name) => proofOf(result, name));
  expect(proofs()).toEqual(['proven', 'proven', 'proven', 'seen']);
  expect(proofs((await watch(lab, { cover: 'auto', skip: ['secrets'] })).result)).toEqual([
    'proven',
    'seen',
    'seen',
    'seen',
  ]);

  const churn = [
    () => Promise.all([web, webhook, proxy].map((each) => each.replace(each.pod(0)))),
    () => Promise.all([certificate.issue(), webhook.rotate(), proxy.rotate(), lab.rotate('named')]),
    () => Promise.all([web.scale(0), webhook.setReady(webhook.pod(0), false)]),
    () => Promise.all([web.scale(3), webhook.setReady(webhook.pod(0), true), proxy.scale(1)]),
    () => Promise.all(nodes.kubelets.map((kubelet) => kubelet.issue({ serve: true }))),
  ];
  for (const change of churn) {
    await change();
    expect(await rotawatch.check(6 * MINUTE)).toEqual([]);
    expect(rotawatch.result.status).toBe('compliant');
  }
  expect(rotawatch.sent).toEqual([]);
  expect(proofs()).toEqual(['proven', 'proven', 'proven', 'proven']);
}, 180_000);
