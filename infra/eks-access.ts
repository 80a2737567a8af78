import { Stack } from 'aws-cdk-lib';
import * as eks from 'aws-cdk-lib/aws-eks';
import * as iam from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import { EKS_GROUP } from '../shared/aws/names.ts';
import { InputError } from '../shared/model/errors.ts';
import { distinct } from '../shared/model/text.ts';
import { allow } from './allow.ts';
import { deployedLength, eksClusterArn, roleArn } from './arns.ts';
import { allowReadingBalancers } from './balancer-policy.ts';
import type { EksGrant, PlacedEksGrant } from './eks-grants.ts';
import { ASSUME_WITH_TAGS, EKS_CHECK_ACTIONS } from './sources.ts';

/** IAM's default quota. Neither the CDK nor cfn-lint checks it. */
const TRUST_POLICY_CHARACTERS = 2048;
const ROLE_NAME_CHARACTERS = 64;

/** Makes the roles and access entries that are placed in the stack of this name. */
export function addEksAccess(scope: Construct, stack: string, grants: PlacedEksGrant[]): void {
  const assumed = grants.filter(({ roleStack, assumedBy }) => roleStack === stack && assumedBy.length > 0);
  for (const role of new Set(assumed.map((grant) => grant.role))) {
    const own = assumed.filter((grant) => grant.role === role);
    addRole(scope, role, own);
  }
  const entries = grants.filter(({ entryStack }) => entryStack === stack);
  addEntries(scope, entries);
}

function addRole(scope: Construct, pathAndName: string, grants: EksGrant[]): void {
  const nameStart = pathAndName.lastIndexOf('/') + 1;
  const roleName = pathAndName.slice(nameStart);
  if (roleName.length > ROLE_NAME_CHARACTERS) {
    throw new InputError(
      `The role ${roleName} cannot be made: IAM allows ${ROLE_NAME_CHARACTERS} characters in a name.`,
    );
  }
  const toEks = grants.filter(({ to }) => to !== 'balancers');
  const role = new iam.Role(scope, `EksRole-${pathAndName}`, {
    roleName,
    path: `/${pathAndName.slice(0, nameStart)}`,
    description: `Lets rotawatch ${toEks.length > 0 ? 'check EKS clusters' : 'read load balancers'} in this account`,
    assumedBy: new iam.AccountRootPrincipal(),
  });
  // Replaces `assumedBy`, from which the CDK would write a statement for each account.
  (role.node.defaultChild as iam.CfnRole).assumeRolePolicyDocument = trustPolicy(scope, roleName, grants);

  const resources = distinct(
    toEks.map(({ region, account, cluster }) => eksClusterArn(scope, { account, region, name: cluster ?? '*' })),
  );
  allow(role, EKS_CHECK_ACTIONS, resources);
  if (grants.some(({ to }) => to === 'discovery')) allow(role, 'eks:ListClusters', ['*']);
  allowReadingBalancers(
    role,
    grants.flatMap(({ to, region }) => (to === 'balancers' ? region : [])),
  );
}

/**
 * Naming the callers in a condition, and not as principals, lets the accounts be deployed in any order. If their
 * names do not fit, a pattern stands for them. A caller still needs `sts:AssumeRole` in a policy of its own.
 */
function trustPolicy(scope: Construct, roleName: string, grants: EksGrant[]): object {
  const accounts = distinct(grants.map(({ watcher }) => watcher.id));
  const roots = accounts.map((account) =>
    Stack.of(scope).formatArn({ service: 'iam', region: '', account, resource: 'root' }),
  );
  const statement = (Condition: object, Action: string | string[] = 'sts:AssumeRole'): object => ({
    Action,
    Condition,
    Effect: 'Allow',
    Principal: { AWS: roots.length === 1 ? roots[0] : roots },
  });
  const callerActions = grants.some(({ byPod }) => byPod) ? ASSUME_WITH_TAGS : undefined;
  const policyFor = (callers: object): object => ({
    Statement: [
      statement(callers, callerActions),
      statement({ StringEquals: { 'aws:PrincipalTag/rotawatch': 'on-call' } }),
    ],
    Version: '2012-10-17',
  });
  const callers = grants.flatMap(({ assumedBy, watcher }) => assumedBy.map((name) => roleArn(scope, watcher.id, name)));
  const fitting = [
    policyFor({ ArnEquals: { 'aws:PrincipalArn': distinct(callers) } }),
    policyFor({ ArnLike: { 'aws:PrincipalArn': roleArn(scope, '*', 'rotawatch-*') } }),
  ].find((policy) => deployedLength(JSON.stringify(policy)) <= TRUST_POLICY_CHARACTERS);
  if (fitting) return fitting;
  throw new InputError(
    `${accounts.length} accounts assume the role ${roleName}, which is more than its trust policy can name. ` +
      `Give some of them a \`roleArn\` with another name, such as ${roleName}-2.`,
  );
}

function addEntries(scope: Construct, grants: EksGrant[]): void {
  const roles = scope.node.findAll().filter((each) => each instanceof iam.CfnRole);
  for (const { account, cluster, role } of grants) {
    const id = `EksEntry-${cluster}-${role.replaceAll('/', '-')}`;
    if (cluster === undefined || scope.node.tryFindChild(id)) continue;
    const entry = new eks.CfnAccessEntry(scope, id, {
      clusterName: cluster,
      principalArn: roleArn(scope, account, role),
      kubernetesGroups: [EKS_GROUP],
      type: 'STANDARD',
    });
    entry.node.addDependency(...roles.filter(({ roleName }) => roleName === role.split('/').at(-1)));
  }
}
