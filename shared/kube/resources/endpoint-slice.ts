import * as z from 'zod';
import { byText } from '../../model/text.ts';
import type { Address } from '../../net/address.ts';
import type { ClusterClient } from '../connect.ts';
import { maybe, text } from './fields.ts';

const ports = maybe(z.array(z.object({ port: maybe(z.number()) })));
const sliceSchema = z.object({ ports, endpoints: maybe(z.array(z.object({ addresses: z.array(text) }))) });
const endpointsSchema = z.object({
  subsets: maybe(z.array(z.object({ ports, addresses: maybe(z.array(z.object({ ip: text }))) }))),
});

export const SLICES_FROM = 21;
const ENDPOINTS = '/api/v1/namespaces/default/endpoints/kubernetes';
const SLICE = '/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes';

/** The addresses that the apiservers advertise. */
export async function readApiserverAddresses({ api, minor }: ClusterClient): Promise<Address[]> {
  const found: Address[] = [];
  if (minor > 0 && minor < SLICES_FROM) {
    const { subsets = [] } = await api.get(ENDPOINTS, endpointsSchema);
    for (const { ports, addresses = [] } of subsets)
      found.push(...addresses.map(({ ip }) => ({ host: ip, port: ports?.[0]?.port ?? 443 })));
  } else {
    const { ports, endpoints = [] } = await api.get(SLICE, sliceSchema);
    for (const { addresses } of endpoints)
      if (addresses[0]) found.push({ host: addresses[0], port: ports?.[0]?.port ?? 443 });
  }
  return found.sort((a, b) => byText(a.host, b.host));
}
