import { randomUUID } from 'node:crypto';
import type { Api, Json } from '../api.ts';
import { containerId, IMAGE, mirrorAnnotations, timestamp } from '../mirror-pod.ts';
import { corePath, type Named } from '../objects.ts';
import { LOOPBACK } from '../ports.ts';

export type Mount = 'volume' | 'projected' | 'subPath' | 'env' | 'none';
export type OwnerKind = 'Deployment' | 'StatefulSet' | 'DaemonSet';

export const TLS_FOLDER = '/etc/tls';
const TEMPLATE_HASH = '6d4cf56db6';

/** A pod with one container, which gets a Secret in the given way. */
export function podTemplate(app: string, ports: Record<string, number>, secret: string, mount: Mount): Json {
  const keys = ['tls.crt', 'tls.key'];
  const fromSecret = (key: string) => ({ secretKeyRef: { name: secret, key } });
  const volume = { name: 'tls', secret: { secretName: secret } };
  const whole = [{ name: 'tls', mountPath: TLS_FOLDER }];
  const ways: Record<Mount, Json> = {
    volume: { volumes: [volume], volumeMounts: whole },
    projected: {
      volumes: [{ name: 'tls', projected: { sources: [{ secret: { name: secret } }] } }],
      volumeMounts: whole,
    },
    subPath: {
      volumes: [volume],
      volumeMounts: keys.map((key) => ({ name: 'tls', mountPath: `${TLS_FOLDER}/${key}`, subPath: key })),
    },
    env: { env: keys.map((key) => ({ name: key.replace('.', '_').toUpperCase(), valueFrom: fromSecret(key) })) },
    none: {},
  };
  const { volumes, ...inContainer } = ways[mount];
  const named = Object.entries(ports).map(([name, containerPort]) => ({ name, containerPort }));
  return {
    metadata: { labels: { app } },
    spec: { volumes, containers: [{ name: app, image: IMAGE, ports: named, ...inContainer }] },
  };
}

const suffixes = new Set<string>();

/** Random as a ReplicaSet's, and never the same twice. */
function newSuffix(): string {
  const suffix = randomUUID().slice(0, 5);
  if (suffixes.has(suffix)) return newSuffix();
  suffixes.add(suffix);
  return suffix;
}

/** How a controller of that kind marks and names its pods. The owner itself is not created. */
export function ownership(kind: OwnerKind, name: string) {
  const owner = kind === 'Deployment' ? { kind: 'ReplicaSet', name: `${name}-${TEMPLATE_HASH}` } : { kind, name };
  return {
    ownerReferences: [{ apiVersion: 'apps/v1', ...owner, uid: randomUUID(), controller: true }],
    labels: kind === 'Deployment' ? { 'pod-template-hash': TEMPLATE_HASH } : {},
    podName: (ordinal: number) => `${owner.name}-${kind === 'StatefulSet' ? ordinal : newSuffix()}`,
  };
}

export interface PodPlace extends Named {
  node: string;
  host: string;
}

/** Marks a template as that of a static pod. */
export function asMirror({ metadata, spec }: Json): Json {
  const annotations = { ...mirrorAnnotations(randomUUID().replaceAll('-', ''), new Date()), ...metadata.annotations };
  return { metadata: { ...metadata, annotations }, spec: { ...spec, hostNetwork: true } };
}

/** Creates a pod from a template, and reports it as running and ready, as a kubelet would. */
export async function createPod(api: Api, place: PodPlace, template: Json): Promise<void> {
  const { namespace, name, node } = place;
  await api('POST', corePath('pods', { namespace }), {
    metadata: { ...template.metadata, namespace, name },
    spec: { ...template.spec, nodeName: node },
  });
  await reportStarted(api, place, template);
}

/** Reports that the pod's containers have just started, on its present address. */
export async function reportStarted(api: Api, place: PodPlace, template: Json, restartCount = 0): Promise<void> {
  const containerStatuses = template.spec.containers.map(({ name, image }: Json) => ({
    name,
    image,
    imageID: image,
    containerID: containerId(randomUUID()),
    ready: true,
    started: true,
    restartCount,
    state: { running: { startedAt: timestamp() } },
  }));
  const hostIP = template.spec.hostNetwork ? place.host : LOOPBACK;
  await api('PATCH', `${corePath('pods', place)}/status`, {
    status: {
      phase: 'Running',
      hostIP,
      podIP: place.host,
      podIPs: [{ ip: place.host }],
      startTime: restartCount === 0 ? timestamp() : undefined,
      conditions: readiness(true),
      containerStatuses,
    },
  });
}

export async function reportReady(api: Api, pod: Named, ready: boolean): Promise<void> {
  const { status } = await api('GET', corePath('pods', pod));
  const containerStatuses = status.containerStatuses.map((container: Json) => ({ ...container, ready }));
  await api('PATCH', `${corePath('pods', pod)}/status`, {
    status: { conditions: readiness(ready), containerStatuses },
  });
}

/** With a grace period the pod stays listed as terminating, since no kubelet will finish it. */
export async function deletePod(api: Api, pod: Named, gracePeriodSeconds = 0): Promise<void> {
  await api('DELETE', corePath('pods', pod), { gracePeriodSeconds });
}

function readiness(ready: boolean): Json[] {
  const status = ready ? 'True' : 'False';
  return ['Ready', 'ContainersReady'].map((type) => ({ type, status, lastTransitionTime: timestamp() }));
}
