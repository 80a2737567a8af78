import { createHash } from 'node:crypto';
import { Stack } from 'aws-cdk-lib';
import type * as dynamodb from 'aws-cdk-lib/aws-dynamodb';
import { CfnPodIdentityAssociation } from 'aws-cdk-lib/aws-eks';
import * as iam from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import { outputName } from '../shared/aws/names.ts';
import { eksClusterArn, roleArn } from './arns.ts';
import { allowReadingBalancers } from './balancer-policy.ts';
import { balancerReaderOf } from './balancer-readers.ts';
import { addOutputs } from './outputs.ts';
import { type EksPlace, eksPlaceOf, type ReportingPod } from './pod-identities.ts';
import { ASSUME_WITH_TAGS, EKS_CHECK_ACTIONS } from './sources.ts';
import { grantOwnRows } from './table.ts';

const POD_IDENTITY = { Service: 'pods.eks.amazonaws.com' };

/** Makes the role with which a cluster's own pod reports. It reaches no other cluster, and none of its rows. */
export function addPodRole(scope: Construct, pod: ReportingPod, table: dynamodb.ITable): void {
  const { cluster, watcher } = pod;
  const description = "Lets one cluster's rotawatch pod report to the table";
  const role = addRole(scope, pod.roleName, description, trustOf(scope, pod));
  grantOwnRows(role, table, watcher, cluster.key);
  const eks = eksPlaceOf(cluster);
  if (eks?.account === watcher.id) {
    role.addToPolicy(new iam.PolicyStatement({ actions: EKS_CHECK_ACTIONS, resources: [eksClusterArn(scope, eks)] }));
  }
  const reader = balancerReaderOf(cluster, watcher);
  if (reader?.roleArn) {
    role.addToPolicy(new iam.PolicyStatement({ actions: ASSUME_WITH_TAGS, resources: [reader.roleArn] }));
  } else if (reader) {
    role.addManagedPolicy(balancerPolicyIn(scope, reader.region));
  }
  if (pod.identity.type !== 'association') addOutputs(scope, { [roleOutputName(cluster.name)]: role.roleArn });
}

/** The pods of a region share one policy, since a template has little room for each pod. */
function balancerPolicyIn(scope: Construct, region: string): iam.ManagedPolicy {
  const id = `PodBalancers-${region}`;
  const existing = scope.node.tryFindChild(id);
  if (existing instanceof iam.ManagedPolicy) return existing;
  const policy = new iam.ManagedPolicy(scope, id, { description: "Lets rotawatch's pods read load balancers" });
  allowReadingBalancers(policy, [region]);
  return policy;
}

/** Makes the associations that are placed in the stack of this name, after the pods' roles if those are there too. */
export function addPodAssociations(scope: Construct, stack: string, pods: ReportingPod[]): void {
  for (const pod of pods) {
    const { identity, namespace, serviceAccount } = pod;
    if (identity.type !== 'association' || identity.stack !== stack) continue;
    const { eks, localRoleName } = identity;
    const podRoleArn = roleArn(scope, pod.watcher.id, pod.roleName);
    if (localRoleName) {
      const description = "Lets EKS assume the role of one cluster's rotawatch pod in another account";
      const local = addRole(scope, localRoleName, description, podIdentityTrust(scope, pod, eks));
      local.addToPolicy(new iam.PolicyStatement({ actions: ASSUME_WITH_TAGS, resources: [podRoleArn] }));
    }
    // EKS has one association for a service account. With this id, a cluster that is renamed updates it in place.
    const id = `PodAssociation-${eks.name}:${namespace}:${serviceAccount}`;
    const association = new CfnPodIdentityAssociation(scope, id, {
      clusterName: eks.name,
      namespace,
      serviceAccount,
      roleArn: localRoleName ? roleArn(scope, eks.account, localRoleName) : podRoleArn,
      targetRoleArn: localRoleName && podRoleArn,
    });
    const role = scope.node.tryFindChild(roleId(localRoleName ?? pod.roleName));
    if (role) association.node.addDependency(role);
  }
}

const roleId = (roleName: string): string => `PodRole-${roleName}`;

function addRole(scope: Construct, roleName: string, description: string, trust: object): iam.Role {
  const assumedBy = new iam.AccountRootPrincipal();
  const role = new iam.Role(scope, roleId(roleName), { roleName, description, assumedBy });
  // Replaces `assumedBy`, which cannot say that nobody is trusted.
  (role.node.defaultChild as iam.CfnRole).assumeRolePolicyDocument = { Statement: [trust], Version: '2012-10-17' };
  return role;
}

function trustOf(scope: Construct, pod: ReportingPod): object {
  const { identity, watcher } = pod;
  const iamArn = (account: string, resource: string): string =>
    Stack.of(scope).formatArn({ service: 'iam', region: '', account, resource });
  if (identity.type === 'irsa') {
    const { issuer } = identity;
    const subject = `system:serviceaccount:${pod.namespace}:${pod.serviceAccount}`;
    return {
      Action: 'sts:AssumeRoleWithWebIdentity',
      Condition: { StringEquals: { [`${issuer}:aud`]: 'sts.amazonaws.com', [`${issuer}:sub`]: subject } },
      Effect: 'Allow',
      Principal: { Federated: iamArn(watcher.id, `oidc-provider/${issuer}`) },
    };
  }
  const { eks } = identity;
  if (!eks) return { Action: ASSUME_WITH_TAGS, Effect: 'Deny', Principal: POD_IDENTITY };
  const direct = podIdentityTrust(scope, pod, eks);
  if (identity.type === 'unassociated' || !identity.localRoleName) return direct;
  // Naming the local role in a condition, and not as the principal, lets the accounts be deployed in any order.
  const caller = { 'aws:PrincipalArn': roleArn(scope, eks.account, identity.localRoleName) };
  const Principal = { AWS: iamArn(eks.account, 'root') };
  return { ...direct, Condition: { ...direct.Condition, ArnEquals: caller }, Principal };
}

/** EKS sends these tags when it assumes a role for a pod, and again when it goes on to a target role. */
function podIdentityTrust(scope: Construct, { namespace, serviceAccount }: ReportingPod, eks: EksPlace) {
  const tags = {
    'aws:RequestTag/eks-cluster-arn': eksClusterArn(scope, eks),
    'aws:RequestTag/kubernetes-namespace': namespace,
    'aws:RequestTag/kubernetes-service-account': serviceAccount,
  };
  return { Action: ASSUME_WITH_TAGS, Condition: { StringEquals: tags }, Effect: 'Allow', Principal: POD_IDENTITY };
}

/** An output's name has only letters and digits, so a digest tells `a.b` from `a-b`. */
function roleOutputName(cluster: string): string {
  const digest = createHash('sha256').update(cluster).digest('hex').slice(0, 8);
  return `${outputName(`pod-${cluster}`).slice(0, 64)}RoleArn${digest}`;
}
