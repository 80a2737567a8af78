import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from '@jest/globals';
import { buildReleased } from '../../bench/released.ts';
import { ingressOf, LAYOUTS } from '../areas/ingress-layouts.ts';
import { type Lab, startLab } from '../lab/index.ts';
import { ensureNamespace, writeTlsSecret } from '../lab/objects.ts';
import { createCa, DAY, fromNow, issue, MINUTE, mint, withChain } from '../lab/pki.ts';
import { reservePort } from '../lab/ports.ts';
import { apply, type Service, startKubelets, startService } from '../lab/workloads/index.ts';
import { startReceiver } from '../shared/notify/receiver.ts';
import { newHome } from './run.ts';

const TEAMS = ['a', 'b'];
const hostOf = (team) => `${team}.example.test`;
/** Replicas of an area are asked in turn, each at least once an hour. */
const UNTIL_ASKED = 61 * MINUTE;
const EXPIRED = { notBefore: fromNow(-90 * DAY), notAfter: fromNow(-DAY) };

let lab: Lab;
let controller: Service;
let released: string;
let ending = [];

beforeAll(async () => {
  lab = await startLab({ layout: 'plain', apiservers: 1, schedulers: 0 });
  const layout = LAYOUTS['ingress-nginx'];
  const [tls, plain] = [await reservePort(), await reservePort()];
  const service = await startService(lab, {
    name: layout.service,
    namespace: 'edge',
    secret: false,
    pods: 2,
    containerPort: tls.port,
    template: { metadata: { labels: { app: layout.service } }, spec: layout.pod(tls.port, plain.port, 'edge') },
    service: { spec: { ports: layout.servicePorts(tls.port, plain.port) } },
  });
  controller = { ...service, stop: () => Promise.all([service.stop(), tls.close(), plain.close()]) };
  const spec = { controller: 'k8s.io/edge' };
  await apply(lab, { apiVersion: 'networking.k8s.io/v1', kind: 'IngressClass', metadata: { name: 'edge' }, spec });
  for (const team of TEAMS) {
    await ensureNamespace(lab.api, team);
    await apply(lab, ingressOf(team, 'site', 'edge', [{ hosts: [hostOf(team)], secretName: 'tls' }]));
  }
  await lab.api('PATCH', '/api/v1/nodes/master-0', { metadata: { annotations: { 'rotawatch.io/ignore': 'true' } } });
}, 300_000);
afterEach(async () => {
  for (const end of ending.toReversed()) await end();
  ending = [];
});
afterAll(async () => {
  await controller?.stop();
  await lab?.stop();
});

function serve(team, certificate, pods = controller.pods) {
  for (const { server } of pods) server.serving.byName = { ...server.serving.byName, [hostOf(team)]: certificate };
}

/** Gives a team a new certificate, which these pods take up. */
async function rotate(team, pods = controller.pods, given = undefined) {
  const certificate = given ?? (await mint({ issuer: controller.ca, names: [hostOf(team)], notBefore: fromNow(-DAY) }));
  await writeTlsSecret(lab.api, { namespace: team, name: 'tls' }, certificate);
  serve(team, certificate, pods);
  return certificate;
}

