import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { exampleArea } from '../../examples/area.ts';
import { ALL_AREAS } from '../../shared/areas/index.ts';
import { clusterSpec } from '../../shared/model/cluster.ts';
import { type Lab, startLab, until } from '../lab/index.ts';
import { DAY, fromNow, MINUTE } from '../lab/pki.ts';
import { type Service, startService } from '../lab/workloads/index.ts';
import { watch } from '../scenarios/watch.ts';

const PAST_GRACE = 11 * MINUTE;
const RBAC = '/apis/rbac.authorization.k8s.io/v1';
const areas = [...ALL_AREAS.filter(({ name }) => name !== exampleArea.name), exampleArea];

let lab: Lab;
let web: Service;
let other: Service;
let kubeconfig: string;

const watching = () => watch(lab, { kubeconfig, profile: 'none', cover: [exampleArea.name] }, { areas });
const annotate = (error: string | null) =>
  lab.api('PATCH', '/api/v1/namespaces/shop/services/web', {
    metadata: { annotations: { 'example.test/renewal-error': error } },
  });

/** The checks run with what the example declares, and nothing else. */
beforeAll(async () => {
  lab = await startLab({ apiservers: 1, schedulers: 0 });
  const service = { annotations: { 'example.test/tls': 'true' } };
  web = await startService(lab, { pods: 2, certificate: { notBefore: fromNow(-DAY) }, service });
  other = await startService(lab, { name: 'other', pods: 1 });
  const rules = exampleArea.discoverers
    .flatMap(({ permissions }) => permissions(clusterSpec({ name: 'lab', source: { type: 'kubeconfig' } })))
    .map(({ verbs, group, resource }) => ({ verbs, apiGroups: [group], resources: [resource] }));
  const metadata = { name: 'example' };
  kubeconfig = await lab.writeKubeconfig({ credential: await lab.serviceAccount('shop', 'example') });
  await lab.api('POST', `${RBAC}/clusterroles`, { metadata, rules });
  await lab.api('POST', `${RBAC}/clusterrolebindings`, {
    metadata,
    roleRef: { kind: 'ClusterRole', name: 'example' },
    subjects: [{ kind: 'ServiceAccount', namespace: 'shop', name: 'example' }],
  });
  await until('the permissions hold', async () => !JSON.stringify((await watching()).result).includes('HTTP 403'));
}, 300_000);
afterAll(async () => {
  await Promise.all([web?.stop(), other?.stop()]);
  await lab?.stop();
});

test('a rotation that reaches every pod is silent, and a Service without the annotation is not dialled', async () => {
  const watcher = await watching();
  const { sha256 } = await web.rotate({ notBefore: fromNow(-60 * MINUTE) });
  await watcher.check();
  expect(await watcher.check(PAST_GRACE)).toEqual([]);
  expect(watcher.result.status).toBe('compliant');
  expect(watcher.result.certificates.find(({ name }) => name === 'shop/web').served).toMatchObject([
    { sha256 },
    { sha256 },
  ]);
  expect([watcher.sent, other.pod(0).server.connections]).toEqual([[], 0]);
});

test("a pod that keeps the old certificate is named, with the example's remedy, until it catches up", async () => {
  const watcher = await watching();
  web.hold(web.pod(1));
  await web.rotate();
  await watcher.check();
  expect(await watcher.check(PAST_GRACE)).toEqual([`firing replicas-disagree ${web.pod(1).name}`]);
  expect(watcher.result.findings[0].remedy).toMatch(/^\$ kubectl --context .* rollout restart deployment\/web$/m);
  web.release();
  expect(await watcher.check()).toEqual([]);
  expect(watcher.sent).toEqual(['firing replicas-disagree', 'resolved replicas-disagree']);
});

test("the example's own rule reports a renewal error, until the annotation is gone", async () => {
  const watcher = await watching();
  await annotate('the issuer is down');
  await watcher.check();
  expect(watcher.result.findings).toMatchObject([
    { state: 'firing', namespace: 'shop', summary: 'The renewal of shop/web fails: the issuer is down' },
  ]);
  await annotate(null);
  expect(await watcher.check()).toEqual([]);
  expect(watcher.sent).toEqual(['firing renewal-overdue', 'resolved renewal-overdue']);
});
