import { randomUUID } from 'node:crypto';
import type { Json } from '../../test/lab/api.ts';
import { linkerdProxy } from '../../test/lab/workloads/linkerd.ts';
import { ownership, type PodPlace } from '../../test/lab/workloads/pod.ts';
import {
  API_TOKEN,
  container,
  fieldsOf,
  hex,
  probesOn,
  several,
  statusOf,
  TOLERATIONS,
  tokenVolume,
  variables,
} from '../pod-parts.ts';

export const APPLICATION_PORT = 9080;

/** What an injector adds to a pod. The last init container is the proxy. */
export interface Injection {
  labels: Record<string, string>;
  annotations: Record<string, string>;
  initContainers: Json[];
  volumes: Json[];
}

const emptyVolumes = (count: number): Json[] =>
  several(count, (index) => ({ name: `proxy-volume-${index}`, emptyDir: { medium: 'Memory' } }));

export function linkerdInjection(anchors: string): Injection {
  const volumes = [...emptyVolumes(2), tokenVolume('linkerd-identity-token')];
  const { name, ports, env } = linkerdProxy('linkerd', { value: anchors });
  const proxy = { ports, env: [...variables('LINKERD2_PROXY_INBOUND_CONNECTION', 49, 6), ...env], ...probesOn(4191) };
  return {
    labels: { 'linkerd.io/control-plane-ns': 'linkerd' },
    annotations: { 'linkerd.io/created-by': 'linkerd/proxy-injector', 'linkerd.io/trust-root-sha256': hex() },
    initContainers: [
      container('linkerd-init', [], { args: several(15, (index) => `--firewall-flag-${index}`) }),
      container(name, volumes, { ...proxy, restartPolicy: 'Always' }),
    ],
    volumes,
  };
}

export function istioInjection(): Injection {
  const roots = { name: 'istiod-ca-cert', configMap: { name: 'istio-ca-root-cert', defaultMode: 420 } };
  const volumes = [...emptyVolumes(7), tokenVolume('istio-token'), roots];
  const proxy = {
    args: ['proxy', 'sidecar', ...several(5, (index) => `--proxy-flag-${index}=value`)],
    ports: [{ name: 'http-envoy-prom', containerPort: 15090, protocol: 'TCP' }],
    env: [{ name: 'CA_ADDR', value: 'istiod.istio-system.svc:15012' }, ...variables('ISTIO_META', 14, 8)],
    ...probesOn(15021),
  };
  const capture = '-p 15001 -z 15006 -u 1337 -m REDIRECT -i * -b * -d 15090,15021,15020'.split(' ');
  return {
    labels: { 'security.istio.io/tlsMode': 'istio', 'service.istio.io/canonical-revision': 'latest' },
    annotations: {
      'sidecar.istio.io/status': JSON.stringify({ volumes: volumes.map(({ name }) => name), revision: 'default' }),
      ...Object.fromEntries(several(6, (index) => [`prometheus.io/setting-${index}`, '/stats/prometheus'])),
    },
    initContainers: [
      container('istio-init', [], { args: ['istio-iptables', ...capture] }),
      container('istio-proxy', volumes, { ...proxy, restartPolicy: 'Always' }),
    ],
    volumes,
  };
}

/** A running pod of a Deployment, of the size at which an apiserver lists it. */
export function meshedPod(workload: string, { namespace, name, node, host }: PodPlace, injection: Injection): Json {
  const { labels, ownerReferences } = ownership('Deployment', workload);
  const ports = [{ name: 'http', containerPort: APPLICATION_PORT, protocol: 'TCP' }];
  const containers = [container('app', [], { ports, env: variables('APP', 8, 2), ...probesOn(APPLICATION_PORT) })];
  const { initContainers, annotations } = injection;
  const status = statusOf(host, containers, initContainers);
  const own = { labels: { app: workload, ...labels }, ownerReferences };
  const managed = (manager: string, fields: Json): Json => ({
    manager,
    operation: 'Update',
    fieldsV1: fieldsOf(fields),
  });
  return {
    metadata: {
      name,
      namespace,
      uid: randomUUID(),
      creationTimestamp: status.startTime,
      labels: { ...own.labels, ...injection.labels },
      annotations,
      ownerReferences,
      // Nobody manages what an injector adds.
      managedFields: [
        managed('kube-controller-manager', { metadata: own, spec: { containers } }),
        managed('kubelet', { status: { ...status, initContainerStatuses: [], containerStatuses: [] } }),
      ],
    },
    spec: {
      volumes: [API_TOKEN, ...injection.volumes],
      initContainers,
      containers,
      serviceAccountName: workload,
      nodeName: node,
      tolerations: TOLERATIONS,
    },
    status,
  };
}
