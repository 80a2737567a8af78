import dns from 'node:dns/promises';
import { isIP } from 'node:net';
import { portForwardRoute } from '../kube/port-forward.ts';
import { type Address, formatAddress, isLoopback, refusalToDial } from '../net/address.ts';
import { directRoute, type Route } from '../net/dial.ts';
import { ProbeError } from '../net/failure.ts';
import { type Preamble, withPreamble } from '../net/preamble.ts';
import type { ConnectedContext, ProbeContext } from './context.ts';
import { isGranted } from './opt-ins.ts';
import { apiserverRunsHere } from './this-machine.ts';
import type { Replica, ReplicaList, RouteOption } from './workload.ts';

/** To an address that the user gave. */
export function routeToConfigured({ access, server }: ProbeContext, address: Address): RouteOption {
  return { name: 'direct', value: directRoute(address, access?.proxyFor(address.host, address.port), server?.ca) };
}

/** To an address in the status of a pod or a node, unless the address policy refuses it. */
export function routeToReported(
  context: ConnectedContext,
  address: Address | undefined,
  clusterIsLocal = context.cluster.server.isLoopback,
): RouteOption {
  const refusal = address && refusalToDial(address, clusterIsLocal);
  if (address && !refusal) return routeToConfigured(context, address);
  const cause = address ? `${formatAddress(address)} is not dialled, since ${refusal}` : 'its pod has no address yet';
  return { name: 'direct', failure: { kind: 'no-route', cause } };
}

/**
 * To a name or an address that a tenant gave. A name is resolved first, and the address policy applies to each result.
 * A loopback address there means the apiserver's machine, which need not be ours.
 */
export function routeToReportedHost(context: ConnectedContext, { host, port }: Address): RouteOption {
  if (isIP(host) && !isLoopback(host)) return routeToReported(context, { host, port });
  let turn = 0;
  const open: Route['open'] = async (onCancel) => {
    const addresses = await context.once(`lookup/${host}`, () => addressesOf(host));
    const routes = await routesToResolved(context, addresses, port);
    const allowed = routes.flatMap(({ ip, route: { value } }) => (value ? [{ route: value, family: isIP(ip) }] : []));
    const preferred = allowed.filter(({ family }) => family === allowed[0]?.family);
    const chosen = preferred[turn++ % preferred.length];
    if (!chosen) throw new ProbeError('no-route', routes[0]?.route.failure?.cause ?? 'the name does not resolve');
    return chosen.route.open(onCancel);
  };
  return { name: 'direct', value: { label: formatAddress({ host, port }), open } };
}

/** In the order that the system prefers. */
export async function addressesOf(name: string): Promise<string[]> {
  return (await dns.lookup(name, { all: true })).map(({ address }) => address);
}

/** To each address that a tenant's name has resolved to. */
export async function routesToResolved(
  context: ConnectedContext,
  addresses: readonly string[],
  port: number,
): Promise<{ ip: string; route: RouteOption }[]> {
  const { value: isLocal, failure } = addresses.some(isLoopback) ? await apiserverRunsHere(context) : { value: false };
  if (failure) throw new ProbeError('no-route', `the apiserver did not say where it runs: ${failure.cause}`);
  return addresses.map((ip) => ({ ip, route: routeToReported(context, { host: ip, port }, isLocal) }));
}

/** A port-forward that is tried only where the namespace has opted in. */
export function routeByOptInPortForward(
  context: ConnectedContext,
  pod: { namespace: string; name: string },
  port: number,
): RouteOption[] {
  return routeByPortForward(context, pod, port).map(({ name, value: route }) => ({
    name,
    value: {
      label: route.label,
      async open(onCancel) {
        if (await isGranted(context, 'port-forward-in', pod.namespace)) return route.open(onCancel);
        throw new ProbeError('forbidden', 'it is not in use in this namespace', { code: 'port-forward-not-in-use' });
      },
    },
  }));
}

/** None if the configuration skips port-forward. */
export function routeByPortForward(
  { spec, cluster }: ConnectedContext,
  pod: { namespace: string; name: string },
  port: number,
): { name: 'port-forward'; value: Route }[] {
  return spec.skip.includes('port-forward')
    ? []
    : [{ name: 'port-forward', value: portForwardRoute(cluster.api, pod, port) }];
}

/** The same replicas, with routes that first send what their port expects before the handshake. */
export function withPreambles(
  { replicas, podPorts, listAgain, renewer }: ReplicaList,
  preamble: Preamble,
): ReplicaList {
  const prepared = (replica: Replica): Replica => ({
    ...replica,
    routes: replica.routes.map((route) =>
      route.value ? { ...route, value: withPreamble(route.value, preamble) } : route,
    ),
  });
  return {
    replicas: replicas.map(prepared),
    podPorts,
    renewer,
    listAgain: listAgain && (async () => (await listAgain()).map(prepared)),
  };
}
