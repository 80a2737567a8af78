import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { PutParameterCommand, SSMClient } from '@aws-sdk/client-ssm';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { bodyText } from '../../shared/store/dynamodb/item.ts';
import { newHome } from '../cli/run.ts';
import { propertiesOf } from '../infra/synth.ts';
import { startLab } from '../lab/index.ts';
import { DAY, fromNow, MINUTE } from '../lab/pki.ts';
import { LOOPBACK } from '../lab/ports.ts';
import { scratchFolder } from '../lab/process.ts';
import { until } from '../lab/wait.ts';
import { startService } from '../lab/workloads/index.ts';
import { jsonReply, useMoto } from '../shared/aws/moto.ts';
import { itemsOf } from '../shared/store/table.ts';
import { deploy, synthesize, TEST_ACCOUNT } from './deployment.ts';
import { scheduledEvent, sqsEvent } from './events.ts';
import { allows } from './iam.ts';

/** One apiserver stands for three clusters, each of which sees only the namespace of its name. */
const NAMES = ['alpha', 'beta', 'gamma'];
const clusterOf = (name, more) => ({ name, labels: { team: name }, namespaces: { include: [name] }, ...more });
const CONFIG = {
  profile: 'none',
  cover: ['workloads'],
  accounts: [{ ...TEST_ACCOUNT, securityHub: true }],
  notify: { email: ['everyone@example.com', { address: 'alpha@example.com', labels: { team: 'alpha' } }] },
  maintenance: [
    { name: 'weekly', days: ['sun'], start: '03:00', duration: '1h', rules: ['csr-pending'], clusters: NAMES },
  ],
  clusters: [
    clusterOf('alpha', { inCluster: true, eks: 'first' }),
    clusterOf('beta', { inCluster: { oidcIssuer: 'https://oidc.example.test/second' } }),
    clusterOf('gamma', { parameter: '/gamma' }),
  ],
};

const moto = useMoto({ reset: false });
const home = newHome();
const scratch = scratchFolder();
const clockFile = join(scratch.path, 'clock');
const CLOCK = { CLOCK_FILE: clockFile, NODE_OPTIONS: `--require ${resolve('bench/simulated-clock.cjs')}` };
const services = {};
let minutesAhead = 0;
let lab: Awaited<ReturnType<typeof startLab>>;
let stack: Awaited<ReturnType<typeof deploy>>;

beforeAll(async () => {
  writeFileSync(clockFile, '0');
  const [out, started] = await Promise.all([
    synthesize(scratch.path, CONFIG),
    startLab({ apiservers: 1, schedulers: 0 }),
  ]);
  lab = started;
  stack = await deploy(out, moto, { env: CLOCK });
  // moto lacks this call, which is made because the lab's kubeconfig has two CAs.
  const certificateAuthorities = [{ id: 'only', signingStatus: 'IN_USE' }];
  moto.intercept(({ service }) => (service === 'eks' ? jsonReply({ certificateAuthorities }) : undefined));
  for (const namespace of NAMES) {
    services[namespace] = await startService(lab, { namespace, pods: 2, certificate: { notBefore: fromNow(-DAY) } });
  }
  const Value = readFileSync(lab.kubeconfig, 'utf8');
  await new SSMClient().send(new PutParameterCommand({ Name: '/gamma', Value, Type: 'String', Tier: 'Advanced' }));
}, 300_000);
afterAll(async () => {
  home.remove();
  await Promise.all([stack?.stop(), ...Object.values(services).map(({ stop }) => stop())]);
  await Promise.all([lab?.stop(), scratch.remove()]);
});

const asPod = (name) => ({ ...CLOCK, AWS_ACCESS_KEY_ID: `pod-${name}` });
const reportTo = (name) => ['--report-to', stack.table, '--cluster', name, '--kubeconfig', lab.kubeconfig];
const podChecks = (name) => home.run(['check', ...reportTo(name)], asPod(name));
const onCall = (...args) => home.run([...args, '--table', stack.table], { ...CLOCK, AWS_ACCESS_KEY_ID: 'on-call' });
const jsonOf = async (command) => JSON.parse((await onCall(command, '--format', 'json')).stdout);
const status = async () => Object.fromEntries((await jsonOf('status')).clusters.map((one) => [one.name, one]));
const toldTo = async (name) =>
  (await stack.mail(name))
    .map(({ MessageAttributes: { cluster, kind, rule } }) => `${cluster.Value} ${kind.Value} ${rule.Value}`)
    .sort();

