import { networkInterfaces } from 'node:os';
import * as z from 'zod';
import { maybe, text } from '../kube/resources/fields.ts';
import type { Outcome } from '../model/failure.ts';
import { addressOf, isLoopback } from '../net/address.ts';
import { ignoreAbsent, outcomeOf } from '../net/failure.ts';
import type { ConnectedContext } from './context.ts';

const advertisedSchema = z.object({
  serverAddressByClientCIDRs: maybe(z.array(z.object({ serverAddress: text }))),
});

/**
 * Whether the cluster's loopback addresses are ours. A kubeconfig's server on loopback does not show that, since it
 * may be a tunnel or a container's published port. The apiserver must also advertise an address of this machine.
 */
export function apiserverRunsHere({ cluster, once }: ConnectedContext): Promise<Outcome<boolean>> {
  const ask = async (): Promise<boolean> => {
    if (!cluster.server.isLoopback) return false;
    const reply = await cluster.api.get('/api', advertisedSchema).catch(ignoreAbsent);
    return (reply?.serverAddressByClientCIDRs ?? []).some(({ serverAddress }) => isOfThisMachine(serverAddress));
  };
  return once('apiserver-runs-here', () => outcomeOf(ask()));
}

function isOfThisMachine(hostAndPort: string): boolean {
  const url = `https://${hostAndPort}`;
  if (!URL.canParse(url)) return false;
  const { host } = addressOf(new URL(url));
  return (
    isLoopback(host) || Object.values(networkInterfaces()).some((own) => own?.some((each) => each.address === host))
  );
}
