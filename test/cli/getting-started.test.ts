import { appendFileSync, copyFileSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { PutParameterCommand, SSMClient } from '@aws-sdk/client-ssm';
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { startLab, until } from '../lab/index.ts';
import { type Moto, startMoto } from '../lab/moto.ts';
import { ensureNamespace } from '../lab/objects.ts';
import { manageCertificate, startKubelets, startService, startWebhook } from '../lab/workloads/index.ts';
import { startReceiver } from '../shared/notify/receiver.ts';
import { programsRunBy } from '../shell.ts';
import { type Home, newHome } from './run.ts';
import { commandsIn, sectionOf, type } from './typed.ts';

const EKS_CONTEXT = 'arn:aws:eks:us-east-1:111122223333:cluster/storefront';
/** test/package.test.ts installs and synthesizes, and test/infra/deploy.test.ts bootstraps and deploys. */
const NEEDS_A_STACK = /^(npm install|npx cdk (bootstrap|deploy --all)$|npx rotawatch .*--(function|table))/;

const cleanUps = [];
let lab: Awaited<ReturnType<typeof startLab>>;
let moto: Moto;
let home: Home;
let env: NodeJS.ProcessEnv;

beforeAll(async () => {
  [lab, moto] = await Promise.all([startLab({ apiservers: 1, schedulers: 0 }), startMoto()]);
  Object.assign(process.env, moto.env);
  const web = await startService(lab, { pods: 1 });
  await manageCertificate(lab, web);
  const running = [web, await startKubelets(lab, { nodes: lab.nodes }), await startWebhook(lab, { pods: 1 })];
  await ensureNamespace(lab.api, 'openshift-etcd');
  cleanUps.push(moto.stop, () => Promise.all(running.map(({ stop }) => stop())).then(lab.stop));
}, 300_000);
afterAll(() => Promise.all(cleanUps.map((cleanUp) => cleanUp())));
beforeEach(() => {
  home = newHome();
  env = { KUBECONFIG: join(home.folder, 'admin.kubeconfig') };
  copyFileSync(lab.kubeconfig, env.KUBECONFIG);
});
afterEach(async () => {
  home.remove();
  await moto.reset();
  await lab.api(
    'DELETE',
    '/apis/rbac.authorization.k8s.io/v1/clusterroles?labelSelector=app.kubernetes.io/name=rotawatch',
  );
});

function nameContext(name: string) {
  const kubeconfig = parse(readFileSync(lab.kubeconfig, 'utf8'));
  const contexts = [{ ...kubeconfig.contexts[0], name }];
  home.write('admin.kubeconfig', JSON.stringify({ ...kubeconfig, contexts, 'current-context': name }));
}

/** The lab has no AWS CLI, so the SDK makes the same call. */
async function putParameter(line: string) {
  const [words] = programsRunBy([line]);
  expect(words.slice(0, 3)).toEqual(['aws', 'ssm', 'put-parameter']);
  const flag = (name: string) => words[words.indexOf(`--${name}`) + 1];
  const Value = readFileSync(join(home.folder, flag('value').replace('file://', '')), 'utf8');
  const parameter = { Name: flag('name'), Type: flag('type'), Tier: flag('tier'), Value };
  await new SSMClient({ region: flag('region') }).send(new PutParameterCommand(parameter as never));
}

async function follow(lines: string[]) {
  for (const line of lines.filter((each) => !NEEDS_A_STACK.test(each)))
    await (line.startsWith('aws ') ? putParameter(line) : type(home, line, env));
}

const stepsOf = (printed: string) =>
  [
    ...printed
      .replaceAll('\\\n', ' ')
      .replaceAll(' &&\n  ', '\n')
      .matchAll(/^ {5}(\S.*)/gm),
  ].map(([, line]) => line);

async function expectEveryAreaSeen() {
  rmSync(env.KUBECONFIG);
  const result = await until('the cluster has the roles', async () => {
    const [cluster] = JSON.parse((await home.run(['check', '-o', 'json'], env)).stdout).clusters;
    return cluster.areasOff?.length === 0 && cluster;
  });
  expect(result).toMatchObject({ status: 'compliant', unknown: [] });
  const seen = result.certificates.filter(({ served }) => served.length > 0).map(({ area }) => area);
  expect(new Set(seen)).toEqual(new Set(['control-plane', 'nodes', 'webhooks', 'workloads']));
  const [diagnosis] = JSON.parse((await home.run(['doctor', '-o', 'json'], env)).stdout).clusters;
  expect(diagnosis).toMatchObject({ status: 'ready', missing: [], warnings: [] });
}

const [SET_UP, FIRST_ALERT] = readFileSync('docs/getting-started.md', 'utf8').split('\n## 5. Send an alert\n');
const GUIDE = commandsIn(SET_UP);

/** Follows the guide's last step, with a receiver in Slack's place, and gives what that was sent. */
async function sendFirstAlert() {
  const slack = await startReceiver();
  cleanUps.push(slack.close);
  appendFileSync(join(home.folder, 'rotawatch.yaml'), /```yaml\n(.*?)```/s.exec(FIRST_ALERT)[1]);
  const commands = commandsIn(FIRST_ALERT).join(' && ');
  await type(home, commands.replace(/https:[^']+/, slack.url), env);
  return slack.taken.map(({ body }) => JSON.parse(body).text);
}

test("after the README, the guide leaves one cluster, checked without the administrator's credential, and alerts", async () => {
  const readme = commandsIn(readFileSync('README.md', 'utf8')).filter((line) => /^(rotawatch|kubectl) /.test(line));
  await follow([...readme, ...GUIDE]);
  await expectEveryAreaSeen();
  expect(await sendFirstAlert()).toEqual([expect.stringMatching(/test/i)]);
}, 300_000);

test("the command that removes the roles also finds added ones, and leaves the chart's objects and their namespace", async () => {
  await follow([...GUIDE.slice(0, 2), 'rotawatch rbac --add --secrets-in shop | kubectl apply -f -']);
  const ofChart = 'app.kubernetes.io/name=rotawatch app.kubernetes.io/managed-by=Helm';
  await type(
    home,
    `kubectl -n rotawatch-system create sa checker && kubectl -n rotawatch-system label sa checker ${ofChart}`,
    env,
  );
  await follow(commandsIn(sectionOf('docs/security.md', 'Removing the roles')));
  const kinds = 'clusterroles,clusterrolebindings,roles,rolebindings,serviceaccounts,namespaces';
  const left = await type(home, `kubectl get ${kinds} -A -l app.kubernetes.io/name=rotawatch -o name`, env);
  expect(left).toBe('serviceaccount/checker\nnamespace/rotawatch-system\n');
}, 300_000);

test('test-alert names the topic of a stack whose only receiver is an email address', async () => {
  const accounts = [{ name: 'main', id: '111122223333', region: 'us-east-1' }];
  const clusters = [{ name: 'prod', parameter: '/rotawatch/prod' }];
  home.write('rotawatch.yaml', JSON.stringify({ accounts, clusters, notify: { email: ['oncall@example.com'] } }));
  expect(await home.run(['test-alert'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--topic arn:aws:sns:us-east-1:111122223333:rotawatch-main-alerts'),
  });
});

test('the guide also works after init and the command that init prints', async () => {
  const [, next] = /^Next: (.*)/m.exec(await type(home, 'rotawatch init', env));
  await follow([next, ...GUIDE]);
  await expectEveryAreaSeen();
  expect(JSON.parse((await home.run(['report', '-o', 'json'])).stdout).clusters).toHaveLength(1);
}, 300_000);

test('the steps that init --aws prints store a credential that sees every area', async () => {
  await follow(stepsOf(await type(home, 'rotawatch init --aws', env)));
  await expectEveryAreaSeen();
}, 300_000);

test("so do the deploy guide's", async () => {
  nameContext('prod');
  const [steps] = sectionOf('docs/deploying.md', 'From an empty folder to the first email').split(/^### /m);
  await follow(commandsIn(steps).filter((line) => !line.includes('--group')));
  await expectEveryAreaSeen();
}, 300_000);

test.each([
  ['init --aws prints', stepsOf],
  ['the deploy guide has', () => commandsIn(sectionOf('docs/deploying.md', 'EKS'))],
])(
  'the steps that %s for EKS let the group rotawatch see every area',
  async (_, steps) => {
    nameContext(EKS_CONTEXT);
    await follow(steps(await type(home, 'rotawatch init --aws', env)));
    const member = lab.writeKubeconfig({ credential: await lab.user('function', { organizations: ['rotawatch'] }) });
    home.write('rotawatch.yaml', JSON.stringify({ clusters: [{ name: 'eks', kubeconfig: member, profile: 'eks' }] }));
    await expectEveryAreaSeen();
  },
  300_000,
);
