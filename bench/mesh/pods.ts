import { randomBytes, randomUUID } from 'node:crypto';
import type { Json } from '../../test/lab/api.ts';
import { timestamp } from '../../test/lab/mirror-pod.ts';
import { LOOPBACK } from '../../test/lab/ports.ts';
import { linkerdProxy } from '../../test/lab/workloads/linkerd.ts';
import { installedAt } from '../../test/lab/workloads/mesh-pods.ts';
import { ownership, type PodPlace } from '../../test/lab/workloads/pod.ts';

export const APPLICATION_PORT = 9080;

/** What an injector adds to a pod. The last init container is the proxy. */
export interface Injection {
  labels: Record<string, string>;
  annotations: Record<string, string>;
  initContainers: Json[];
  volumes: Json[];
}

const several = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));
const hex = (): string => randomBytes(32).toString('hex');

/** Only the number and the size of these matter. */
const variables = (prefix: string, plain: number, fromFields: number): Json[] => [
  ...several(plain, (index) => ({ name: `${prefix}_SETTING_${index}`, value: `value-of-setting-${index}` })),
  ...several(fromFields, (index) => ({
    name: `${prefix}_FIELD_${index}`,
    valueFrom: { fieldRef: { apiVersion: 'v1', fieldPath: 'metadata.name' } },
  })),
];
const emptyVolumes = (count: number): Json[] =>
  several(count, (index) => ({ name: `proxy-volume-${index}`, emptyDir: { medium: 'Memory' } }));
const tokenVolume = (name: string): Json => ({
  name,
  projected: { sources: [{ serviceAccountToken: { expirationSeconds: 3607, path: 'token' } }], defaultMode: 420 },
});
const mountsOf = (volumes: Json[]): Json[] =>
  volumes.map(({ name }) => ({ name, mountPath: `/var/run/secrets/${name}` }));
const API_TOKEN = tokenVolume('kube-api-access');
const RESOURCES = { limits: { cpu: '2', memory: '1Gi' }, requests: { cpu: '100m', memory: '128Mi' } };

function container(name: string, volumes: Json[], own: Json): Json {
  return {
    name,
    image: `registry.lab.test/images/${name}:1.2.3`,
    imagePullPolicy: 'IfNotPresent',
    resources: RESOURCES,
    volumeMounts: mountsOf([...volumes, API_TOKEN]),
    terminationMessagePath: '/dev/termination-log',
    terminationMessagePolicy: 'File',
    securityContext: {
      capabilities: { drop: ['ALL'] },
      runAsUser: 1337,
      runAsNonRoot: true,
      readOnlyRootFilesystem: true,
      allowPrivilegeEscalation: false,
    },
    ...own,
  };
}

function probesOn(port: number): Json {
  const httpGet = { path: '/ready', port, scheme: 'HTTP' };
  const probe = { httpGet, timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3 };
  return { livenessProbe: probe, readinessProbe: probe, startupProbe: probe };
}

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

/** The shape in which `managedFields` names the fields of a value. */
function fieldsOf(value: Json): Json {
  if (typeof value !== 'object') return {};
  const keyOf = (key: string, item: Json): string =>
    Array.isArray(value) ? `k:${JSON.stringify({ name: item.name ?? item.type })}` : `f:${key}`;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [keyOf(key, item), fieldsOf(item)]));
}

function statusOf(host: string, containers: Json[], initContainers: Json[]): Json {
  const startedAt = timestamp(installedAt());
  const ofContainer = ({ name, image, volumeMounts }: Json): Json => ({
    name,
    state: name.endsWith('-init') ? { terminated: { exitCode: 0, startedAt } } : { running: { startedAt } },
    lastState: {},
    ready: true,
    restartCount: 0,
    image,
    imageID: `${image}@sha256:${hex()}`,
    containerID: `containerd://${hex()}`,
    allocatedResources: RESOURCES.requests,
    resources: RESOURCES,
    volumeMounts,
  });
  const types = ['PodReadyToStartContainers', 'Initialized', 'Ready', 'ContainersReady', 'PodScheduled'];
  return {
    phase: 'Running',
    conditions: types.map((type) => ({ type, status: 'True', lastProbeTime: '', lastTransitionTime: startedAt })),
    hostIP: LOOPBACK,
    podIP: host,
    podIPs: [{ ip: host }],
    startTime: startedAt,
    initContainerStatuses: initContainers.map(ofContainer),
    containerStatuses: containers.map(ofContainer),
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
      tolerations: ['not-ready', 'unreachable'].map((key) => ({
        key: `node.kubernetes.io/${key}`,
        operator: 'Exists',
        effect: 'NoExecute',
        tolerationSeconds: 300,
      })),
    },
    status,
  };
}
