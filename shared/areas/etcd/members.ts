import { type ConnectedContext, recordProbe } from '../../discover/context.ts';
import { routeByPortForward, routeToReported } from '../../discover/routes.ts';
import type { Replica, RouteOption } from '../../discover/workload.ts';
import { containerOf, listPods, type Pod, type PodContainer } from '../../kube/resources/pods.ts';
import { LIMITS } from '../../model/limits.ts';
import type { Probed, ProbeId } from '../../model/probe.ts';
import type { RuleId } from '../../model/rules.ts';
import { byText } from '../../model/text.ts';
import { formatAddress } from '../../net/address.ts';
import { ProbeError } from '../../net/failure.ts';
import type { EtcdLayout } from './layouts.ts';
import { type EtcdUse, listenerOf } from './listeners.ts';

export const ETCD_RULES: RuleId[] = ['renewal-overdue', 'certificate-expired'];

export interface Member {
  node: string;
  pod: Pod;
  container: PodContainer;
}

/** One for each node, ready or not: a member whose certificate has expired is often not ready. */
export function listMembers(context: ConnectedContext, layout: EtcdLayout): Promise<Probed<Member[]>> {
  const listing = listPods(context.cluster, layout.namespace, layout.selector).then((pods) => {
    const members = pods.flatMap((pod) => {
      const { nodeName: node, containers } = pod.spec;
      const container = containers.find(({ name }) => name === layout.container);
      return node && container && !pod.metadata.deletionTimestamp ? [{ node, pod, container }] : [];
    });
    const byNode = new Map(members.map((member) => [member.node, member]));
    if (byNode.size > LIMITS.replicas)
      throw new ProbeError('broken', `it lists ${byNode.size} members, more than the limit of ${LIMITS.replicas}`);
    return [...byNode.values()].sort((a, b) => byText(a.node, b.node));
  });
  const ref = { kind: 'pods', component: layout.component } as const;
  return recordProbe(context, { ref, area: 'etcd', rules: ETCD_RULES }, listing);
}

/** The name under which a port is probed. Findings name the layout's component for both. */
export function componentAt({ component }: EtcdLayout, use: EtcdUse): string {
  return use === 'peer' ? `${component}-peer` : component;
}

/** One port of a member. Nothing if that port is not TLS. */
export function memberReplica(
  context: ConnectedContext,
  layout: EtcdLayout,
  { node, pod, container }: Member,
  use: EtcdUse,
  listedBy: ProbeId,
): Replica | undefined {
  const podIp = pod.status?.podIP ?? pod.status?.hostIP;
  const listener = listenerOf(container, use, podIp);
  if (!listener) return undefined;
  const { host, port, onLoopback } = listener;
  const { name } = pod.metadata;
  const address = host ? { host, port } : undefined;
  const direct = podIp && !address ? ON_LOOPBACK : routeToReported(context, address);
  const forwarded = onLoopback ? routeByPortForward(context, { namespace: layout.namespace, name }, port) : [];
  return {
    ref: { kind: 'on-node', component: componentAt(layout, use), node },
    name,
    node,
    address: address && formatAddress(address),
    host,
    listedBy,
    routes: [direct, ...forwarded],
    container: containerOf(pod, container.name, container.image),
    duplicate: use === 'peer',
  };
}

const ON_LOOPBACK: RouteOption = {
  name: 'direct',
  failure: { kind: 'no-route', code: 'replica-on-loopback', cause: 'its only https address is on loopback' },
};
