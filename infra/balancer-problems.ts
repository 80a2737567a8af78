import { parseArn } from '../shared/aws/arn.ts';
import { FUNCTIONS, functionName } from '../shared/aws/names.ts';
import { quoted } from '../shared/config/values.ts';
import type { Account, Config } from '../shared/model/config.ts';
import { balancerReaderOf } from './balancer-readers.ts';
import { reportingPods } from './pod-identities.ts';

/** IAM compares the names of an account's roles without case or path. */
const keyOf = (account: string | undefined, name: string): string =>
  `${account}/${name.split('/').at(-1)?.toLowerCase()}`;

function keyOfArn(roleArn: string): string {
  const { account, resource = '' } = parseArn(roleArn) ?? {};
  return keyOf(account, resource);
}

/** Why the roles that this account's clusters name under `aws` cannot be used. */
export function* balancerRoleProblems(account: Account, config: Config): Generator<string> {
  const stackRoles = new Set([
    ...reportingPods(config).map(({ watcher, roleName }) => keyOf(watcher.id, roleName)),
    ...config.accounts.flatMap((each) =>
      [undefined, ...each.networks].flatMap((network) =>
        FUNCTIONS.map((kind) => keyOf(each.id, functionName(each, kind, network?.name))),
      ),
    ),
  ]);
  const opened = [...config.clusters.flatMap((each) => (each.inCluster ? [] : each.source)), ...config.discover];
  const eksRoles = new Set(
    opened.flatMap((each) => (each.type === 'eks' && each.roleArn ? keyOfArn(each.roleArn) : [])),
  );

  for (const entry of [...config.clusters, ...config.discover].filter(({ stack }) => stack === account.name)) {
    const { roleArn } = balancerReaderOf(entry, account) ?? {};
    const isDiscovery = 'settings' in entry;
    if (!roleArn || !(isDiscovery ? entry.settings.aws : entry.aws)) continue;
    const subject = `\`aws.roleArn\` of ${isDiscovery ? `the discovery ${entry.id}` : `the cluster ${quoted(entry.name)}`}`;
    if (stackRoles.has(keyOfArn(roleArn))) {
      yield `${subject} is the role of a function or a pod. Leave it out to read with that role, or name another.`;
    } else if (!isDiscovery && entry.inCluster && eksRoles.has(keyOfArn(roleArn))) {
      yield `${subject} also opens EKS clusters, so its pod could read those. Give it a role of its own, such as rotawatch-balancers.`;
    }
  }
}
