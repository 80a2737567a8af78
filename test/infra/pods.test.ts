import { statSync } from 'node:fs';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { Validations } from 'aws-cdk-lib';
import { AwsSolutionsChecks } from 'cdk-nag';
import { addRotawatchStacks } from '../../infra/index.ts';
import { BALANCER_ACTIONS } from '../../shared/aws/balancer-actions.ts';
import { podRoleName } from '../../shared/aws/names.ts';
import { clusterPartition } from '../../shared/store/dynamodb/state.ts';
import { configOf, functionOf, HOME, policyOf, reach, useApps } from './apps.ts';
import { propertiesOf, readJson, resourcesOf, statementsOf } from './synth.ts';

const { newApp, synth } = useApps();

const AWAY = '444455556666';
const roleArn = `arn:aws:iam::${AWAY}:role/rotawatch-eks`;
const ASSUME = ['sts:AssumeRole', 'sts:TagSession'];
const POD_IDENTITY = { Service: 'pods.eks.amazonaws.com' };
const ASSOCIATION = 'AWS::EKS::PodIdentityAssociation';
const ODD_NAMES = ['a.b', 'a-b', 'aB', 'a*', '$'.concat('{x}'), 'x'.repeat(512), `${'x'.repeat(511)}y`];

const irsa = (name, n = name) => ({ name, inCluster: { oidcIssuer: `https://oidc.example.com/id/${n}` } });
const tagsOf = (cluster, namespace = 'rotawatch-system', serviceAccount = 'rotawatch-checker') => ({
  'aws:RequestTag/eks-cluster-arn': `arn:aws:eks:${cluster}`,
  'aws:RequestTag/kubernetes-namespace': namespace,
  'aws:RequestTag/kubernetes-service-account': serviceAccount,
});
const warningsOf = (assembly) =>
  assembly.stacks.flatMap(({ messages }) =>
    messages.filter(({ level }) => level === 'warning').map(({ entry }) => entry.data),
  );

function roleIn(template, name) {
  const { id, Properties } = resourcesOf(template, 'AWS::IAM::Role').find((each) => each.Properties.RoleName === name);
  return { id, ...Properties, trust: Properties.AssumeRolePolicyDocument.Statement, may: statementsOf(template, id) };
}

