import { awsAccountOf } from '../shared/access/load-balancers.ts';
import { podSpecOf } from '../shared/fleet/pod-spec.ts';
import { possibleAreas } from '../shared/model/cluster.ts';
import type { Account, ConfiguredCluster, Discovery } from '../shared/model/config.ts';

/** Where a function or a pod reads load balancers. Without a role, it does so with its own. */
export interface BalancerReader {
  region: string;
  roleArn?: string;
}

/** Undefined where the area `balancers` is off, or is not told of an account. */
export function balancerReaderOf(entry: ConfiguredCluster | Discovery, watcher: Account): BalancerReader | undefined {
  const settings = 'settings' in entry ? entry.settings : entry;
  if (!possibleAreas(settings).includes('balancers')) return undefined;
  const caller = callerOf(entry, watcher);
  return caller && { region: caller.region ?? watcher.region, roleArn: caller.roleArn };
}

function callerOf(entry: ConfiguredCluster | Discovery, watcher: Account): Partial<BalancerReader> | undefined {
  if ('settings' in entry) return entry.settings.aws ?? (entry.type === 'eks' ? entry : undefined);
  if (!entry.inCluster) return awsAccountOf(entry);
  const spec = podSpecOf(entry);
  // The pod's own role is in the stack's account, and would find none of another account's balancers.
  return spec.aws || spec.account === watcher.id ? awsAccountOf(spec) : undefined;
}
