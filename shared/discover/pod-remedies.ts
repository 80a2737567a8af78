import type { Pod } from '../kube/resources/pods.ts';
import { command, type Remedy, type RemedyTemplate, startingWith } from '../model/remedy.ts';

/** A Deployment names its ReplicaSets after itself and the hash of their template. */
export function deploymentOf({ metadata }: Pick<Pod, 'metadata'>): string | undefined {
  const suffix = `-${metadata.labels?.['pod-template-hash']}`;
  const replicaSet = metadata.ownerReferences?.find(({ kind, name }) => kind === 'ReplicaSet' && name.endsWith(suffix));
  return replicaSet?.name.slice(0, -suffix.length);
}

/** A rollout keeps a pod serving throughout. Deleting a webhook's only pod can block the creation of its successor. */
export function replacingPods(namespace: string, pod: Pod | undefined): Remedy {
  if (!pod) return ['Otherwise replace the pods, one at a time.'];
  const { name, ownerReferences } = pod.metadata;
  const deployment = deploymentOf(pod);
  if (deployment)
    return ['Otherwise replace the pods:', command`kubectl -n ${namespace} rollout restart deployment/${deployment}`];
  const comesBack = ownerReferences?.some(({ kind }) => kind !== 'Node');
  return comesBack
    ? ['Otherwise replace the pods one at a time, starting with:', command`kubectl -n ${namespace} delete pod ${name}`]
    : [`Otherwise create ${name} anew from its manifest. No controller owns it, so deleting it brings no new pod.`];
}

/** How to make pods serve what their Secret holds. `neverUpdated` has those whose copy of it cannot change. */
export function reloadRemedy(
  namespace: string,
  pods: readonly Pod[],
  neverUpdated: Record<string, unknown>,
): RemedyTemplate {
  return ({ replicas: [first] }) => {
    const pod = pods.find(({ metadata }) => metadata.name === first?.name);
    const cure =
      pod && Object.hasOwn(neverUpdated, pod.metadata.name)
        ? 'A reload cannot help. For a lasting cure, mount the Secret as a whole volume and have the server reload it.'
        : 'The server has not reloaded its certificate. One such as nginx reads it again only when it is told to. Make each pod named reload, if it can.';
    return startingWith(cure, replacingPods(namespace, pod));
  };
}
