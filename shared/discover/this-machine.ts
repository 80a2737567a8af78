import { networkInterfaces } from 'node:os';
import * as z from 'zod';
import { maybe, text } from '../kube/resources/fields.ts';
import { addressOf, isLoopback } from '../net/address.ts';
import { outcomeOf } from '../net/failure.ts';
import type { ConnectedContext } from './context.ts';

const advertisedSchema = z.object({
  serverAddressByClientCIDRs: maybe(z.array(z.object({ serverAddress: text }))),
});

/**
 * Whether the cluster's loopback addresses are ours. A kubeconfig's server on loopback does not show that, since it
 * may be a tunnel or a container's published port. The apiserver must also advertise an address of this machine.
 */
export function apiserverRunsHere({ cluster, once }: ConnectedContext): Promise<boolean> {
  return once('apiserver-runs-here', async () => {
    if (!cluster.server.isLoopback) return false;
    const { value } = await outcomeOf(cluster.api.get('/api', advertisedSchema));
    return (value?.serverAddressByClientCIDRs ?? []).some(({ serverAddress }) => isOfThisMachine(serverAddress));
  });
}

function isOfThisMachine(hostAndPort: string): boolean {
  const url = `https://${hostAndPort}`;
  if (!URL.canParse(url)) return false;
  const { host } = addressOf(new URL(url));
  return (
    isLoopback(host) || Object.values(networkInterfaces()).some((own) => own?.some((each) => each.address === host))
  );
}
