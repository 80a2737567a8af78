import { describe, expect, test } from '@jest/globals';
import { meshPodReader } from '../../shared/areas/mesh/pods.ts';

const reader = meshPodReader(() => 0);
const read = (spec, metadata = {}, status = {}) =>
  reader({ metadata: { namespace: 'shop', name: 'web-0', ...metadata }, spec, status });

describe('a pod of Istio', () => {
  const application = { name: 'web', ports: [{ containerPort: 8080 }, { containerPort: 9090 }] };
  const proxy = (role: string) => ({ name: 'istio-proxy', args: ['proxy', role] });
  const capturing = (name: string, included: string, excluded: string) => ({
    initContainers: [{ name, args: ['istio-iptables', '-x', '', '-b', included, '-d', excluded] }, proxy('sidecar')],
    containers: [application],
  });
  const usual = capturing('istio-init', '*', '15090');

  test.each([
    ['every port is captured', usual, {}, 8080],
    ['the whole mesh excludes a port', capturing('istio-init', '*', '15090,8080'), {}, 9090],
    ['the whole mesh includes one port', capturing('istio-validation', '9090', '15090'), {}, 9090],
    ['the whole mesh includes no port', capturing('istio-init', '', '15090'), {}, undefined],
    [
      'gRPC runs without a proxy',
      { containers: [application, proxy('sidecar')] },
      { annotations: { 'inject.istio.io/templates': 'grpc-agent' } },
      undefined,
    ],
    [
      'its leaf comes from SPIRE',
      { ...usual, volumes: [{ name: 'workload-socket', csi: { driver: 'csi.spiffe.io' } }] },
      {},
      undefined,
    ],
    ['its socket is its own', { ...usual, volumes: [{ name: 'workload-socket', emptyDir: {} }] }, {}, 8080],
  ])('is asked only where its sidecar shows a leaf of istiod: %s', (_, spec, metadata, port) => {
    expect(read(spec, metadata)).toMatchObject({ kind: 'sidecar', port });
  });

  test.each(['router', 'waypoint'])('with a %s and another container is a gateway, and is not asked', (role) => {
    expect(read({ containers: [application, proxy(role)] })).toMatchObject({ kind: 'gateway', port: undefined });
  });
});

describe('a pod of Linkerd', () => {
  const withEnv = (...env: unknown[]) => ({ serviceAccountName: 'web', containers: [{ name: 'linkerd-proxy', env }] });
  const named = (value: unknown) => ({ name: 'LINKERD2_PROXY_IDENTITY_LOCAL_NAME', value });

  test('has the name that its variables expand to', () => {
    const spec = withEnv(
      { name: '_l5d_ns', value: 'mesh' },
      { name: '_l5d_trustdomain', value: 'lab.test' },
      named('$(_pod_sa).$(_pod_ns).serviceaccount.identity.$(_l5d_ns).$(_l5d_trustdomain)'),
    );
    expect(read(spec)).toMatchObject({
      identity: 'web.shop.serviceaccount.identity.mesh.lab.test',
      controlPlane: 'mesh',
    });
  });

  test('has no name and no anchors if its variables are not what Kubernetes sends', () => {
    const spec = withEnv(null, 7, named({}), { name: 'LINKERD2_PROXY_IDENTITY_TRUST_ANCHORS', value: [] });
    expect(read(spec)).toMatchObject({ kind: 'linkerd', identity: undefined, anchors: undefined });
  });

  test('is not kept once it is ending', () => {
    expect(read(withEnv(), { deletionTimestamp: '2026-01-01T00:00:00Z' })).toBeNull();
    expect(read(withEnv(), {}, { phase: 'Succeeded' })).toBeNull();
  });
});

test.each([[{ containers: [{ name: 'web' }] }], [{ containers: 'none' }], [{ containers: [null] }], [null]])(
  'a pod with the spec %j is in no mesh',
  (spec) => expect(read(spec)).toBeNull(),
);
