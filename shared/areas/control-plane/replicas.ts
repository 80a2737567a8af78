import { type ConnectedContext, recordProbe } from '../../discover/context.ts';
import type { ComponentProfile } from '../../discover/distributions/profile.ts';
import { askOfPods } from '../../discover/distributions/read-pods.ts';
import { type PodProfile, replicasIn, type StaticPod } from '../../discover/distributions/static-pod-replicas.ts';
import { routeByPortForward, routeToReported } from '../../discover/routes.ts';
import type { Replica, RouteOption } from '../../discover/workload.ts';
import { readApiserverAddresses } from '../../kube/resources/endpoint-slice.ts';
import { APISERVER } from '../../model/cluster.ts';
import { LIMITS } from '../../model/limits.ts';
import type { Probed, ProbeId } from '../../model/probe.ts';
import type { RuleId } from '../../model/rules.ts';
import { formatAddress, isLoopback } from '../../net/address.ts';
import { ProbeError } from '../../net/failure.ts';

export const POD_RULES: RuleId[] = ['crash-looping', 'restart-on-rotation', 'restart-needed'];

/** A component's static pods or, where those cannot be listed, the addresses that the apiservers advertise. */
export function listReplicas(context: ConnectedContext, component: ComponentProfile): Promise<Replica[]> {
  const { name, pods, endpointSlice } = component;
  return context.once(`replicas/${name}`, async () => {
    const listing = await listStaticPods(context, component);
    if (!pods || !listing) return endpointSlice ? listByAddress(context) : [];
    const { podsListed } = context.memory;
    const neverAllowed = listing.failure?.kind === 'forbidden' && !podsListed.includes(name);
    if (neverAllowed && endpointSlice) return listByAddress(context);
    if (listing.value) context.memory.podsListed = [...new Set([...podsListed, name])].sort();
    if (listing.value?.length === 0) {
      const failure = { kind: 'absent', cause: `${pods.namespace} has no pod of it` } as const;
      context.probes.push({ ref: { kind: 'replicas', component: name }, rules: POD_RULES, failure });
    }
    return (listing.value ?? []).map((pod) => staticPodReplica(context, name, pods, pod, listing.probe));
  });
}

export async function listStaticPods(
  context: ConnectedContext,
  { name, pods, otherPods }: Pick<ComponentProfile, 'name' | 'pods' | 'otherPods'>,
): Promise<Probed<StaticPod[]> | undefined> {
  if (!pods) return undefined;
  const list = (profile: PodProfile): Promise<StaticPod[]> =>
    askOfPods(context, context.cluster, { ...profile, name, answer: (all) => withinLimit(replicasIn(all, profile)) });
  const listing = list(pods).then((found) => (found.length === 0 && otherPods ? list(otherPods) : found));
  return recordProbe(context, { ref: { kind: 'pods', component: name }, rules: POD_RULES }, listing);
}

async function listByAddress(context: ConnectedContext): Promise<Replica[]> {
  const reading = readApiserverAddresses(context.cluster).then(withinLimit);
  const { value = [], probe } = await recordProbe(context, { ref: { kind: 'apiserver-addresses' } }, reading);
  return value.map((at) => {
    const address = formatAddress(at);
    const ref = { kind: 'at-address', component: APISERVER, address } as const;
    return { ref, name: address, address, listedBy: probe, routes: [routeToReported(context, at)] };
  });
}

function withinLimit<T>(replicas: T[]): T[] {
  if (replicas.length <= LIMITS.replicas) return replicas;
  throw new ProbeError('broken', `it lists ${replicas.length} replicas, more than the limit of ${LIMITS.replicas}`);
}

const ON_LOOPBACK: RouteOption = {
  name: 'direct',
  failure: { kind: 'no-route', code: 'replica-on-loopback', cause: "it listens only on its node's loopback address" },
};

function staticPodReplica(
  context: ConnectedContext,
  component: string,
  { namespace }: PodProfile,
  { pod, node, address, port, boundToLoopback, container, electionOff }: StaticPod,
  listedBy: ProbeId,
): Replica {
  const onAnotherMachine = !(address && isLoopback(address.host));
  const direct = boundToLoopback && onAnotherMachine ? ON_LOOPBACK : routeToReported(context, address);
  return {
    ref: { kind: 'on-node', component, node },
    name: pod,
    node,
    address: address && formatAddress(address),
    listedBy,
    routes: [direct, ...routeByPortForward(context, { namespace, name: pod }, port)],
    container,
    electionOff: electionOff || undefined,
  };
}
