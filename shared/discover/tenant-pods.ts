import pLimit from 'p-limit';
import { listAll } from '../kube/namespaced-list.ts';
import type { Permission } from '../kube/permission.ts';
import { type Pod, podSchema, podState, podsPath } from '../kube/resources/pods.ts';
import { mountsBehind } from '../kube/resources/secret-mounts.ts';
import type { Area } from '../model/area.ts';
import type { NeverUpdated } from '../model/entry.ts';
import type { Probed } from '../model/probe.ts';
import type { RuleId } from '../model/rules.ts';
import { type ConnectedContext, recordProbe } from './context.ts';
import { lateRenewerOf } from './late-renewers.ts';
import { listingEverywhere } from './permissions.ts';
import { podPortKeys, readyReplicas } from './service-pods.ts';
import { type SelectingService, sharedPodsOf } from './shared-services.ts';
import type { Replica, Workload } from './workload.ts';

export const POD_RULES: RuleId[] = ['rotation-not-reflected', 'certificate-expired', 'certificate-untrusted'];

export function listingAllPods(purpose: string): Permission {
  const exposes = 'the specs of all pods, with their arguments and plain environment variables';
  return listingEverywhere('', 'pods', { purpose, exposes, rules: POD_RULES });
}

/** The pods of one namespace that are not ending. */
export type TenantPods = Probed<Pod[]> & { namespace: string; listAgain(): Promise<Pod[]> };

const LISTS_AT_ONCE = 8;

export const podListName = (area: Area, service = ''): string => `${area}/${service}`;

/** With a Service, only the pods that it selects. */
export async function listTenantPods(
  context: ConnectedContext,
  area: Area,
  namespace: string,
  service?: SelectingService,
): Promise<TenantPods> {
  const list = (): Promise<Pod[]> => listPodsIn(context, area, namespace, service?.selector);
  const label = service ? `the pods of Service ${namespace}/${service.name}` : `the pods in ${namespace}`;
  const ref = { kind: 'list', type: 'Pod', namespace, name: podListName(area, service?.name), label } as const;
  const shared = service && sharedPodsOf(context, namespace, service);
  const read = async (): Promise<Pod[]> => (await shared) ?? list();
  const pods = await recordProbe(context, { ref, area, namespace, rules: POD_RULES }, read());
  return { ...pods, namespace, listAgain: atMostOnce(list) };
}

export async function listPodsIn(
  context: ConnectedContext,
  area: Area,
  namespace: string,
  selector?: string,
): Promise<Pod[]> {
  const limited = await context.once(`pod-lists/${area}`, async () => pLimit(LISTS_AT_ONCE));
  const pods = await limited(() => listAll(context.cluster.api, podsPath(namespace, selector), podSchema));
  return pods.filter((pod) => podState(pod) !== 'ending');
}

export function atMostOnce(list: () => Promise<Pod[]>): () => Promise<Pod[]> {
  let listing: Promise<Pod[]> | undefined;
  return () => {
    listing ??= list();
    return listing;
  };
}

/** A pod, and its port that should serve a certificate. */
export interface PodPort {
  pod: Pod;
  port: number;
}

/** The parts of a workload whose replicas are the pods for which `portIn` gives a port. */
export function podWorkload(
  context: ConnectedContext,
  component: string,
  { namespace, value: pods = [], probe, listAgain }: TenantPods,
  portIn: (pod: Pod) => number | undefined,
  stateOf: (pod: Pod) => ReturnType<typeof podState> = podState,
): Omit<Workload, 'certificates' | 'remedies'> {
  const replicasIn = (listed: readonly Pod[]): Replica[] =>
    readyReplicas(context, { component, namespace, listedBy: probe }, listed, portIn, stateOf);
  return {
    component,
    namespace,
    membership: 'transient',
    replicas: replicasIn(pods),
    podPorts: podPortKeys(namespace, pods, portIn),
    renewer: lateRenewerOf(pods.filter((pod) => portIn(pod) !== undefined)),
    listAgain: async () => replicasIn(await listAgain()),
  };
}

export function podPorts(pods: readonly Pod[], portIn: (pod: Pod) => number | undefined): PodPort[] {
  return pods.flatMap((pod) => {
    const port = portIn(pod);
    return port === undefined ? [] : { pod, port };
  });
}

/** The pods that have a Secret only in a way that Kubernetes never updates. */
export function neverUpdatedIn(servers: readonly PodPort[], secret: string | undefined): NeverUpdated {
  return Object.fromEntries(
    servers.flatMap(({ pod, port }) => {
      const ways = mountsBehind(pod, port).flatMap((mount) => (mount.secret === secret ? mount.by : []));
      const way = ways.includes('volume') ? undefined : ways.find((each) => each === 'subPath' || each === 'env');
      return way ? [[pod.metadata.name, way]] : [];
    }),
  );
}
