import { appendFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { parseAllDocuments } from 'yaml';
import { startLab, until } from '../lab/index.ts';
import { type Service, startKubelets, startWebhook } from '../lab/workloads/index.ts';
import { administrator } from '../shared/commands/rbac/administrator.ts';
import { promptedLines } from '../shell.ts';
import { newHome } from './run.ts';
import { type } from './typed.ts';

const RBAC = '/apis/rbac.authorization.k8s.io/v1';

const home = newHome();
const cleanUps: (() => unknown)[] = [];
let lab: Awaited<ReturnType<typeof startLab>>;
let admin: ReturnType<typeof administrator>;
let web: Service;

beforeAll(async () => {
  lab = await startLab({ layout: 'kubeadm', apiservers: 1, schedulers: 1 });
  admin = administrator(lab, home);
  const kubelets = await startKubelets(lab, { nodes: lab.nodes });
  web = await startWebhook(lab, { namespace: 'shop', pods: 1 });
  cleanUps.push(kubelets.stop, web.stop, lab.stop);
  await admin.grant();
  await admin.rotawatch('credential', '-o', admin.kubeconfig);
}, 300_000);
afterAll(async () => {
  for (const cleanUp of [...cleanUps, home.remove]) await cleanUp();
});
beforeEach(() => {
  rmSync(join(home.folder, 'state'), { recursive: true, force: true });
  configure();
});

const configure = (settings = '') =>
  home.write('rotawatch.yaml', `${settings}\nclusters:\n  - name: prod\n    kubeconfig: rotawatch.kubeconfig\n`);
const paste = (printed: string) =>
  appendFileSync(
    join(home.folder, 'rotawatch.yaml'),
    /^ *accept:\n(?: +(?:- area|component|reason): .*\n)+/m.exec(printed)[0],
  );
const asAdministrator = (line: string) => type(home, line, { KUBECONFIG: lab.kubeconfig });
const check = async () => JSON.parse((await home.run(['check', '-o', 'json'])).stdout).clusters[0];
const doctorWhen = (pattern: RegExp) =>
  until(`doctor says ${pattern}`, async () => {
    const ran = await home.run(['doctor']);
    return pattern.test(ran.stdout) && ran;
  });
const rulesIn = async (namespace: string) =>
  (await lab.api('GET', `${RBAC}/namespaces/${namespace}/roles/rotawatch`)).rules;

test('a role for the control plane is ready, and the command that doctor prints turns the areas on', async () => {
  const { code, stdout } = await doctorWhen(/READY/);
  expect([code, stdout]).toEqual([0, expect.stringMatching(/Areas that are off\n +- nodes, etcd, webhooks, ingress/)]);
  await asAdministrator(promptedLines(stdout).at(-1));
  expect((await doctorWhen(/^(?!.*Areas that are off)/s)).code).toBe(0);
  expect(await check()).toMatchObject({ status: 'compliant', areasOff: [] });
});

test('an area that an earlier check saw is missing once it is taken away, as it is unknown to check', async () => {
  expect((await check()).status).toBe('compliant');
  await admin.grant('--cover', 'none');
  const { code, stdout } = await doctorWhen(/INCOMPLETE/);
  expect([code, (await check()).status]).toEqual([1, 'unknown']);
  await asAdministrator(promptedLines(stdout)[0]);
  await doctorWhen(/READY/);
  expect((await check()).status).toBe('compliant');
});

test('an area that may not be listed can be accepted too', async () => {
  await admin.grant('--cover', 'none');
  configure('cover: [nodes]');
  paste((await doctorWhen(/the area nodes: its objects cannot be listed/)).stdout);
  expect([(await home.run(['doctor'])).code, (await check()).status]).toEqual([0, 'compliant']);
});

test('the fix for one area keeps the other areas, and opt-ins that no check has used', async () => {
  await admin.grant('--cover', 'workloads', '--port-forward-in', 'shop', '--secrets-in', 'default');
  const before = await Promise.all(['shop', 'default'].map(rulesIn));
  configure('cover: [nodes]');
  const [fix] = promptedLines((await doctorWhen(/Missing permissions/)).stdout);
  await asAdministrator(fix);
  await doctorWhen(/READY/);
  expect(await Promise.all(['shop', 'default'].map(rulesIn))).toEqual(before);
  configure('cover: [nodes, workloads]');
  expect((await home.run(['doctor'])).code).toBe(0);

  const rules = async () => (await lab.api('GET', `${RBAC}/clusterroles/rotawatch`)).rules;
  await asAdministrator(fix);
  const once = await rules();
  await asAdministrator(fix);
  expect(await rules()).toEqual(once);
});

test('with no configuration, rbac --add grants an opt-in for the areas that the roles have', async () => {
  rmSync(join(home.folder, 'rotawatch.yaml'));
  await admin.grant('--cover', 'webhooks');
  const { stderr } = await admin.grant('--add', '--port-forward-in', 'shop');
  expect(stderr).not.toContain('grants nothing');
  expect((await rulesIn('shop')).flatMap(({ resources }) => resources)).toEqual(['pods/portforward']);
  // That reaches no scheduler.
  expect((await admin.rotawatch('rbac', '--add')).stderr).toContain('Only port-forward reaches kube-scheduler');
});

test.each([
  [
    'a cluster that is named after the context',
    'clusters: [{ name: lab, parameter: a, cover: nodes }, { name: b, parameter: b }]',
  ],
  ['a renamed cluster', 'clusters: [{ name: a, parameter: /rotawatch/lab, cover: nodes }, { name: b, parameter: b }]'],
  ['a cluster that a discovery will find', 'discover: [{ secretsManager: fleet/, cover: nodes }]'],
  [
    'any cluster that it may be',
    'cover: none\nclusters: [{ name: a, parameter: a }, { name: b, parameter: b, cover: nodes }]',
  ],
])('rbac grants the areas of %s, whichever flag names the way in', async (name, config) => {
  home.write('rotawatch.yaml', config);
  const ways = [
    ['--context', 'lab'],
    ...(name.includes('discovery')
      ? [
          ['--kubeconfig', lab.kubeconfig],
          ['--profile', 'kubeadm'],
        ]
      : []),
  ];
  for (const way of ways) {
    const documents = parseAllDocuments((await admin.rotawatch('rbac', ...way)).stdout).map((each) => each.toJS());
    const { rules } = documents.find((each) => each?.kind === 'ClusterRole');
    const listed = rules.filter(({ verbs }) => verbs.includes('list')).flatMap(({ resources }) => resources);
    expect([listed.includes('nodes'), listed.includes('services')]).toEqual([true, false]);
  }
});

test('rbac offers accept beside port-forward for a scheduler on loopback, until one of them is chosen', async () => {
  const { stderr } = await admin.rotawatch('rbac');
  expect(stderr).toMatch(/Only port-forward reaches kube-scheduler.*--port-forward/s);
  expect((await admin.rotawatch('rbac', '--port-forward')).stderr).not.toContain('accept:');
  paste(stderr);
  expect(await admin.rotawatch('rbac')).toMatchObject({ code: 0, stderr: expect.not.stringContaining('accept:') });
});

test('what never answers keeps doctor from READY, until its accept is pasted or port-forward is allowed', async () => {
  await admin.grant();
  await Promise.all([lab.hide('closed', [lab.scheduler(0)]), web.pod(0).server.stop()]);
  const { code, stdout } = await doctorWhen(/Cannot be seen.*the area webhooks/s);
  expect([code, (await check()).status]).toEqual([1, 'unknown']);

  paste(stdout);
  expect((await check()).status).toBe('compliant');
  const accepted = await home.run(['doctor']);
  expect(accepted).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/READY.*Not seen, and accepted.*kube-scheduler.*rotawatch\s+cannot\s+see\s+it/s),
  });

  configure();
  await asAdministrator(promptedLines(stdout).at(-1));
  expect((await rulesIn('shop')).flatMap(({ resources }) => resources)).toEqual(['pods/portforward']);
  await doctorWhen(/none missing; with port-forward/);
});
