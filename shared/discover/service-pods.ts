import { listAll } from '../kube/namespaced-list.ts';
import { containerOf, type Pod, podSchema, type podState, podsPath, readinessOf } from '../kube/resources/pods.ts';
import { portOf, readService, selectorOf, targetPortIn } from '../kube/resources/services.ts';
import { hasSidecarBefore } from '../kube/resources/sidecars.ts';
import type { Endpoint } from '../model/cluster.ts';
import type { ProbeId } from '../model/probe.ts';
import { byText } from '../model/text.ts';
import { MINUTE } from '../model/time.ts';
import { formatAddress } from '../net/address.ts';
import { type ConnectedContext, type Probe, recordGap, recordProbe } from './context.ts';
import { lateRenewerOf } from './late-renewers.ts';
import { routeByOptInPortForward, routeByPortForward, routeToReported } from './routes.ts';
import type { Replica, ReplicaList } from './workload.ts';

export interface ServicePods extends ReplicaList {
  /** The probes that the list of replicas rests on. */
  dependsOn: ProbeId[];
}

/** The ready pods that a Service selects, each with the port that the Service's port leads to. */
export async function podsBehind(
  context: ConnectedContext,
  component: string,
  { namespace, name, port: wanted }: NonNullable<Endpoint['service']>,
  probe: Omit<Probe, 'ref'>,
): Promise<ServicePods> {
  const { cluster } = context;
  const reading = readService(cluster, namespace, name).then((service) => ({
    selector: selectorOf(service),
    port: portOf(service, wanted),
  }));
  const key = wanted === undefined ? undefined : `port ${wanted}`;
  const serviceRef = { kind: 'object', type: 'Service', namespace, name, key } as const;
  const service = await recordProbe(context, { ...probe, ref: serviceRef }, reading);
  if (!service.value) return { replicas: [], dependsOn: [service.probe] };

  const { selector, port } = service.value;
  const label = `the pods of Service ${namespace}/${name}`;
  const list = (): Promise<Pod[]> => listAll(cluster.api, podsPath(namespace, selector), podSchema);
  const ref = { kind: 'list', type: 'Pod', namespace, name, label } as const;
  const listing = await recordProbe(context, { ...probe, ref, parents: [service.probe] }, list());
  const owner = { component, namespace, configured: probe.configured, listedBy: listing.probe };
  const replicasIn = (pods: readonly Pod[]): Replica[] =>
    readyReplicas(context, owner, pods, (pod) => targetPortIn(pod, port), readinessOf);

  const replicas = replicasIn(listing.value ?? []);
  const gap = { name: `pods/${namespace}/${name}`, label, cause: 'none is ready and has that port' };
  if (listing.value && replicas.length === 0) recordGap(context, { ...probe, ...gap, configured: false });
  return {
    replicas,
    podPorts: podPortKeys(namespace, listing.value ?? [], (pod) => targetPortIn(pod, port)),
    renewer: lateRenewerOf(listing.value ?? []),
    listAgain: async () => replicasIn(await list()),
    dependsOn: [service.probe, listing.probe],
  };
}

export function podPortKey(namespace: string, pod: string, port: number | string): string {
  return `${namespace}/${pod}:${port}`;
}

export function podPortKeys(
  namespace: string,
  pods: readonly Pod[],
  portIn: (pod: Pod) => number | undefined,
): string[] {
  return pods.flatMap((pod) => {
    const port = portIn(pod);
    return port === undefined ? [] : podPortKey(namespace, pod.metadata.name, port);
  });
}

const START_UP_TIME = MINUTE;

interface PodOwner {
  component: string;
  namespace: string;
  listedBy: ProbeId;
  configured?: boolean;
}

/** The pods that are to be asked, by name. Those that are not ready or have opted out are recorded as skipped. */
export function readyReplicas(
  context: ConnectedContext,
  owner: PodOwner,
  pods: readonly Pod[],
  portIn: (pod: Pod) => number | undefined,
  stateOf: (pod: Pod) => ReturnType<typeof podState>,
): Replica[] {
  const { component, namespace, listedBy } = owner;
  const replicas: Replica[] = [];
  for (const pod of pods) {
    const port = portIn(pod);
    if (port === undefined) continue;
    const state = stateOf(pod);
    if (state === 'serving') replicas.push(podReplica(context, owner, pod, port));
    if (state === 'serving' || state === 'ending') continue;
    const ref = { kind: 'in-pod', component, namespace, pod: pod.metadata.name } as const;
    context.probes.push({ ref, parents: [listedBy], skipped: state === 'ignored' ? 'annotation' : state });
  }
  return replicas.sort((a, b) => byText(a.name, b.name));
}

function podReplica(
  context: ConnectedContext,
  { component, namespace, configured, listedBy }: PodOwner,
  pod: Pod,
  port: number,
): Replica {
  const { name } = pod.metadata;
  const address = { host: pod.status?.podIP ?? '', port };
  const { containers } = pod.spec;
  const own =
    containers.find(({ ports }) => ports?.some(({ containerPort }) => containerPort === port)) ?? containers[0];
  const forward = configured ? routeByPortForward : routeByOptInPortForward;
  const container = own && containerOf(pod, own.name, own.image);
  const age = context.now + (context.deadline.clockOffset() ?? 0) - (container?.startedAt ?? 0);
  return {
    ref: { kind: 'in-pod', component, namespace, pod: name },
    name,
    listedBy,
    node: pod.spec.nodeName,
    address: formatAddress(address),
    routes: [routeToReported(context, address), ...forward(context, { namespace, name }, port)],
    container: container && { ...container, ready: true, revision: undefined },
    hasSidecar: hasSidecarBefore(pod, port) || undefined,
    mayNotListenYet: readinessOf(pod) !== 'serving' || (!own?.readinessProbe && age < START_UP_TIME),
  };
}
