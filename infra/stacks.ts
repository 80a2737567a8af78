import { Stack } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { stackName } from '../shared/aws/names.ts';
import { loadConfig } from '../shared/config/load.ts';
import type { Config } from '../shared/model/config.ts';
import { applyAccountRules } from './account-rules.ts';
import { accountsOf } from './accounts.ts';
import { addEksAccess } from './eks-access.ts';
import { type PlacedEksGrant, parseAccessStackName, placeEksGrants } from './eks-grants.ts';
import { lockFileOf, updateLockFile } from './lock-file.ts';
import { Rotawatch } from './rotawatch.ts';
import { refuseUndeployable } from './undeployable.ts';

export interface RotawatchStacksOptions {
  /** Where to record which stack makes each EKS role. By default it is beside a configuration given as a path. */
  lockFile?: string;
}

/**
 * Adds a stack for each account of the configuration, which may be given as a path. EKS clusters in an account or
 * region that those stacks cannot serve get a small stack there, with only a role and access entries.
 */
export function addRotawatchStacks(
  app: Construct,
  configuration: Config | string,
  options: RotawatchStacksOptions = {},
): Stack[] {
  const config = typeof configuration === 'string' ? loadConfig(configuration) : configuration;
  for (const account of accountsOf(config)) refuseUndeployable(account, config);
  const lockFile = options.lockFile ?? (typeof configuration === 'string' ? lockFileOf(configuration) : undefined);
  const eksRoleStacks = lockFile ? updateLockFile(lockFile, config) : {};

  const stacks = new Map<string, Stack>();
  for (const account of config.accounts) {
    const stack = new Stack(app, stackName(account), {
      env: { account: account.id, region: account.region },
      description: 'rotawatch: checks that rotated certificates reach every control-plane replica',
      tags: account.tags,
    });
    new Rotawatch(stack, 'Rotawatch', { config, account: account.name, eksRoleStacks });
    stacks.set(stack.stackName, stack);
  }

  const grants = placeEksGrants(config, eksRoleStacks);
  const stackNamed = (name: string, grant: PlacedEksGrant): Stack => {
    const stack = stacks.get(name) ?? addAccessStack(app, name, grant, { config, grants });
    stacks.set(name, stack);
    return stack;
  };
  for (const grant of grants) {
    const roleStack = stackNamed(grant.roleStack, grant);
    const entryStack = stackNamed(grant.entryStack ?? grant.roleStack, grant);
    if (entryStack !== roleStack) entryStack.addStackDependency(roleStack);
  }
  return [...stacks.values()];
}

function addAccessStack(
  app: Construct,
  name: string,
  { account, watcher, assumedBy }: PlacedEksGrant,
  { config, grants }: { config: Config; grants: PlacedEksGrant[] },
): Stack {
  const stack = new Stack(app, name, {
    env: parseAccessStackName(name),
    description: 'rotawatch: access to the EKS clusters of this account and region',
  });
  addEksAccess(stack, name, grants);
  const configured = assumedBy.length === 0 ? watcher : config.accounts.find(({ id }) => id === account);
  // The watcher's boundary is a policy of another account.
  applyAccountRules(stack, configured ?? { ...watcher, permissionsBoundary: undefined });
  return stack;
}
