import { expect, test } from '@jest/globals';
import { MINUTE } from '../../../shared/model/time.ts';
import { issue } from '../../lab/pki.ts';
import { ca, leaf, METRICS, madeUp } from './made-up.ts';

// These distributions cannot be run here, so a small server gives the replies by which each is known.

const slice = (port: number, ...addresses: string[]) => ({
  'endpointslices/kubernetes': { ports: [{ port }], endpoints: addresses.map((each) => ({ addresses: [each] })) },
});

const staticPod = (label: string, port: number, annotations = {}) => ({
  [`${label} in (kube-apiserver,kube-scheduler,kube-controller-manager)`]: {
    items: [
      {
        metadata: { name: 'kube-apiserver-n', labels: { [label]: 'kube-apiserver' }, annotations },
        spec: { nodeName: 'n', containers: [{ name: 'kube-apiserver', args: [`--secure-port=${port}`] }] },
        status: { podIP: '127.0.0.1' },
      },
    ],
  },
});

test.each([
  ['k3s', 'v1.31.4+k3s1', (port) => slice(port, '127.0.0.1'), 1],
  ['rke2', 'v1.31.4+rke2r1', (port) => staticPod('component', port), 1],
  ['talos', 'v1.31.4', (port) => staticPod('component', port, { 'talos.dev/config-version': '1' }), 1],
  ['kops', 'v1.31.4', (port) => staticPod('k8s-app', port), 1],
  ['kubeadm', 'v1.31.4-eks-1a2b3c4', (port) => staticPod('component', port), 1],
  ['eks', 'v1.31.4-eks-1a2b3c4', undefined, 2],
  ['managed', 'v1.31.4-gke.1256000', undefined, 0],
  [
    'hosted-openshift',
    'v1.31.4',
    () => ({ 'infrastructures/cluster': { status: { controlPlaneTopology: 'External' } } }),
    0,
  ],
  ['openshift', 'v1.31.4', () => ({ 'infrastructures/cluster': 403, '/apis/config.openshift.io/v1': {} }), 0],
  ['generic', 'v1.31.4', (port) => ({ ...slice(port, '127.0.0.1'), 'infrastructures/cluster': 403 }), 1],
  [
    'generic',
    'v1.17.5',
    (port) => ({ 'endpoints/kubernetes': { subsets: [{ ports: [{ port }], addresses: [{ ip: '127.0.0.1' }] }] } }),
    1,
  ],
])('%s is detected at %s, is compliant, and says what it cannot show', async (profile, version, replies, replicas) => {
  const result = await (await madeUp(version, replies)).check();
  expect(result).toMatchObject({ profile, status: 'compliant', replicas: Array(replicas).fill({ metrics: true }) });
  expect(result.notCovered.length).toBeGreaterThan(0);
  expect(result.certificates.flatMap(({ served }) => served)).toContainEqual(
    expect.objectContaining({ sha256: leaf.sha256 }),
  );
});

test('k3s is compared with its Secret, and is never asked for a name that it lacks', async () => {
  const [served, next] = [await issue(ca, { names: ['127.0.0.1'] }), await issue(ca, { names: ['127.0.0.1'] })];
  const replies = (port) => ({
    ...slice(port, '127.0.0.1'),
    'secrets/k3s-serving': { data: { 'tls.crt': btoa(next.cert) } },
  });
  const { check, names } = await madeUp('v1.31.4+k3s1', replies, () => served);
  await check();
  expect((await check(11 * MINUTE)).findings).toMatchObject([{ rule: 'rotation-not-reflected', state: 'firing' }]);
  expect([...names]).toEqual([false]);
});

test("EKS's scheduler is judged by the metrics that the API passes on", async () => {
  let refusals = 0;
  const { check } = await madeUp('v1.31.4-eks-1a2b3c4', () => ({
    'ksh/container/metrics': `${METRICS}${refusals}\n`,
  }));
  await check();
  refusals = 5;
  expect((await check()).findings).toMatchObject([{ rule: 'client-rejected', component: 'kube-scheduler' }]);
});

test('a cluster stays OpenShift when its Infrastructure goes missing, which is unknown', async () => {
  let infrastructure: unknown = { status: {} };
  const { check } = await madeUp('v1.31.4', () => ({ 'infrastructures/cluster': infrastructure }));
  await check();
  infrastructure = 404;
  expect(await check()).toMatchObject({ profile: 'openshift', unknown: [{ subject: 'Infrastructure cluster' }] });
});

test('a cluster whose distribution cannot be told, for a fault, is unknown and not generic and compliant', async () => {
  const { check } = await madeUp('v1.31.4', () => ({ 'infrastructures/cluster': 500 }));
  expect(await check()).toMatchObject({ status: 'unknown', unknown: [{ subject: 'which distribution this is' }] });
});
