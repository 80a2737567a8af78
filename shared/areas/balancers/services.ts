import type { ConnectedContext } from '../../discover/context.ts';
import { isExcluded, namespaceFilter, optOutProbe, optsOut } from '../../discover/tenants.ts';
import { publishedAddresses } from '../../kube/resources/ingresses.ts';
import { AWS_CERTIFICATES, balancerPortsOf } from '../ingress/balancers.ts';
import { listServices } from '../ingress/services.ts';
import { arnsIn, type Frontend, IN_AREA } from './frontend.ts';

/** The ports on which the balancer of a Service ends TLS. */
export async function serviceFrontends(context: ConnectedContext): Promise<Frontend[]> {
  const { all, dependsOn } = await listServices(context, IN_AREA);
  // If this fails, so have the lists of Ingresses and Gateways, and the area is unknown.
  const isWanted = await namespaceFilter(context).catch(() => () => true);
  return all.flatMap((service) => {
    const { metadata: owner } = service;
    const ports = balancerPortsOf(service);
    const isLeftOut = (): boolean =>
      isExcluded(context, isWanted, owner.namespace) || optsOut(context, 'Service', owner);
    if (ports.length === 0 || isLeftOut()) return [];
    const [address] = publishedAddresses(service);
    const named = arnsIn(owner.annotations[AWS_CERTIFICATES]);
    const probes = [
      optOutProbe('Service', owner),
      optOutProbe('Namespace', { name: owner.namespace }),
      ...dependsOn(owner.namespace),
    ];
    const listener = named.length > 0 ? 'required' : 'declared';
    return ports.map(
      ({ port }): Frontend => ({
        type: 'Service',
        owner,
        address,
        port,
        listener,
        hosts: [],
        named,
        dependsOn: probes,
      }),
    );
  });
}
