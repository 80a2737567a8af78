import { createHash } from 'node:crypto';
import type { Json } from './api.ts';
import { COMPONENTS } from './components.ts';
import type { Layout } from './options.ts';
import { LOOPBACK } from './ports.ts';
import type { Replica } from './replica.ts';

export const IMAGE = 'images.lab.test/control-plane:1';

/** One run of a replica's process. */
export interface Container {
  id: string;
  startedAt: Date;
  command: string[];
  exit?: { code: number; at: Date; logTail: string };
}

/** What a kubelet knows of a static pod. It outlives the mirror pod, and a new revision replaces it. */
export interface StaticPod {
  revision: number;
  hash: string;
  seenAt: Date;
  containers: Container[];
}

export function timestamp(date = new Date()): string {
  return date.toISOString().replace(/\.\d+Z$/, 'Z');
}

export function mirrorAnnotations(hash: string, seenAt: Date): Record<string, string> {
  return {
    'kubernetes.io/config.hash': hash,
    'kubernetes.io/config.mirror': hash,
    'kubernetes.io/config.seen': seenAt.toISOString(),
    'kubernetes.io/config.source': 'file',
  };
}

export function mirrorPod(layout: Layout, replica: Replica, pod: StaticPod, port: number): Json {
  const { component, name, node } = replica;
  const labels =
    layout === 'kubeadm'
      ? { component, tier: 'control-plane' }
      : { ...COMPONENTS[component].labels, revision: String(pod.revision) };
  const command = pod.containers[0]?.command.map((word) => word.replace(/^(--secure-port=).*/, `$1${port}`));
  const ports = [{ containerPort: port, hostPort: port, protocol: 'TCP' }];
  return {
    metadata: { name, labels, annotations: mirrorAnnotations(pod.hash, pod.seenAt) },
    spec: {
      nodeName: node,
      hostNetwork: true,
      tolerations: [{ operator: 'Exists' }],
      containers: [
        { name: component, image: IMAGE, command, ports, terminationMessagePolicy: 'FallbackToLogsOnError' },
        ...sidecars(layout, replica).map((name) => ({ name, image: IMAGE })),
      ],
    },
  };
}

export function mirrorPodStatus(layout: Layout, replica: Replica, pod: StaticPod): Json {
  const [current, previous] = pod.containers.toReversed();
  const ready = replica.ready;
  const common = { image: IMAGE, imageID: IMAGE };
  const main = {
    ...common,
    name: replica.component,
    containerID: current?.id,
    ready,
    started: !current?.exit,
    restartCount: Math.max(pod.containers.length - 1, 0),
    // Between two runs a kubelet shows the one that just ended as the last state.
    ...(current?.exit
      ? { state: { waiting: { reason: 'CrashLoopBackOff' } }, lastState: terminated(current) }
      : { state: { running: { startedAt: timestamp(current?.startedAt) } }, lastState: terminated(previous) }),
  };
  const others = sidecars(layout, replica).map((name) => ({
    ...common,
    name,
    containerID: containerId(pod.hash + name),
    ready: true,
    started: true,
    restartCount: 0,
    state: { running: { startedAt: timestamp(pod.seenAt) } },
  }));
  const lastTransitionTime = timestamp(current?.exit?.at ?? current?.startedAt);
  return {
    ...hostNetworkStatus('Running'),
    startTime: timestamp(pod.seenAt),
    conditions: ['Ready', 'ContainersReady'].map((type) => ({
      type,
      status: ready ? 'True' : 'False',
      lastTransitionTime,
    })),
    containerStatuses: [main, ...others].sort((a, b) => a.name.localeCompare(b.name)),
  };
}

export function hostNetworkStatus(phase: string): Json {
  return { phase, hostIP: LOOPBACK, podIP: LOOPBACK, podIPs: [{ ip: LOOPBACK }] };
}

export function containerId(seed: string): string {
  return `cri-o://${createHash('sha256').update(seed).digest('hex')}`;
}

function sidecars(layout: Layout, { component }: Replica): readonly string[] {
  return layout === 'openshift' ? COMPONENTS[component].sidecars : [];
}

function terminated(container: Container | undefined): Json {
  if (!container?.exit) return {};
  const { code, at, logTail } = container.exit;
  return {
    terminated: {
      exitCode: code,
      ...(code === 0 ? { reason: 'Completed' } : { reason: 'Error', message: logTail }),
      startedAt: timestamp(container.startedAt),
      finishedAt: timestamp(at),
      containerID: container.id,
    },
  };
}
