import { Stack } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import { parseArn } from '../shared/aws/arn.ts';
import type { ClusterSource } from '../shared/model/cluster.ts';
import type { Account, ConfiguredCluster, Discovery } from '../shared/model/config.ts';
import { allow } from './allow.ts';
import { allowReadingBalancers } from './balancer-policy.ts';
import { balancerReaderOf } from './balancer-readers.ts';

/** What a check asks EKS about a cluster: how to reach it, and when its CA changes. */
export const EKS_CHECK_ACTIONS = [
  'eks:DescribeCluster',
  'eks:ListCertificateAuthorities',
  'eks:DescribeCertificateAuthority',
];

/** Pod Identity tags a session, and those tags pass on to each role that the session assumes. */
export const ASSUME_WITH_TAGS = ['sts:AssumeRole', 'sts:TagSession'];

/** Lets a `check` function open the clusters that are sent to it, and read their load balancers. */
export function grantOpening(
  role: iam.Role,
  account: Account,
  listed: ConfiguredCluster[],
  discoveries: Discovery[],
): void {
  const sources = listed.map(({ source }) => source);
  const readers = [...listed, ...discoveries].flatMap((each) => balancerReaderOf(each, account) ?? []);
  const arn = arnMaker(role, account);
  const secrets = discoveries.flatMap((each) =>
    each.type === 'secretsManager' ? arn('secretsmanager', each.region, `secret:${each.prefix}*`) : [],
  );
  const parameters: string[] = [];
  const clusters: string[] = [];
  for (const source of sources) {
    if (source.type === 'secretsManager') secrets.push(...secretArns(role, account, source.id, source.region));
    if (source.type === 'parameter') {
      const path = `parameter/${source.name.replace(/^\//, '')}`;
      // A name may end in a version or a label, which is no part of the ARN.
      const whole = parseArn(source.name) ? source.name : arn('ssm', source.region, path);
      parameters.push(whole.replace(/(:parameter\/[^:]*):.*$/, '$1'));
    }
    if (source.type === 'eks' && !source.roleArn) clusters.push(arn('eks', source.region, `cluster/${source.name}`));
  }
  allow(role, 'secretsmanager:GetSecretValue', secrets);
  allow(role, 'ssm:GetParameter', parameters);
  allow(role, EKS_CHECK_ACTIONS, [...clusters, ...ownEksClusters(role, account, discoveries)]);
  allow(role, 'sts:AssumeRole', [
    ...rolesOf([...sources, ...discoveries]),
    ...readers.flatMap(({ roleArn }) => roleArn ?? []),
  ]);
  allowReadingBalancers(
    role,
    readers.flatMap(({ region, roleArn }) => (roleArn ? [] : region)),
  );
  if (secrets.length > 0) grantDecrypt(role, account, 'secretsmanager');
  if (parameters.length > 0) grantDecrypt(role, account, 'ssm');
}

/** Lets `dispatch` list clusters, and read no credential. */
export function grantListing(role: iam.Role, account: Account, discoveries: Discovery[]): void {
  const clusters = ownEksClusters(role, account, discoveries);
  allow(role, 'secretsmanager:ListSecrets', discoveries.some(({ type }) => type === 'secretsManager') ? ['*'] : []);
  allow(role, 'eks:ListClusters', clusters.length > 0 ? ['*'] : []);
  allow(role, 'eks:DescribeCluster', clusters);
  allow(role, 'sts:AssumeRole', rolesOf(discoveries));
}

export function grantSecrets(role: iam.Role, account: Account, ids: string[]): void {
  const arns = ids.flatMap((id) => secretArns(role, account, id));
  allow(role, 'secretsmanager:GetSecretValue', arns);
  if (ids.length > 0) grantDecrypt(role, account, 'secretsmanager');
}

/** Lets a principal use the stack's key, if it has one, through one service only. */
export function grantDecrypt(grantee: iam.IGrantable, { kmsKeyArn }: Account, service: string): void {
  if (!kmsKeyArn) return;
  const conditions = { StringLike: { 'kms:ViaService': `${service}.*` } };
  const actions = ['kms:Decrypt', ...(['sns', 'sqs', 's3'].includes(service) ? ['kms:GenerateDataKey'] : [])];
  grantee.grantPrincipal.addToPrincipalPolicy(new iam.PolicyStatement({ actions, resources: [kmsKeyArn], conditions }));
}

function arnMaker(role: iam.Role, account: Account) {
  return (service: string, region: string | undefined, resource: string): string =>
    Stack.of(role).formatArn({ service, region: region ?? account.region, account: account.id, resource });
}

/** A secret's full ARN ends in six random characters, and one that the user gives may or may not have them. */
function secretArns(role: iam.Role, account: Account, id: string, region?: string): string[] {
  if (!parseArn(id)) return [arnMaker(role, account)('secretsmanager', region, `secret:${id}-??????`)];
  return [id, `${id}-??????`];
}

function ownEksClusters(role: iam.Role, account: Account, discoveries: Discovery[]): string[] {
  const own = discoveries.filter((each) => each.type === 'eks' && !each.roleArn);
  return own.map(({ region }) => arnMaker(role, account)('eks', region, 'cluster/*'));
}

function rolesOf(entries: (ClusterSource | Discovery)[]): string[] {
  return entries.flatMap((each) => (each.type === 'eks' && each.roleArn) || []);
}