/** The command line on a clock that the test moves, with a receiver for each team, one for all, and PagerDuty. */
async function rotawatch(cover) {
  const [home, receiver] = [newHome(), await startReceiver()];
  ending.push(home.remove, receiver.close);
  const webhooks = [
    ...TEAMS.map((team) => ({ format: 'json', url: `${receiver.url}/${team}`, namespace: [team] })),
    { format: 'json', url: `${receiver.url}/edge`, namespace: ['edge'] },
    { format: 'json', url: `${receiver.url}/all` },
    { format: 'pagerduty', url: `${receiver.url}/pager`, routingKey: 'k'.repeat(32) },
  ];
  const clusters = [{ name: 'lab', kubeconfig: lab.kubeconfig, profile: 'none', cover }];
  home.write('rotawatch.yaml', JSON.stringify({ state: 'state.db', notify: { webhooks }, clusters }));
  let ahead = 0;
  const env = () => ({
    NODE_OPTIONS: `--require ${join(process.cwd(), 'bench/simulated-clock.cjs')}`,
    CLOCK_FILE: home.write('clock', String(ahead)),
  });
  const run = (...args) => home.run(args, env());
  /** The release that stored format 2, and made one finding of all that a component was stuck on. */
  function runReleased(...args) {
    released ??= buildReleased(2).cli;
    const options = { cwd: home.folder, env: { ...process.env, ...env() } };
    return new Promise((done) =>
      execFile(process.execPath, [released, ...args], options, (_, stdout, stderr) => done({ stdout, stderr })),
    );
  }

  /** Gives the findings, and what each receiver was sent by this check. */
  async function check(after = 0, program = run) {
    ahead += after;
    const { stdout, stderr } = await program('check', '--format', 'json');
    if (!stdout) throw new Error(stderr);
    const [{ findings }] = JSON.parse(stdout).clusters;
    const requests = receiver.taken.splice(0);
    const sentTo = (name) => requests.filter(({ path }) => path === `/${name}`).map(({ body }) => JSON.parse(body));
    const label = ({ namespace, replicas }) => namespace ?? replicas.join();
    const told = (name) =>
      sentTo(name).flatMap(({ notices }) => notices.map(({ kind, finding }) => `${kind} ${label(finding)}`));
    return {
      findings: findings.map((finding) => `${finding.state} ${label(finding)}`).sort(),
      groups: new Set(findings.map(({ group }) => group)).size,
      a: told('a'),
      b: told('b'),
      edge: told('edge'),
      all: told('all').sort(),
      messages: sentTo('all').length,
      pager: sentTo('pager').map(({ event_action }) => event_action),
      alerts: sentTo('pager').map(({ dedup_key }) => dedup_key),
    };
  }
  const silence = async (namespace) =>
    expect(await run('silence', 'add', '--namespace', namespace, '--for', '4h', '--reason', 'known')).toMatchObject({
      code: 0,
    });
  return { run, runReleased, check, silence };
}

async function watchHealthyIngress() {
  for (const team of TEAMS) await rotate(team);
  const watcher = await rotawatch(['ingress']);
  expect(await watcher.check()).toMatchObject({ findings: [], all: [] });
  return watcher;
}

test("a pod that sticks on one team's host and later on another's: each hears of its own, by its own deadline", async () => {
  const { check, run } = await watchHealthyIngress();
  const [healthy] = controller.pods;
  const forA = await rotate('a', [healthy]);
  await check(MINUTE);
  const first = await check(11 * MINUTE);
  expect(first).toMatchObject({ a: ['firing a'], b: [], pager: ['trigger'] });

  const forB = await rotate('b', [healthy]);
  expect(await check(UNTIL_ASKED)).toMatchObject({ findings: ['firing a', 'pending b'], all: [] });
  const second = await check(11 * MINUTE);
  expect(second).toMatchObject({ findings: ['firing a', 'firing b'], groups: 1, a: [], b: ['firing b'], messages: 1 });
  expect(second.alerts).toEqual(first.alerts);
  const { stdout: junit } = await run('status', '--format', 'junit');
  expect(junit).toMatch(/name="rotation-not-reflected: b\/tls"[^>]*>\s*<failure/);
  expect(junit).not.toContain('certificate: b/tls');

  serve('a', forA);
  const third = await check(5 * MINUTE);
  expect(third).toMatchObject({ findings: ['firing b'], a: ['resolved a'], b: [] });
  expect(third.pager).not.toContain('resolve');
  serve('b', forB);
  const last = await check(5 * MINUTE);
  expect(last).toMatchObject({ findings: [], a: [], b: ['resolved b'], pager: ['resolve'], alerts: first.alerts });
});

test('a team within its grace is not blamed when the other is repaired, and hears nothing if it catches up', async () => {
  const { check } = await watchHealthyIngress();
  const [healthy] = controller.pods;
  const forA = await rotate('a', [healthy]);
  await check(MINUTE);
  await check(11 * MINUTE);
  serve('a', forA);
  const forB = await rotate('b', [healthy]);
  expect(await check(UNTIL_ASKED)).toMatchObject({ findings: ['pending b'], all: ['resolved a'], pager: ['resolve'] });
  serve('b', forB);
  expect(await check(5 * MINUTE)).toMatchObject({ findings: [], all: [] });
});

test("a silence for one team does not cover the other's stuck host", async () => {
  const { check, silence } = await watchHealthyIngress();
  await silence('a');
  for (const team of TEAMS) await rotate(team, [controller.pod(0)]);
  await check(MINUTE);
  expect(await check(11 * MINUTE)).toMatchObject({ findings: ['firing a', 'firing b'], a: [], all: ['firing b'] });
});

