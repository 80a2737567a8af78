import type { Pod } from '../kube/resources/pods.ts';
import type { Remedy } from '../model/remedy.ts';
import { shellWord } from '../model/text.ts';

/** A Deployment names its ReplicaSets after itself and the hash of their template. */
function deploymentOf({ metadata }: Pod): string | undefined {
  const suffix = `-${metadata.labels?.['pod-template-hash']}`;
  const replicaSet = metadata.ownerReferences?.find(({ kind, name }) => kind === 'ReplicaSet' && name.endsWith(suffix));
  return replicaSet?.name.slice(0, -suffix.length);
}

/** A rollout keeps a pod serving throughout. Deleting a webhook's only pod can block the creation of its successor. */
export function replacingPods(namespace: string, pod: Pod | undefined): string {
  if (!pod) return 'Otherwise replace the pods, one at a time.';
  const kubectl = `$ kubectl -n ${shellWord(namespace)}`;
  const deployment = deploymentOf(pod);
  if (deployment)
    return `Otherwise replace the pods:\n${kubectl} rollout restart ${shellWord(`deployment/${deployment}`)}`;
  const comesBack = pod.metadata.ownerReferences?.some(({ kind }) => kind !== 'Node');
  return comesBack
    ? `Otherwise replace the pods one at a time, starting with:\n${kubectl} delete pod ${shellWord(pod.metadata.name)}`
    : `Otherwise create ${pod.metadata.name} anew from its manifest. No controller owns it, so deleting it brings no new pod.`;
}

/** How to make pods serve what their Secret holds. `neverUpdated` has those whose copy of it cannot change. */
export function reloadRemedy(namespace: string, pods: readonly Pod[], neverUpdated: Record<string, unknown>): Remedy {
  return ({ replicas: [first] }) => {
    const pod = pods.find(({ metadata }) => metadata.name === first?.name);
    const cure =
      pod && Object.hasOwn(neverUpdated, pod.metadata.name)
        ? 'A reload cannot help. For a lasting cure, mount the Secret as a whole volume and have the server reload it.'
        : 'The server has not reloaded its certificate. One such as nginx reads it again only when it is told to. Make each pod named reload, if it can.';
    return `${cure} ${replacingPods(namespace, pod)}`;
  };
}