describe('a fleet whose clusters check themselves', () => {
  const app = newApp();
  const kmsKeyArn = `arn:aws:kms:us-east-1:${HOME.id}:key/1234abcd-12ab-34cd-56ef-1234567890ab`;
  let assembly: object;
  let templates: object;
  let home: object;
  const roleOf = (cluster) => roleIn(home, podRoleName(HOME, cluster));
  beforeAll(() => {
    Validations.of(app).addPlugins(new AwsSolutionsChecks(app));
    const clusters = [
      { name: 'near', eks: 'near-eks', inCluster: { namespace: 'watch', serviceAccount: 'pod' } },
      { name: 'region', eks: { name: 'region', region: 'eu-west-1' }, inCluster: true },
      { name: 'far', eks: { name: 'far', region: 'ap-east-1', roleArn }, inCluster: true },
      { ...irsa('irsa'), eks: 'irsa' },
      { name: 'bare', inCluster: true },
      { name: 'near-eks', inCluster: true },
      { name: 'b*', inCluster: true },
      ...ODD_NAMES.map(irsa),
    ];
    const account = { ...HOME, kmsKeyArn, permissionsBoundary: 'boundary', tags: { owner: 'platform' } };
    ({ assembly, templates } = synth(configOf({ accounts: [account], clusters }), app));
    home = templates['rotawatch-home'];
  });

  test("passes the CDK's template validation and cdk-nag's AwsSolutions pack", () => {
    const { pluginReports } = readJson(app.outdir, 'validation-report.json');
    expect(pluginReports.flatMap(({ violations }) => violations)).toEqual([]);
  });

  test("gives a pod its own cluster's rows and EKS cluster, its region's balancers, the key through DynamoDB, and nothing else", () => {
    const rows = (action, keys) => ({
      Action: `dynamodb:${action}`,
      Effect: 'Allow',
      Resource: { 'Fn::GetAtt': [resourcesOf(home, 'AWS::DynamoDB::Table')[0].id, 'Arn'] },
      Condition: {
        'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': keys },
        Null: { 'dynamodb:LeadingKeys': 'false' },
      },
    });
    expect(roleOf('near').may).toEqual([
      rows('Query', ['format', 'cluster#near', 'settings#near', 'silences#near']),
      ...['UpdateItem', 'PutItem', 'DeleteItem'].map((action) => rows(action, ['cluster#near'])),
      {
        Action: 'kms:Decrypt',
        Effect: 'Allow',
        Resource: kmsKeyArn,
        Condition: { StringLike: { 'kms:ViaService': 'dynamodb.*' } },
      },
      {
        Action: ['eks:DescribeCluster', 'eks:ListCertificateAuthorities', 'eks:DescribeCertificateAuthority'],
        Effect: 'Allow',
        Resource: `arn:aws:eks:us-east-1:${HOME.id}:cluster/near-eks`,
      },
      expect.objectContaining({ Action: Object.values(BALANCER_ACTIONS) }),
    ]);
    expect(JSON.stringify(roleOf('bare').may)).not.toMatch(/"(eks|sts|acm):/);
    expect(JSON.stringify(roleOf('far').may)).not.toMatch(/"(eks|acm):|rotawatch-eks/);
  });

  test('gives any name a valid role, an output, and a partition that IAM takes literally', () => {
    for (const name of ODD_NAMES) {
      const { id, RoleName, may } = roleOf(name);
      const keys = may[1].Condition['ForAllValues:StringLike']['dynamodb:LeadingKeys'];
      expect(RoleName).toMatch(/^[\w-]{1,64}$/);
      expect(keys).toEqual([clusterPartition(name)]);
      expect(keys[0]).not.toMatch(/[*?$]/);
      expect(Object.values(home.Outputs)).toContainEqual({ Value: { 'Fn::GetAtt': [id, 'Arn'] } });
    }
    for (const name of Object.keys(home.Outputs)) expect(name).toMatch(/^[A-Za-z0-9]{1,255}$/);
  });

  test('trusts Pod Identity for one service account of one cluster, and associates it after the role is made', () => {
    const { id, trust } = roleOf('near');
    const StringEquals = tagsOf(`us-east-1:${HOME.id}:cluster/near-eks`, 'watch', 'pod');
    expect(trust).toEqual([{ Action: ASSUME, Effect: 'Allow', Principal: POD_IDENTITY, Condition: { StringEquals } }]);
    expect(resourcesOf(home, ASSOCIATION)).toMatchObject([
      {
        DependsOn: expect.arrayContaining([id]),
        Properties: {
          ClusterName: 'near-eks',
          Namespace: 'watch',
          ServiceAccount: 'pod',
          RoleArn: `arn:aws:iam::${HOME.id}:role/rotawatch-home-pod-near`,
          Tags: [{ Key: 'owner', Value: 'platform' }],
        },
      },
    ]);
  });

  test("trusts an issuer for one service account and STS's audience", () => {
    const issuer = 'oidc.example.com/id/irsa';
    expect(roleOf('irsa').trust).toEqual([
      {
        Action: 'sts:AssumeRoleWithWebIdentity',
        Effect: 'Allow',
        Principal: { Federated: `arn:aws:iam::${HOME.id}:oidc-provider/${issuer}` },
        Condition: {
          StringEquals: {
            [`${issuer}:aud`]: 'sts.amazonaws.com',
            [`${issuer}:sub`]: 'system:serviceaccount:rotawatch-system:rotawatch-checker',
          },
        },
      },
    ]);
  });

  test('with neither eks nor an issuer, trusts at most the EKS cluster of that name, and warns', () => {
    expect(roleOf('bare').trust).toMatchObject([
      { Principal: POD_IDENTITY, Condition: { StringEquals: tagsOf(`us-east-1:${HOME.id}:cluster/bare`) } },
    ]);
    for (const name of ['near-eks', 'b*']) expect(roleOf(name).trust).toMatchObject([{ Effect: 'Deny' }]);
    expect(warningsOf(assembly).filter((text) => text.includes('cannot get its role'))).toEqual([
      expect.stringMatching(/of "bare", "near-eks" and "b\*" cannot.*`eks`.*`oidcIssuer`/),
    ]);
  });

  test("associates a cluster of another region in that region's access stack, which is deployed after the role's", () => {
    const stack = assembly.getStackByName(`rotawatch-access-${HOME.id}-eu-west-1`);
    expect(Object.values(stack.template.Resources)).toMatchObject([
      { Type: ASSOCIATION, Properties: { RoleArn: `arn:aws:iam::${HOME.id}:role/rotawatch-home-pod-region` } },
    ]);
    expect(stack.dependencies.map(({ id }) => id)).toContain('rotawatch-home');
  });

  test('reaches the role from another account through a local role that may do nothing else', () => {
    const access = templates[`rotawatch-access-${AWAY}-ap-east-1`];
    const local = roleIn(access, 'rotawatch-home-pod-far-ap-east-1');
    const localArn = `arn:aws:iam::${AWAY}:role/${local.RoleName}`;
    const target = `arn:aws:iam::${HOME.id}:role/rotawatch-home-pod-far`;
    const StringEquals = tagsOf(`ap-east-1:${AWAY}:cluster/far`);
    const roles = propertiesOf(access, 'AWS::IAM::Role').map(({ RoleName }) => RoleName);
    expect(roles).toEqual(['rotawatch-home-balancers', local.RoleName]);
    expect(local.may).toEqual([{ Action: ASSUME, Effect: 'Allow', Resource: target }]);
    expect(local.trust).toMatchObject([{ Principal: POD_IDENTITY, Condition: { StringEquals } }]);
    expect(local.PermissionsBoundary).toBeUndefined();
    expect(propertiesOf(access, ASSOCIATION)).toMatchObject([{ RoleArn: localArn, TargetRoleArn: target }]);
    expect(roleOf('far').trust).toEqual([
      {
        Action: ASSUME,
        Effect: 'Allow',
        Principal: { AWS: `arn:aws:iam::${AWAY}:root` },
        Condition: { StringEquals, ArnEquals: { 'aws:PrincipalArn': localArn } },
      },
    ]);
  });

  test('makes no access entry, and gives no function a right to such a cluster', () => {
    expect(Object.values(templates).flatMap((each) => resourcesOf(each, 'AWS::EKS::AccessEntry'))).toEqual([]);
    for (const name of ['check', 'dispatch']) expect(JSON.stringify(policyOf(home, name))).not.toMatch(/"(eks|sts):/);
  });

  test("bounds and tags a pod's role", () => {
    expect(roleOf('irsa')).toMatchObject({
      PermissionsBoundary: `arn:aws:iam::${HOME.id}:policy/boundary`,
      Tags: [{ Key: 'owner', Value: 'platform' }],
    });
  });
});

describe('synth refuses', () => {
  const TWO = [HOME, { ...HOME, name: 'home-pod', region: 'eu-west-1' }];
  const pod = (name, account = 'home', more = {}) => ({ name, account, inCluster: true, ...more });
  const many = (count, make) => Array.from({ length: count }, (_, n) => make(`c${n}`));
  const longTags = Object.fromEntries(many(40, (name) => [name, 'v'.repeat(250)]));
  const elsewhere = (name) => pod(name, 'home', { eks: { name, roleArn } });

  test.each([
    ['names that differ in case', [HOME], [pod('a'), pod('A')], /the cluster "A", for that of the cluster "a"/],
    ['one role name in two stacks', TWO, [pod('pod-x'), pod('x', 'home-pod')], /rotawatch-home-pod-pod-x, the role/],
    ["a function's role name", TWO, [pod('check')], /for that of a function of home-pod/],
    ['one issuer for two clusters', [HOME], [irsa('a', 1), irsa('b', 1)], /same `oidcIssuer`/],
    ['one EKS cluster twice', [HOME], ['a', 'b'].map((name) => pod(name, 'home', { eks: 'x' })), /same `eks`/],
    ['an issuer that is too long', [HOME], [irsa('a', 'x'.repeat(250))], /255 characters/],
    ['too many resources', [HOME], many(150, (name) => pod(name, 'home', { eks: name })), /150 clusters.*resources/],
    ['too many outputs', [HOME], many(195, irsa), /195 clusters.*outputs.*Divide them/],
    ['too large a template', [{ ...HOME, tags: longTags }], many(60, irsa), /60 clusters.*kB of template/],
    ['too much for an access stack', [HOME], many(170, elsewhere), /rotawatch-access-.*170 clusters.*`oidcIssuer`/],
  ])('%s', (_, accounts, clusters, cause) => {
    expect(() => addRotawatchStacks(newApp(), configOf({ accounts, clusters }))).toThrow(cause);
  });

  test('but not 120 EKS clusters, whose template fits', () => {
    const clusters = many(120, (name) => pod(name, 'home', { eks: name }));
    const [stack] = synth(configOf({ accounts: [HOME], clusters })).assembly.stacks;
    expect(statSync(stack.templateFullPath).size).toBeLessThan(1_000_000);
  });
});

describe('a listed EKS cluster beside a discovery', () => {
  const network = { name: 'private', vpcId: 'vpc-0a1b2c3d4e5f60001', subnetIds: ['subnet-0a1b2c3d4e5f60001'] };
  let assembly: object;
  let home: object;
  beforeAll(() => {
    const listed = (name, eks = {}, more = { network: 'private' }) => ({ name, eks: { name, ...eks }, ...more });
    const clusters = [
      listed('unsaid'),
      listed('by-hand', { accessEntry: false }),
      listed('by-deploy', { accessEntry: true }),
      listed('other-role', {}, {}),
      listed('other-region', { region: 'eu-west-1' }),
      listed('far', { roleArn, accessEntry: false }),
    ];
    const discover = [{ eks: { tags: { a: 'b' } }, network: 'private' }];
    ({ assembly } = synth(configOf({ accounts: [{ ...HOME, networks: [network] }], clusters, discover })));
    home = assembly.getStackByName('rotawatch-home').template;
  });

  test('gets no access entry with accessEntry: false, and keeps its rights and its generated role', () => {
    const entries = assembly.stacks.flatMap(({ template }) => propertiesOf(template, 'AWS::EKS::AccessEntry'));
    expect(entries.map((each) => each.ClusterName)).toEqual(['unsaid', 'by-deploy', 'other-role', 'other-region']);
    expect(reach(policyOf(home, 'check-private'), 'sts:AssumeRole')).toEqual([roleArn]);
    const { template } = assembly.getStackByName(`rotawatch-access-${AWAY}-us-east-1`);
    expect(reach(roleIn(template, 'rotawatch-eks').may, 'eks:DescribeCluster')).toEqual([
      `arn:aws:eks:us-east-1:${AWAY}:cluster/far`,
    ]);
  });

  test('is warned of if the discovery has its role and region, until accessEntry is set', () => {
    expect(warningsOf(assembly).filter((text) => text.includes('accessEntry'))).toEqual([
      expect.stringMatching(/could also find unsaid\. .*accessEntry: false/),
    ]);
  });

  test("has a function that knows its network's role, which doctor's commands name", () => {
    expect(functionOf(home, 'check-private').Environment.Variables.ROTAWATCH_ROLE_ARN).toBe(
      `arn:aws:iam::${HOME.id}:role/rotawatch-home-check-private`,
    );
  });
});
