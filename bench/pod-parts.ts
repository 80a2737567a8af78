import { randomBytes } from 'node:crypto';
import type { Json } from '../test/lab/api.ts';
import { timestamp } from '../test/lab/mirror-pod.ts';
import { LOOPBACK } from '../test/lab/ports.ts';
import { installedAt } from '../test/lab/workloads/mesh-pods.ts';

export const several = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));
export const hex = (): string => randomBytes(32).toString('hex');

/** Only the number and the size of these matter. */
export const variables = (prefix: string, plain: number, fromFields: number): Json[] => [
  ...several(plain, (index) => ({ name: `${prefix}_SETTING_${index}`, value: `value-of-setting-${index}` })),
  ...several(fromFields, (index) => ({
    name: `${prefix}_FIELD_${index}`,
    valueFrom: { fieldRef: { apiVersion: 'v1', fieldPath: 'metadata.name' } },
  })),
];
export const tokenVolume = (name: string): Json => ({
  name,
  projected: { sources: [{ serviceAccountToken: { expirationSeconds: 3607, path: 'token' } }], defaultMode: 420 },
});
const mountsOf = (volumes: Json[]): Json[] =>
  volumes.map(({ name }) => ({ name, mountPath: `/var/run/secrets/${name}` }));
export const API_TOKEN = tokenVolume('kube-api-access');
const RESOURCES = { limits: { cpu: '2', memory: '1Gi' }, requests: { cpu: '100m', memory: '128Mi' } };

export function container(name: string, volumes: Json[], own: Json): Json {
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

export function probesOn(port: number, scheme = 'HTTP'): Json {
  const httpGet = { path: '/ready', port, scheme };
  const probe = { httpGet, timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3 };
  return { livenessProbe: probe, readinessProbe: probe, startupProbe: probe };
}

export const TOLERATIONS = ['not-ready', 'unreachable'].map((key) => ({
  key: `node.kubernetes.io/${key}`,
  operator: 'Exists',
  effect: 'NoExecute',
  tolerationSeconds: 300,
}));

/** The shape in which `managedFields` names the fields of a value. */
export function fieldsOf(value: Json): Json {
  if (typeof value !== 'object') return {};
  const keyOf = (key: string, item: Json): string =>
    Array.isArray(value) ? `k:${JSON.stringify({ name: item.name ?? item.type })}` : `f:${key}`;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [keyOf(key, item), fieldsOf(item)]));
}

export function statusOf(host: string, containers: Json[], initContainers: Json[]): Json {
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
    conditions: types.map((type) => ({ type, status: 'True', lastTransitionTime: startedAt })),
    hostIP: LOOPBACK,
    podIP: host,
    podIPs: [{ ip: host }],
    startTime: startedAt,
    initContainerStatuses: initContainers.map(ofContainer),
    containerStatuses: containers.map(ofContainer),
  };
}
