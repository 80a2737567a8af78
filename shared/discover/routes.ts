import { portForwardRoute } from '../kube/port-forward.ts';
import { type Address, formatAddress, refusalToDial } from '../net/address.ts';
import { directRoute } from '../net/dial.ts';
import type { ConnectedContext, ProbeContext } from './context.ts';
import type { RouteOption } from './workload.ts';

/** To an address that the user gave. */
export function routeToConfigured({ access, server }: ProbeContext, address: Address): RouteOption {
  return { name: 'direct', value: directRoute(address, access?.proxyFor(address.host, address.port), server?.ca) };
}

/** To an address that the cluster gave, unless the address policy refuses it. */
export function routeToReported(context: ConnectedContext, address: Address | undefined): RouteOption {
  const refusal = address && refusalToDial(address, context.cluster.server.isLoopback);
  if (address && !refusal) return routeToConfigured(context, address);
  const cause = address ? `${formatAddress(address)} is not dialled, since ${refusal}` : 'its pod has no address yet';
  return { name: 'direct', failure: { kind: 'no-route', cause } };
}

/** None if the configuration skips port-forward. */
export function routeByPortForward(
  { spec, cluster }: ConnectedContext,
  pod: { namespace: string; name: string },
  port: number,
): RouteOption[] {
  return spec.skip.includes('port-forward')
    ? []
    : [{ name: 'port-forward', value: portForwardRoute(cluster.api, pod, port) }];
}
