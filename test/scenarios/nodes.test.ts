import { afterAll, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { nodes } from '../../shared/areas/nodes/discover.ts';
import { DAY, HOUR, MINUTE } from '../../shared/model/time.ts';
import { type Lab, startLab, until } from '../lab/index.ts';
import { readiness } from '../lab/nodes.ts';
import { SIGNING_REQUESTS } from '../lab/objects.ts';
import { fromNow } from '../lab/pki.ts';
import { startKubelets } from '../lab/workloads/index.ts';
import { watch } from './watch.ts';

const RBAC = '/apis/rbac.authorization.k8s.io/v1';
const lived = (days) => ({ notBefore: fromNow(-days * DAY), notAfter: fromNow((365 - days) * DAY) });

let lab: Lab;
let started: Awaited<ReturnType<typeof startKubelets>>;
let kubelets: typeof started.kubelets;
beforeAll(async () => {
  lab = await startLab({ layout: 'plain', apiservers: 1, schedulers: 0 });
  started = await startKubelets(lab, { nodes: 3 });
  ({ kubelets } = started);
  // The tests count only the kubelets that they start.
  await lab.api('PATCH', '/api/v1/nodes/master-0', { metadata: { annotations: { 'rotawatch.io/ignore': 'true' } } });
}, 300_000);
afterAll(async () => {
  await started?.stop();
  await lab?.stop();
});
beforeEach(async () => {
  await lab.api('DELETE', SIGNING_REQUESTS);
  for (const kubelet of kubelets) await kubelet.selfSign();
});

const watchNodes = (more = {}) => watch(lab, { profile: 'none', cover: ['nodes'], ...more });
const setReady = ({ node }, ready) =>
  lab.api('PATCH', `/api/v1/nodes/${node}/status`, { status: { conditions: readiness(ready) } });
const causes = ({ result }) => result.notCovered.map(({ cause }) => cause).join('\n');

test('healthy kubelets all differ, raise nothing, and get only a handshake', async () => {
  await kubelets[2].issue(lived(325));
  const rotawatch = await watchNodes();
  expect(await rotawatch.check(HOUR)).toEqual([]);
  expect(rotawatch.result.status).toBe('compliant');
  expect(rotawatch.result.certificates.find(({ name }) => name === 'kubelet-serving')).toMatchObject({
    area: 'nodes',
    served: kubelets.map(({ node, server }) => ({ replica: node, sha256: server.serving.certificate.sha256 })),
  });
  for (const { server } of kubelets) expect([server.received.length, server.clientCertificates()]).toEqual([0, []]);
});

test('self-signed certificates that expire after a year are a finding for each node, which stays while its node is not ready', async () => {
  const rotawatch = await watchNodes();
  await kubelets[0].selfSign(lived(340));
  expect(await rotawatch.check()).toEqual(['firing renewal-overdue worker-0']);
  await kubelets[0].selfSign(lived(366));
  await kubelets[1].selfSign(lived(367));
  const both = ['firing certificate-expired worker-0', 'firing certificate-expired worker-1'];
  expect((await rotawatch.check()).sort()).toEqual(both);
  expect(rotawatch.result.findings[0]).toMatchObject({
    area: 'nodes',
    remedy: expect.stringContaining('rm /var/lib/kubelet/pki/kubelet.crt'),
  });

  await setReady(kubelets[1], false);
  const { connections } = kubelets[1].server;
  expect((await rotawatch.check()).sort()).toEqual(both);
  expect([kubelets[1].server.connections, rotawatch.result.unknown]).toEqual([connections, []]);
  await setReady(kubelets[1], true);
  for (const kubelet of kubelets) await kubelet.selfSign();
  expect(await rotawatch.check()).toEqual([]);
  expect(rotawatch.sent.filter((notice) => notice === 'firing certificate-expired')).toHaveLength(2);
});

test('a certificate that was issued and is not served is named, also once its CSR is deleted', async () => {
  const [healthy, stuck] = kubelets;
  for (const kubelet of [healthy, stuck]) await kubelet.issue();
  const rotawatch = await watchNodes();
  await healthy.issue();
  const issued = await stuck.issue({ serve: false });
  expect(await rotawatch.check()).toEqual(['pending rotation-not-reflected worker-1']);
  await lab.api('DELETE', SIGNING_REQUESTS);
  expect(await rotawatch.check(HOUR)).toEqual(['firing rotation-not-reflected worker-1']);
  expect(rotawatch.result.findings[0]).toMatchObject({ severity: 'warning', expected: { sha256: issued.sha256 } });
  stuck.server.serving.certificate = issued;
  expect(await rotawatch.check()).toEqual([]);
});

test('it is also named when an endpoint has taken the name kubelet-serving', async () => {
  const [other, stuck] = kubelets;
  await stuck.issue();
  const endpoints = [{ name: 'kubelet-serving', component: 'mine', addresses: [other.server.address] }];
  const rotawatch = await watchNodes({ endpoints });
  await stuck.issue({ serve: false });
  await rotawatch.check();
  expect(await rotawatch.check(HOUR)).toEqual(['firing rotation-not-reflected worker-1']);
});

describe('metrics', () => {
  const report = (kubelet, errors, secondsLeft) => {
    kubelet.metrics = `# TYPE x counter\nkubelet_certificate_manager_client_expiration_renew_errors ${errors}\nkubelet_certificate_manager_client_ttl_seconds ${secondsLeft}\n`;
  };
  // As on OpenShift, the CA that signs the kubelets is not the kubeconfig's.
  const withMetrics = (more = {}) => watchNodes({ kubeletMetrics: true, extraCas: [lab.signers.client.cert], ...more });
  const received = ({ server }) => server.received;

  async function tokenOf(name, resources) {
    const credential = await lab.serviceAccount('default', name);
    const rules = [
      { apiGroups: ['', 'certificates.k8s.io'], resources: ['nodes', 'certificatesigningrequests'], verbs: ['list'] },
      { apiGroups: [''], resources, verbs: ['get'] },
    ];
    await lab.api('POST', `${RBAC}/clusterroles`, { metadata: { name }, rules });
    await lab.api('POST', `${RBAC}/clusterrolebindings`, {
      metadata: { name },
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name },
      subjects: [{ kind: 'ServiceAccount', namespace: 'default', name }],
    });
    const kubeconfig = await lab.writeKubeconfig({ credential });
    await until('the role is in force', async () => causes(await watchNodes({ kubeconfig })).includes('not in use'));
    return { kubeconfig, token: credential.token };
  }

  test('a token goes only with the setting, a narrow role, and to a kubelet that is certified as its node', async () => {
    const [certified, selfSigned, otherNode] = kubelets;
    await certified.issue();
    await otherNode.issue({ commonName: 'system:node:worker-0' });
    const narrow = await tokenOf('narrow', ['nodes/metrics']);
    for (const [name, resources, cause] of [
      ['wide', ['nodes/metrics', 'nodes/proxy'], 'can run commands on every node'],
      ['lacking', ['nodes'], 'may not get nodes/metrics'],
    ]) {
      const { kubeconfig } = await tokenOf(name, resources);
      expect(causes(await withMetrics({ kubeconfig }))).toContain(cause);
    }
    expect(causes(await withMetrics({ kubeconfig: narrow.kubeconfig, extraCas: [] }))).toContain('on worker-0, no CA');
    await withMetrics({ kubeconfig: narrow.kubeconfig, kubeletMetrics: false });
    expect(kubelets.map(received)).toEqual(['', '', '']);

    const rotawatch = await withMetrics({ kubeconfig: narrow.kubeconfig });
    expect(received(certified)).toContain(narrow.token);
    expect([selfSigned, otherNode].map(received)).toEqual(['', '']);
    expect(causes(rotawatch)).toContain('on worker-1, no CA of the cluster vouches');
    expect(rotawatch.result.status).toBe('compliant');
  });

  test('errors at start are silent; errors that go on are a finding until the certificate is renewed', async () => {
    const [starting, failing] = kubelets;
    for (const kubelet of [starting, failing]) await kubelet.issue();
    const rotawatch = await withMetrics();
    const look = async (errors) => {
      report(starting, Math.min(errors, 2), 9e6);
      report(failing, errors, 9e5);
      return rotawatch.check(15 * MINUTE);
    };
    expect([await look(1), await look(2)]).toEqual([[], []]);
    expect(await look(3)).toEqual(['firing renewal-overdue worker-1']);
    expect(rotawatch.result.findings[0].summary).toContain('failing to renew its client certificate');

    await setReady(failing, false);
    expect(await look(3)).toEqual(['firing renewal-overdue worker-1']);
    await setReady(failing, true);
    report(failing, 3, 3e7);
    expect(await rotawatch.check()).toEqual([]);
    expect(rotawatch.notices.map(({ unrepaired }) => unrepaired)).toEqual([undefined, undefined]);
  });

  async function failingToRenew() {
    const [, failing] = kubelets;
    await failing.issue();
    const rotawatch = await withMetrics();
    for (const errors of [1, 2, 3]) {
      report(failing, errors, 9e5);
      await rotawatch.check(15 * MINUTE);
    }
    expect(rotawatch.sent).toEqual(['firing renewal-overdue']);
    return { failing, rotawatch };
  }

  test('turning the setting off closes that finding without a repair', async () => {
    const { rotawatch } = await failingToRenew();
    rotawatch.cluster.kubeletMetrics = false;
    expect(await rotawatch.check()).toEqual([]);
    expect(rotawatch.notices[1]).toMatchObject({ kind: 'resolved', unrepaired: true });
  });

  test('nodes/metrics is granted only with the setting, and nodes/proxy never', () => {
    const resources = (spec) => nodes.permissions(spec, undefined).map(({ resource }) => resource);
    expect(resources({})).toEqual(['nodes', 'certificatesigningrequests']);
    expect(resources({ kubeletMetrics: true })).toEqual([...resources({}), 'nodes/metrics']);
  });
});
