import { containerOf, type Pod } from '../../kube/resources/pods.ts';
import type { Container } from '../../model/observation.ts';
import { byText } from '../../model/text.ts';
import type { Address } from '../../net/address.ts';

/** How a profile finds a component's pods. */
export interface PodProfile {
  namespace: string;
  /** What is asked of the API, which may serve several components with one list. */
  selector: string;
  label: readonly [key: string, value: string];
  container: string;
  port: number;
}

export interface StaticPod {
  pod: string;
  node: string;
  /** Absent until the pod has an address. */
  address?: Address;
  port: number;
  boundToLoopback: boolean;
  electionOff: boolean;
  container: Container;
}

/** One replica for each node, in the order of the nodes' names. */
export function replicasIn(pods: readonly Pod[], profile: PodProfile): StaticPod[] {
  const byNode = new Map<string, StaticPod>();
  const leavingFirst = pods.toSorted(
    (a, b) => (b.metadata.deletionTimestamp ?? 0) - (a.metadata.deletionTimestamp ?? 0),
  );
  for (const pod of leavingFirst) {
    const spec = pod.spec.containers.find(({ name }) => name === profile.container);
    const node = pod.spec.nodeName;
    if (!spec || !node || pod.metadata.labels?.[profile.label[0]] !== profile.label[1]) continue;
    const line = [...(spec.command ?? []), ...(spec.args ?? [])].join(' ');
    const declared = spec.ports?.map(({ containerPort }) => containerPort) ?? [];
    const flagged = Number(/--secure-port[= ](\d+)/.exec(line)?.[1] ?? profile.port);
    const port = declared.includes(flagged) ? flagged : (declared[0] ?? flagged);
    const host = pod.status?.podIP ?? pod.status?.hostIP;
    byNode.set(node, {
      pod: pod.metadata.name,
      node,
      address: host ? { host, port } : undefined,
      port,
      boundToLoopback: /--bind-address[= ](127\.|::1(\s|$)|localhost)/.test(line),
      electionOff: /--leader-elect=false/.test(line),
      container: containerOf(pod, profile.container, spec.image),
    });
  }
  return [...byNode.values()].sort((a, b) => byText(a.node, b.node));
}
