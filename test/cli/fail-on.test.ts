import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { ca, serving, tinyCluster } from '../faults/tiny-cluster.ts';
import { DAY, fromNow, issue } from '../lab/pki.ts';
import { startTlsServer } from '../lab/workloads/tls-server.ts';
import { newHome } from './run.ts';
import { kubeconfigOf, startReceiver, writeJson } from './unreachable.ts';

const home = newHome();
const cleanUps: (() => unknown)[] = [home.remove];
const clusters: Record<string, object> = {};

beforeAll(async () => {
  const [api, dead] = [await tinyCluster(), await startReceiver()];
  const expired = await issue(ca, { names: ['127.0.0.1'], notBefore: fromNow(-9 * DAY), notAfter: fromNow(-DAY) });
  const another = await issue(ca, { names: ['127.0.0.1'] });
  const servers = await Promise.all([serving, another, expired].map((certificate) => startTlsServer({ certificate })));
  cleanUps.push(dead.close, ...servers.map(({ stop }) => stop));
  const [good, other, bad] = servers.map(({ address }) => address);
  home.write('kubeconfig', kubeconfigOf({ api: `https://${api.address}` }, ca.cert));

  const serves = (...lists: string[][]) => ({
    endpoints: lists.map((addresses, index) => ({ name: `web-${index}`, component: `web-${index}`, addresses })),
  });
  const asWarning = { rules: { 'certificate-expired': { severity: 'warning' } } };
  Object.assign(clusters, {
    nothing: serves([good]),
    'a pending finding': serves([good, other]),
    'a warning': { ...serves([bad]), ...asWarning },
    'a critical finding': serves([bad]),
    'a warning and a gap': { ...serves([bad], [new URL(dead.server('')).host]), ...asWarning },
    'only a gap': serves([new URL(dead.server('')).host]),
  });
});
afterAll(() => Promise.all(cleanUps.map((cleanUp) => cleanUp())));

test.each([
  ['nothing', { pending: 0 }],
  ['a pending finding', { default: 0, pending: 1 }],
  ['a warning', { critical: 0, default: 1, pending: 1 }],
  ['a critical finding', { critical: 1 }],
  ['a warning and a gap', { critical: 3, warning: 1 }],
  ['only a gap', { pending: 3 }],
])('with %s, check exits %j', async (name, expected) => {
  const cluster = { name, kubeconfig: 'kubeconfig', context: 'api', profile: 'none', ...clusters[name] };
  writeJson(home, 'rotawatch.yaml', { clusters: [cluster] });
  const codes = {};
  for (const level of Object.keys(expected))
    codes[level] = (await home.run(['check', ...(level === 'default' ? [] : ['--fail-on', level])])).code;
  expect(codes).toEqual(expected);
});
