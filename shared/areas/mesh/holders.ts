import type { ConnectedContext } from '../../discover/context.ts';
import { deploymentOf } from '../../discover/pod-remedies.ts';
import { routeToReported } from '../../discover/routes.ts';
import { optOutProbe } from '../../discover/tenants.ts';
import type { PlannedHolder, RouteOption } from '../../discover/workload.ts';
import type { LeafHolder } from '../../model/issued-leaves.ts';
import { probeId } from '../../model/probe.ts';
import { command, type Remedy } from '../../model/remedy.ts';
import { AREA } from './facts.ts';
import type { MeshPods } from './list-pods.ts';
import { ISTIO_PROXY, LINKERD_PROXY } from './pod-fields.ts';
import type { MeshPod } from './pods.ts';

type Owned = Pick<MeshPod, 'metadata'>;

const ROLLED_OUT = ['Deployment', 'StatefulSet', 'DaemonSet'];

function ownerOf({ metadata }: Owned): { kind: string; name: string } {
  const deployment = deploymentOf({ metadata });
  if (deployment) return { kind: 'Deployment', name: deployment };
  return metadata.ownerReferences?.find(({ kind }) => kind !== 'Node') ?? { kind: 'Pod', name: metadata.name };
}

/** As in `Deployment shop/web`. */
export function workloadOf(pod: Owned): string {
  const { kind, name } = ownerOf(pod);
  return `${kind} ${pod.metadata.namespace}/${name}`;
}

/** How to replace the pods of a pod's workload. */
export function restartOf(pod: Owned): Remedy {
  const { namespace, name: podName } = pod.metadata;
  const { kind, name } = ownerOf(pod);
  if (ROLLED_OUT.includes(kind))
    return [command`kubectl -n ${namespace} rollout restart ${kind.toLowerCase()}/${name}`];
  if (kind === 'Pod')
    return [`Create the pod ${namespace}/${podName} anew from its manifest, since no controller owns it.`];
  if (kind === 'Job') return [`Let the Job ${namespace}/${name} finish, or start it anew.`];
  return [
    `Replace the pods of ${workloadOf(pod)} one at a time, starting with:`,
    command`kubectl -n ${namespace} delete pod ${podName}`,
  ];
}

function restartZtunnel({ metadata: { namespace, name } }: Owned): Remedy {
  return [
    "Replacing a node's ztunnel breaks the open connections of every ambient pod on that node:",
    command`kubectl -n ${namespace} delete pod ${name}`,
  ];
}

function keeperIn(pod: MeshPod): LeafHolder['keeper'] {
  const { namespace, name } = pod.metadata;
  if (pod.kind === 'ambient')
    return {
      workload: `the ztunnel on ${pod.node}`,
      // That ztunnel was not found, so its leaves may be of any age.
      startedAt: 0,
      readLog: () => [`Read the log of the ztunnel on the node ${pod.node}.`],
      restart: () => [],
    };
  const container = pod.kind === 'linkerd' ? LINKERD_PROXY : ISTIO_PROXY;
  return {
    workload: pod.kind === 'ztunnel' ? `the ztunnel on ${pod.node}` : workloadOf(pod),
    startedAt: pod.startedAt,
    readLog: () => [command`kubectl -n ${namespace} logs ${name} -c ${container} --tail=50`],
    restart: () => (pod.kind === 'ztunnel' ? restartZtunnel(pod) : restartOf(pod)),
  };
}

interface HolderParts extends Pick<PlannedHolder, 'roots' | 'handshake'> {
  /** The pod whose proxy keeps the leaf. */
  keptIn: MeshPod;
}

/** A pod that is not ready is not asked. */
export function holderOf(
  { dependsOn }: MeshPods,
  pod: MeshPod,
  { roots, handshake, keptIn }: HolderParts,
): PlannedHolder {
  const { namespace, name } = pod.metadata;
  return {
    probe: probeId({ kind: 'in-pod', component: `${AREA} proxy`, namespace, pod: name }),
    namespace,
    name,
    dependsOn: [...dependsOn(namespace), optOutProbe('Pod', pod.metadata)],
    roots,
    keeper: keeperIn(keptIn),
    handshake: pod.state === 'serving' ? handshake : undefined,
  };
}

export function directRouteTo(context: ConnectedContext, { address }: MeshPod, port: number): RouteOption {
  return routeToReported(context, address === undefined ? undefined : { host: address, port });
}
