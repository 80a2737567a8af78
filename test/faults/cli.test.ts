import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, expect, test } from '@jest/globals';
import { openStore } from '../../shared/store/open.ts';
import { newHome } from '../cli/run.ts';
import * as faults from '../lab/faults/faults.ts';
import { HOUR, startLab } from '../lab/index.ts';
import { base64 } from '../lab/kubeconfig.ts';
import { LOOPBACK, listen } from '../lab/ports.ts';
import { kept } from './checker.ts';
import { inFrontOf, tokenOf } from './fronted-lab.ts';
import { marked, marksIn } from './marks.ts';

const home = newHome();
const lab = await startLab({ apiservers: 1, schedulers: 1 });
afterAll(() => Promise.all([home.remove(), lab.stop()]));

async function everyRow(file: string): Promise<string> {
  const store = await openStore({ file }, { readOnly: true });
  const rows: unknown[] = [await store.outbox(), await store.receiverLogs(), await store.parked(), await store.fleet()];
  for (const { key } of await store.fleet()) {
    rows.push(await store.load(key));
    for await (const row of store.history(key, 0, Date.now() + HOUR)) rows.push(row);
  }
  await store.close();
  return JSON.stringify(rows);
}

test('the marks are found where they are', () => {
  const key = marked(lab.current('named').key);
  for (const leak of [key, base64(key), base64(`x${key}`), base64(`Bearer ${tokenOf(lab)}`)])
    expect(marksIn(leak)).not.toEqual([]);
});

test('with --debug, a fleet of sick clusters leaks nothing into output, state or messages', async () => {
  lab.hold(lab.apiserver(0));
  const next = await lab.rotate('named');
  const planted = `${marked(next.key)} ${marked('planted-token-Zr8Kq2Lx7Mv4Nb9Tc1Wd6Yf3Hg5')} ${base64(next.key)}`;
  const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': planted };
  const { namespace, name } = lab.scheduler(0);
  const pod = `/api/v1/namespaces/${namespace}/pods/${name}`;
  const [container] = (await lab.api('GET', pod)).status.containerStatuses;
  const lastState = { terminated: { exitCode: 1, message: `Unauthorized ${planted}` } };
  await lab.api('PATCH', `${pod}/status`, {
    status: { containerStatuses: [{ ...container, restartCount: 1, lastState }] },
  });
  await lab.api('PATCH', pod, { metadata: { annotations } });
  await lab.api('PATCH', '/api/v1/namespaces/openshift-config/secrets/api-cert', { metadata: { annotations } });
  const keyOnly = { metadata: { name: 'key-only' }, stringData: { 'tls.crt': next.key, token: planted } };
  await lab.api('POST', '/api/v1/namespaces/default/secrets', keyOnly);

  const posts: string[] = [];
  const webhook = kept(
    await listen(createServer(async (request, reply) => posts.push(await text(request)) && reply.end())),
  );
  const sick = {
    page: faults.htmlPage(502),
    refusal: faults.status(401),
    cut: faults.cutOffJson,
    reset: faults.resetInHandshake,
  };
  const fronts = await Promise.all(Object.keys(sick).map(() => inFrontOf(lab)));
  marked(atob(JSON.parse(readFileSync(lab.kubeconfig, 'utf8')).users[0].user['client-key-data']));
  const endpoints = [
    { name: 'odd', component: 'router', secret: 'default/key-only', addresses: [lab.apiserver(0).address] },
  ];
  const clusters = [
    { name: 'direct', kubeconfig: lab.kubeconfig, endpoints },
    ...Object.keys(sick).map((name, index) => ({
      name,
      kubeconfig: (fronts[index].spec().source as { path: string }).path,
    })),
  ];
  const grace = '0s';
  home.write(
    'rotawatch.yaml',
    JSON.stringify({
      grace,
      notify: { webhooks: [{ url: `http://${LOOPBACK}:${webhook.port}/`, format: 'slack' }] },
      clusters,
    }),
  );

  const state = ['--state', 'db/state.db'];
  const before = await home.run(['check', '--debug', '--verbose', ...state]);
  for (const [index, fault] of Object.values(sick).entries()) fronts[index].api.inject(fault);
  const after = await home.run(['check', '--debug', '--format', 'json', ...state]);
  const report = await home.run(['report', '--format', 'html', ...state]);

  expect([before, after]).toMatchObject([{ code: 1 }, { code: 1 }]);
  expect(after.stderr).toMatch(/GET \/api\/v1\/namespaces\/openshift-config\/secrets\/api-cert: ok/);
  expect(before.stderr + after.stderr).not.toMatch(/Warning|\n\s+at /);
  expect(JSON.parse(after.stdout).clusters).toMatchObject(
    Array(5).fill({ status: 'violation', notices: [], unknown: [{}] }),
  );
  expect(after.stdout).toContain('it holds a private key and no certificate');
  expect(posts.join()).toContain('rotation-not-reflected');

  const db = join(home.folder, 'db');
  const files = readdirSync(db).map((file) => readFileSync(join(db, file), 'latin1'));
  const rows = await everyRow(join(db, 'state.db'));
  expect(rows).toContain(next.sha256);
  expect(report.stdout).toContain('direct');
  expect(marksIn(JSON.stringify([before, after, report, posts, rows, files]))).toEqual([]);
});
