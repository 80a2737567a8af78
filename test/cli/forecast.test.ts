import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { parse } from 'csv-parse/sync';
import { sceneIn } from '../areas/by-command.ts';
import { type Lab, startLab } from '../lab/index.ts';
import { createCa, DAY, fromNow } from '../lab/pki.ts';
import { startService } from '../lab/workloads/index.ts';
import { startKubelets } from '../lab/workloads/kubelets.ts';
import { startReceiver } from '../shared/notify/receiver.ts';
import { newHome } from './run.ts';

let lab: Lab;
let receiver: Awaited<ReturnType<typeof startReceiver>>;
const home = newHome();
const { started, managed, clear } = sceneIn(() => lab);
const ends: Record<string, Date> = {};

const lasting = (days: number, more = {}) => ({ notBefore: fromNow(-DAY), notAfter: fromNow(days * DAY), ...more });
const timeOf = (date: Date) => date.toISOString().replace(/\.\d+Z$/, 'Z');

async function forecast(...args: string[]) {
  const { code, stdout, stderr } = await home.run(['forecast', '--format', 'json', ...args]);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return JSON.parse(stdout).clusters[0].risks;
}
const ownersOf = (risks) => risks.map(({ owner, risk }) => `${owner} ${risk}`);

beforeAll(async () => {
  [lab, receiver] = await Promise.all([startLab({ layout: 'kubeadm', apiservers: 1, schedulers: 0 }), startReceiver()]);
  const web = (namespace: string, certificate, more = {}) =>
    started(startService(lab, { namespace, pods: 2, certificate, ...more }));
  const kept = async (namespace: string, certificate, more = {}) => {
    const service = await web(namespace, certificate, more);
    return { ...service, ...(await managed(service)) };
  };
  const clusters = [{ name: 'lab', kubeconfig: lab.kubeconfig, profile: 'none', cover: ['workloads', 'nodes'] }];
  const notify = { webhooks: [{ format: 'json', url: receiver.url }] };
  home.write('rotawatch.yaml', JSON.stringify({ grace: '0s', notify, clusters }));
  const check = () => home.run(['check', '--full']);

  const endingCa = await createCa({ commonName: 'ending-ca', ...lasting(70) });
  const annotations = { 'rotawatch.io/secret': 'web-tls' };
  const byHand = await web('by-hand', lasting(40));
  await web('public', lasting(300, { ctTimestamps: true }));
  await kept('under-ca', lasting(80, { issuer: endingCa }));
  const subPath = await kept('sub-path', lasting(45), { mount: 'subPath', service: { annotations } });
  const env = await kept('env', lasting(46), { mount: 'env' });
  const [deployed, stateful] = [
    await kept('deployed', lasting(20)),
    await kept('stateful', lasting(20), { owner: 'StatefulSet' }),
  ];
  const [reloads, mutual] = [await kept('reloads', lasting(20)), await kept('mutual', lasting(20, { usage: 'both' }))];
  const { kubelets } = await started(startKubelets(lab, { nodes: 2, serverTlsBootstrap: true }));
  await kubelets[1].selfSign(lasting(75));
  await check();

  for (const service of [deployed, stateful, reloads]) service.hold(...service.pods);
  Object.assign(ends, {
    'by-hand': byHand.current().notAfter,
    'under-ca': endingCa.notAfter,
    'sub-path': subPath.current().notAfter,
    env: env.current().notAfter,
    deployed: (await deployed.issue({ notAfter: fromNow(50 * DAY) })).notAfter,
    stateful: (await stateful.issue({ notAfter: fromNow(55 * DAY) })).notAfter,
  });
  await reloads.issue();
  await mutual.issue({ usage: 'server' });
  await check();
  for (const service of [deployed, stateful]) for (const pod of [...service.pods]) await service.replace(pod);
  reloads.release();
  await check();
  await clear();
  await lab.stop();
  receiver.taken.length = 0;
}, 300_000);

afterAll(async () => {
  home.remove();
  await receiver?.close();
  await lab?.stop();
});

test('it lists each risk and no healthy twin, soonest first, with the cluster gone and without an alert', async () => {
  const risks = await forecast();
  expect(ownersOf(risks)).toEqual([
    'mutual usage-lost',
    'by-hand no-known-renewer',
    'sub-path restart-only',
    'env restart-only',
    'deployed restart-only',
    'stateful restart-only',
    'under-ca ca-ends-first',
    'nodes no-known-renewer',
  ]);
  const byOwner = Object.fromEntries(risks.map((risk) => [risk.owner, risk]));
  for (const [owner, end] of Object.entries(ends)) expect([owner, byOwner[owner].at]).toEqual([owner, timeOf(end)]);
  expect(byOwner['sub-path'].evidence.join()).toContain('by subPath');
  expect(byOwner.nodes.evidence.join()).toMatch(/^(?!.*worker-0).*worker-1/);
  expect(byOwner['under-ca'].cure).toContain('cmctl --context YOUR_CONTEXT renew -n under-ca web');
  expect(risks.filter(({ summary, evidence, cure }) => !summary || evidence.length === 0 || !cure)).toEqual([]);
  expect(receiver.taken).toEqual([]);
});

test('--within, --lifetime, --namespace and --area change the question', async () => {
  expect(ownersOf(await forecast('--within', '44d', '--area', 'workloads'))).toEqual([
    'mutual usage-lost',
    'by-hand no-known-renewer',
    'under-ca ca-ends-first',
  ]);
  expect(await forecast('--namespace', 'public')).toEqual([]);
  expect(await forecast('--namespace', 'public', '--lifetime', '47d')).toMatchObject([
    { risk: 'no-known-renewer', summary: expect.stringContaining('with a lifetime of 47d') },
  ]);
});

test('the table, the CSV and the page have the same risks', async () => {
  const [table, csv, page] = await Promise.all(
    [['forecast'], ['forecast', '--format', 'csv'], ['report', '--format', 'html']].map((args) => home.run(args)),
  );
  const risks = await forecast();
  expect(table.stdout).toMatch(/^8 risks by /);
  expect(table.stdout.split('\n').filter((line) => line.length > 80 && !line.includes('$ '))).toEqual([]);
  expect(parse(csv.stdout, { columns: true })).toMatchObject(risks.map(({ at, risk, owner }) => ({ at, risk, owner })));
  for (const { at, risk } of risks) {
    expect(table.stdout).toMatch(new RegExp(`^${at.slice(0, 10)} .* ${risk},`, 'm'));
    expect(page.stdout).toContain(`<td class="risk" title="${at.slice(0, 10)}`);
  }
});

test.each([
  [['--within', '90'], 'unit'],
  [['--lifetime', '0d'], 'at least 1d'],
  [['--namespace', 'by-hnad'], 'by-hand'],
])('%j is refused', async (args, says) => {
  expect(await home.run(['forecast', ...args])).toMatchObject({ code: 2, stderr: expect.stringContaining(says) });
});