/** Each time has instances of its own, which read the clock when they start. */
async function invoke(name, event = scheduledEvent()) {
  const outcome = await stack.invoke(name, event, { instance: minutesAhead });
  expect(outcome.error).toBeUndefined();
  return outcome;
}

/** After so many minutes, these pods check, and the stack runs once. Gives what `dispatch` logged. */
async function round(minutes, pods) {
  minutesAhead += minutes;
  writeFileSync(clockFile, String(minutesAhead * MINUTE));
  for (const { stderr } of await Promise.all(pods.map(podChecks))) expect(stderr).toBe('');
  const { logs } = await invoke('dispatch');
  await invoke('check', sqsEvent(await stack.queued()));
  await invoke('notify');
  return logs;
}

test('before the stack has run, a pod says what it waits for and writes nothing', async () => {
  expect(await podChecks('alpha')).toMatchObject({ code: 3, stderr: expect.stringContaining('no settings for alpha') });
  expect(await itemsOf(moto, stack.table)).toEqual([]);
});

test('the stack queues only the cluster of its functions, and lists the others as unknown', async () => {
  await invoke('dispatch');
  expect((await stack.queued()).flatMap((body) => JSON.parse(body))).toMatchObject([{ name: 'gamma' }]);
  const { alpha, beta } = await status();
  for (const one of [alpha, beta]) {
    expect(one).toMatchObject({ status: 'unknown', unknown: [{ code: 'checker-never-reported' }] });
  }
});

test('two pods and the functions give one status and the metrics of all, and nobody is told anything', async () => {
  const logs = await round(0, ['alpha', 'beta']);
  expect(Object.values(await status())).toMatchObject(
    NAMES.map((name) => ({
      name,
      status: 'compliant',
      labels: { team: name },
      account: TEST_ACCOUNT.id,
      certificates: expect.arrayContaining([expect.objectContaining({ namespace: name, proof: 'proven' })]),
    })),
  );
  expect(logs.find(({ _aws }) => _aws)).toMatchObject({
    ClustersChecked: 2,
    ClustersUnknown: 0,
    CertificatesProven: 2,
  });
  expect(await toldTo('everyone')).toEqual([]);
});

test('a stale pod in each is one stream of notices, which a silence holds back at once', async () => {
  for (const web of Object.values(services)) {
    web.hold(web.pod(1));
    await web.rotate();
  }
  await round(0, ['alpha', 'beta']);
  const flags = ['--cluster', 'beta', '--rule', 'rotation-not-reflected', '--for', '1d', '--reason', 'only for beta'];
  expect(await onCall('silence', 'add', ...flags)).toMatchObject({ code: 0 });
  await round(11, ['alpha', 'beta']);

  expect(await toldTo('everyone')).toEqual([
    'alpha firing rotation-not-reflected',
    'gamma firing rotation-not-reflected',
  ]);
  const [mail, ...others] = await stack.mail('alpha');
  expect(others).toEqual([]);
  expect(mail.Message).toContain(services.alpha.pod(1).name);
  expect(mail.Message).toContain(`--table ${stack.table}`);
  expect((await status()).beta.findings).toMatchObject([{ state: 'firing', silencedBy: expect.any(String) }]);
  const imported = moto.requests.filter(({ service }) => service === 'securityhub').map(({ body }) => body);
  expect(imported.join()).toContain(services.alpha.pod(1).name);
});

