import type { ConnectedContext } from '../../discover/context.ts';
import { optOutProbe } from '../../discover/tenants.ts';
import { GATEWAY_GROUP, type Listener, listenerCondition } from '../../kube/resources/gateways.ts';
import { balancerPortsOf } from '../ingress/balancers.ts';
import { listClasses } from '../ingress/classes.ts';
import { isCloudClass } from '../ingress/controllers.ts';
import { listGateways } from '../ingress/gateways.ts';
import { listServices } from '../ingress/services.ts';
import { type Frontend, IN_AREA } from './frontend.ts';

function endsTls({ protocol, tls }: Listener): boolean {
  return (protocol === 'HTTPS' || protocol === 'TLS') && tls?.mode !== 'Passthrough';
}

/** The listeners of a cloud's Gateways, and those of a proxy on a port where its Service's balancer ends TLS. */
export async function gatewayFrontends(context: ConnectedContext): Promise<Frontend[]> {
  const { items, dependsOn } = await listGateways(context, IN_AREA);
  if (items.length === 0) return [];
  const [classes, services] = await Promise.all([
    listClasses(context, 'GatewayClass', GATEWAY_GROUP, IN_AREA),
    listServices(context, IN_AREA),
  ]);
  return items.flatMap((gateway) => {
    const { metadata: owner, spec, status } = gateway;
    const address = status?.addresses?.[0]?.value;
    const isOfCloud = isCloudClass(classes.named(spec.gatewayClassName));
    const candidates = isOfCloud || !address ? [] : services.at([address]);
    return spec.listeners.flatMap((listener): Frontend[] => {
      const { port, hostname } = listener;
      const service = candidates.find((each) => balancerPortsOf(each).some((secure) => secure.port === port));
      // With no hostname, a proxy's listener adds nothing to its Service.
      const isTaken = isOfCloud ? endsTls(listener) : service !== undefined && hostname !== undefined;
      if (!isTaken || listenerCondition(gateway, listener, 'Accepted')?.status === 'False') return [];
      const probes = [
        optOutProbe('Gateway', owner),
        ...dependsOn(owner.namespace),
        ...classes.dependsOn,
        ...(service ? services.dependsOn(service.metadata.namespace) : []),
      ];
      const hosts = hostname ? [{ name: hostname, tls: 'required' } as const] : [];
      return [{ type: 'Gateway', owner, address, port, listener: 'declared', hosts, named: [], dependsOn: probes }];
    });
  });
}