test('a wildcard that expires in two namespaces is one message, and a silence covers only the one that it names', async () => {
  const { check, silence } = await watchHealthyIngress();
  await silence('a');
  const wildcard = await mint({ issuer: controller.ca, names: ['*.example.test'], ...EXPIRED });
  for (const team of TEAMS) await rotate(team, controller.pods, wildcard);
  expect(await (await rotawatch(['ingress'])).check()).toMatchObject({
    groups: 1,
    a: ['firing a'],
    b: ['firing b'],
    all: ['firing a', 'firing b'],
    messages: 1,
    pager: ['trigger'],
  });
  expect(await check(MINUTE)).toMatchObject({ a: [], b: ['firing b'], all: ['firing b'] });
});

test("a second kubelet that expires while the first one's finding fires is announced", async () => {
  const { kubelets, stop } = await startKubelets(lab, { nodes: 3 });
  ending.push(stop);
  const { check } = await rotawatch(['nodes']);
  await kubelets[0].selfSign(EXPIRED);
  const first = await check();
  expect(first).toMatchObject({ all: ['firing worker-0'], pager: ['trigger'] });
  expect(await check(UNTIL_ASKED)).toMatchObject({ all: [], pager: [] });

  await kubelets[1].selfSign(EXPIRED);
  const second = await check(UNTIL_ASKED);
  expect(second).toMatchObject({ groups: 1, messages: 1, pager: ['trigger'], alerts: first.alerts });
  expect(second.all).toContain('firing worker-1');
});

test('an intermediate that has expired in the chains of two teams is told to both', async () => {
  const issuer = await createCa({ issuer: controller.ca, commonName: 'intermediate', ...EXPIRED });
  for (const team of TEAMS)
    await rotate(team, controller.pods, withChain(await issue(issuer, { names: [hostOf(team)] }), issuer));
  const { check } = await rotawatch(['ingress']);
  expect(await check()).toMatchObject({ groups: 1, a: ['firing a'], b: ['firing b'], messages: 1 });
});

test('a finding that the last release stored for two teams is not announced again, and its audience hears the end', async () => {
  for (const team of TEAMS) await rotate(team);
  const { check, run, runReleased } = await rotawatch(['ingress']);
  await check(0, runReleased);
  const stuckOn = [await rotate('a', [controller.pod(0)]), await rotate('b', [controller.pod(0)])];
  await check(MINUTE, runReleased);
  const before = await check(11 * MINUTE, runReleased);
  expect(before).toMatchObject({ findings: ['firing edge'], edge: ['firing edge'], a: [], b: [], pager: ['trigger'] });

  // The teams themselves were never told.
  const told = { a: ['firing a'], b: ['firing b'], edge: [], all: [], pager: [] };
  expect(await check(5 * MINUTE)).toMatchObject({ findings: ['firing a', 'firing b'], groups: 1, ...told });
  serve('a', stuckOn[0]);
  expect((await check(5 * MINUTE)).pager).not.toContain('resolve');
  serve('b', stuckOn[1]);
  expect(await check(5 * MINUTE)).toMatchObject({
    edge: ['resolved b', 'resolved edge'],
    pager: ['resolve'],
    alerts: before.alerts,
  });

  const [{ events }] = JSON.parse((await run('history', '--format', 'json')).stdout).clusters;
  const changes = events.filter(({ text }) => text.startsWith('rotation-not-reflected'));
  expect(changes.map(({ event, namespace }) => `${event} ${namespace}`).sort()).toEqual([
    'absorbed edge',
    'firing a',
    'firing b',
    'firing edge',
    'pending edge',
    'resolved a',
    'resolved b',
  ]);
});

test('kubelets that the last release stored as one finding are not announced again', async () => {
  const { kubelets, stop } = await startKubelets(lab, { nodes: 2 });
  ending.push(stop);
  const { check, runReleased } = await rotawatch(['nodes']);
  for (const kubelet of kubelets) await kubelet.selfSign(EXPIRED);
  const before = await check(0, runReleased);
  expect(before.all).toEqual(['firing worker-0,worker-1']);
  const findings = ['firing worker-0', 'firing worker-1'];
  expect(await check(5 * MINUTE)).toMatchObject({ findings, all: [], pager: [] });
  for (const kubelet of kubelets) await kubelet.selfSign();
  expect(await check(5 * MINUTE)).toMatchObject({ findings: [], pager: ['resolve'], alerts: before.alerts });
});