test('when one pod stops, the stack says so, and keeps its finding open', async () => {
  await round(11, ['beta']);
  expect((await status()).alpha.unknown).toEqual([]);
  await round(4, ['beta']);
  expect((await status()).alpha.unknown).toMatchObject([{ code: 'checker-silent' }]);
  await round(5, ['beta']);
  expect(await toldTo('everyone')).toEqual([]);
  await round(5, ['beta']);

  expect(await toldTo('everyone')).toEqual(['alpha firing not-observable']);
  const [{ Subject, Message }] = await stack.mail('alpha');
  expect(Subject).toMatch(/critical/i);
  expect(Message).toMatch(/no result has come from its pod since/);
  const { alpha, beta } = await status();
  expect(alpha.findings.map(({ rule, state }) => `${state} ${rule}`).sort()).toEqual([
    'firing not-observable',
    'firing rotation-not-reflected',
  ]);
  expect(beta.unknown).toEqual([]);
});

test('it comes back as a service, and the one report has every rotation and the gap', async () => {
  await services.alpha.release();
  const args = ['check', ...reportTo('alpha'), '--every', '5m', '--listen', `${LOOPBACK}:0`];
  const pod = await home.start(args, asPod('alpha'));
  await until('a round has ended', () => pod.soFar.stderr.includes('Round took'));
  const [url] = /http:\S+/.exec(pod.soFar.stderr);
  expect((await fetch(`${url}healthz`)).status).toBe(200);
  const page = await (await fetch(url)).text();
  expect(page).toContain('alpha');
  expect(page).not.toMatch(/beta|gamma/);
  pod.child.kill('SIGTERM');
  expect((await pod.done).code).toBe(0);

  await invoke('notify');
  expect(await toldTo('everyone')).toEqual(['alpha resolved ["not-observable","rotation-not-reflected"]']);
  const { clusters } = await jsonOf('report');
  const wasSilent = ({ gaps }) =>
    gaps.some(({ kind }) => kind === 'unseen') && gaps.some(({ kind }) => kind === 'no-check');
  expect(clusters.map((one) => [one.name, one.rotations.length, wasSilent(one)]).sort()).toEqual([
    ['alpha', 1, true],
    ['beta', 1, false],
    ['gamma', 1, false],
  ]);
});

test("doctor in a pod has the stack's settings", async () => {
  const { stdout } = await home.run(['doctor', ...reportTo('beta'), '--format', 'json'], asPod('beta'));
  expect(JSON.parse(stdout).clusters).toMatchObject([{ name: 'beta', status: 'ready', areasOn: ['workloads'] }]);
});

test("each role allows all that was asked with it, and a pod's nothing of another cluster", async () => {
  for (const name of ['pod-alpha', 'pod-beta']) {
    expect(stack.needsOf(name)).not.toEqual([]);
    expect(stack.deniedTo(name)).toEqual([]);
  }
  const [onCallPolicy] = propertiesOf(stack.template, 'AWS::IAM::ManagedPolicy');
  const ofOnCall = stack.resolve(onCallPolicy.PolicyDocument.Statement);
  expect(stack.needsOf('on-call').filter((need) => !allows(ofOnCall, need))).toEqual([]);

  const [{ resource }] = stack.needsOf('pod-alpha');
  const items = await itemsOf(moto, stack.table);
  const partitions = [...new Set(items.map(({ pk }) => pk.S))];
  expect(partitions).toEqual(
    expect.arrayContaining(['cluster#gamma', 'settings#beta', 'silences#beta', 'silences', 'delivery']),
  );
  const may = (action, leadingKey, on = resource) =>
    allows(stack.policyOf('pod-alpha'), { action: `dynamodb:${action}`, resource: on, leadingKey });
  const allowed = (action) => [...partitions, 'cluster#alpha2', undefined].filter((key) => may(action, key)).sort();
  expect(allowed('Query')).toEqual(['cluster#alpha', 'format', 'settings#alpha']);
  for (const action of ['PutItem', 'UpdateItem', 'DeleteItem']) expect(allowed(action)).toEqual(['cluster#alpha']);
  for (const action of ['Scan', 'GetItem', 'BatchWriteItem']) expect(allowed(action)).toEqual([]);
  expect(['fleet', 'outbox', 'cluster#alpha'].filter((key) => may('Query', key, `${resource}/index/lists`))).toEqual(
    [],
  );

  const readable = items.filter(({ pk, body }) => body && may('Query', pk.S)).map(bodyText);
  expect(readable.join()).toContain('weekly');
  expect(readable.join()).not.toMatch(/beta|gamma/);
});
