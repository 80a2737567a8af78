import { isIPv4 } from 'node:net';
import { type ConnectedContext, recordProbe } from '../../discover/context.ts';
import { addressesOf, routesToResolved, routeToReportedHost } from '../../discover/routes.ts';
import type { Replica, Workload } from '../../discover/workload.ts';
import { type ProbeId, probeId } from '../../model/probe.ts';
import { distinct } from '../../model/text.ts';
import { formatAddress } from '../../net/address.ts';
import { ProbeError, probeError } from '../../net/failure.ts';
import { isElbName } from '../ingress/balancers.ts';
import { IN_AREA, type UsedPort } from './frontend.ts';

/** An ALB's or a classic balancer's name gives no more than this. With `all.` before it, it gives every address. */
const MOST_IN_AN_ANSWER = 8;

export type Servers = Pick<Workload, 'replicas' | 'listAgain' | 'published'> & { dependsOn: ProbeId[] };

/** Each address of an AWS balancer is a replica. Another cloud's address stands for servers that cannot be told apart. */
export async function serversOf(context: ConnectedContext, used: UsedPort): Promise<Servers> {
  const { address: name, port, component, namespace } = used;
  if (!isElbName(name)) {
    const at = { host: name, port };
    const published = { name: formatAddress(at), route: routeToReportedHost(context, at) };
    return { replicas: [], published, dependsOn: [] };
  }

  const label = `the addresses of the load balancer ${component}`;
  const ref = { kind: 'object', type: 'Addresses', name, label } as const;
  const replicasAt = async (resolving: Promise<string[]>): Promise<Replica[]> =>
    (await routesToResolved(context, await resolving, port)).map(({ ip, route }) => {
      const address = formatAddress({ host: ip, port });
      const place = { kind: 'at-address', component, address } as const;
      return { ref: place, name: address, address, listedBy: probeId(ref), routes: [route] };
    });
  const resolving = context.once(`balancers/addresses/${name}`, () => resolve(context, name));
  const { value: replicas = [], probe } = await recordProbe(
    context,
    { ...IN_AREA, ref, namespace },
    replicasAt(resolving),
  );
  return { replicas, listAgain: () => replicasAt(resolve(context, name)), dependsOn: [probe] };
}

async function resolve({ deadline }: ConnectedContext, name: string): Promise<string[]> {
  const lookUp = async (): Promise<string[]> => {
    const some = await ofOneFamily(name);
    if (some.length < MOST_IN_AN_ANSWER) return some;
    // After any other failure, an address that is left out would pass for one that has gone.
    return ofOneFamily(`all.${name}`).catch((error) => (error?.code === 'ENOTFOUND' ? some : Promise.reject(error)));
  };
  return deadline.step(`resolve ${name}`, deadline.connectTime, 'no-route', lookUp).catch((error: unknown) => {
    throw new ProbeError('no-route', `${name}: ${probeError(error).message}`);
  });
}

/** A dual-stack balancer's servers have one address of each family, and IPv6 often has no route. */
async function ofOneFamily(name: string): Promise<string[]> {
  const all = await addressesOf(name);
  const ipv4 = all.filter((ip) => isIPv4(ip));
  return distinct(ipv4.length > 0 ? ipv4 : all);
}
