import { beforeAll, describe, expect, test } from '@jest/globals';
import { Validations } from 'aws-cdk-lib';
import { AwsSolutionsChecks } from 'cdk-nag';
import { addRotawatchStacks } from '../../infra/index.ts';
import { awsAccountOf } from '../../shared/access/load-balancers.ts';
import { BALANCER_ACTIONS } from '../../shared/aws/balancer-actions.ts';
import { podSpecOf } from '../../shared/fleet/pod-spec.ts';
import { allows } from '../functions/iam.ts';
import { configOf, HOME, reach, useApps } from './apps.ts';
import { propertiesOf, readJson, resourcesOf, statementsOf } from './synth.ts';

const { newApp, synth } = useApps();

const AWAY = '444455556666';
const REGIONS = ['us-east-1', 'us-east-2', 'us-west-2', 'eu-west-1', 'eu-north-1'];
const role = (name: string, account = AWAY) => `arn:aws:iam::${account}:role/${name}`;
const network = (name: string) => ({ name, vpcId: 'vpc-0a1b2c3d4e5f60001', subnetIds: ['subnet-0a1b2c3d4e5f60001'] });
const stored = (name: string, more = {}) => ({ name, parameter: `/${name}`, ...more });
const issuer = (name: string) => ({ oidcIssuer: `https://oidc.example.com/${name}` });
const far = (name: string, roleName = 'rotawatch-eks') => ({ name, region: 'eu-west-1', roleArn: role(roleName) });

describe('a fleet with load balancers', () => {
  const app = newApp();
  const config = configOf({
    accounts: [{ ...HOME, networks: ['off', 'found', 'named'].map(network) }],
    clusters: [
      { name: 'own', eks: 'own' },
      stored('told', { aws: { region: 'us-east-2' } }),
      { name: 'far', eks: far('far') },
      { name: 'off', network: 'off', eks: 'off', cover: 'ingress' },
      { name: 'far-off', network: 'off', eks: far('far-off', 'rotawatch-off'), cover: 'none' },
      stored('told-off', {
        network: 'off',
        profile: 'none',
        aws: { region: 'us-east-1', roleArn: role('rotawatch-x') },
      }),
      stored('untold', { network: 'off' }),
      stored('generated', { network: 'named', aws: { region: 'eu-west-1', roleArn: role('rotawatch-reader') } }),
      stored('users', { network: 'named', aws: { region: 'eu-west-1', roleArn: role('reader') } }),
      { name: 'near', eks: { name: 'near', region: 'us-west-2' }, inCluster: true },
      { name: 'chained', eks: far('chained'), inCluster: true },
      { name: 'irsa', eks: far('irsa'), inCluster: issuer('irsa') },
      { name: 'openshift', aws: { region: 'us-east-2' }, inCluster: issuer('openshift') },
      { name: 'quiet', eks: 'quiet', inCluster: true, cover: 'nodes' },
    ],
    discover: [
      { network: 'found', eks: { tags: { a: 'b' }, region: 'us-west-2' } },
      { network: 'found', secretsManager: 'fleet/', aws: { region: 'eu-north-1' } },
      { network: 'found', eks: { tags: { a: 'b' }, region: 'eu-west-1', roleArn: role('rotawatch-found') } },
    ],
  });
  const roles = new Map<string, { may: object[]; trust: object[] }>();
  let templates: object[];
  beforeAll(() => {
    Validations.of(app).addPlugins(new AwsSolutionsChecks(app));
    templates = Object.values(synth(config, app).templates);
    for (const template of templates) {
      for (const { id, Properties } of resourcesOf(template, 'AWS::IAM::Role')) {
        const trust = Properties.AssumeRolePolicyDocument.Statement;
        roles.set(Properties.RoleName, { may: statementsOf(template, id), trust });
      }
    }
  });
  const statementsNamed = (statements, pattern: RegExp) =>
    statements.filter(({ Action }) => [Action].flat().some((action) => pattern.test(action)));
  function regionsOf(name: string): string[] {
    const may = statementsNamed(roles.get(name).may, /^(acm|elasticloadbalancing):/);
    const reads = (region) =>
      Object.values(BALANCER_ACTIONS).every((action) => allows(may, { action, resource: '*', region }));
    return REGIONS.filter(reads);
  }

  test('lets each role read the regions of its own clusters that have the area on, and no other role any', () => {
    const readers = [...roles.keys()].map((name) => [name, regionsOf(name)]).filter(([, { length }]) => length > 0);
    expect(Object.fromEntries(readers)).toEqual({
      'rotawatch-home-check': ['us-east-1', 'us-east-2'],
      'rotawatch-home-check-found': ['us-west-2', 'eu-north-1'],
      'rotawatch-home-pod-near': ['us-west-2'],
      'rotawatch-home-pod-openshift': ['us-east-2'],
      'rotawatch-home-balancers': ['eu-west-1'],
      'rotawatch-eks': ['eu-west-1'],
      'rotawatch-found': ['eu-west-1'],
      'rotawatch-reader': ['eu-west-1'],
    });
  });

  test('grants nothing of ACM or ELB but those reads, and no action by a wildcard', () => {
    const policies = templates.flatMap((each) =>
      ['AWS::IAM::Policy', 'AWS::IAM::ManagedPolicy'].flatMap((type) => propertiesOf(each, type)),
    );
    const statements = policies.flatMap(({ PolicyDocument }) => PolicyDocument.Statement);
    const actions = statements.flatMap(({ Action }) => Action);
    expect(statements.filter((each) => 'NotAction' in each)).toEqual([]);
    expect(actions.filter((action) => /[*?]/.test(action))).toEqual([]);
    expect(new Set(actions.filter((action) => /^(acm|elasticloadbalancing)/i.test(action)))).toEqual(
      new Set([
        'acm:DescribeCertificate',
        'acm:GetCertificate',
        'elasticloadbalancing:DescribeListenerCertificates',
        'elasticloadbalancing:DescribeListeners',
        'elasticloadbalancing:DescribeLoadBalancers',
      ]),
    );
    expect(JSON.stringify(templates)).not.toMatch(/ExportCertificate|iam::aws:policy/i);
  });

  test('assumes the role of the setting aws, and makes it only if it is named rotawatch and is needed', () => {
    const assumed = (name) => reach(roles.get(`rotawatch-home-${name}`).may, 'sts:AssumeRole');
    expect(assumed('check-named').sort()).toEqual([role('reader'), role('rotawatch-reader')]);
    expect(assumed('check-off')).toEqual([role('rotawatch-off')]);
    expect([roles.has('reader'), roles.has('rotawatch-x')]).toEqual([false, false]);
    const { may, trust } = roles.get('rotawatch-reader');
    expect(may).toHaveLength(1);
    expect(trust[0]).toMatchObject({
      Action: 'sts:AssumeRole',
      Condition: { ArnEquals: { 'aws:PrincipalArn': [role('rotawatch-home-check-named', HOME.id)] } },
    });
  });

  test("gives a pod in another account a role there that reads only balancers, and takes Pod Identity's tags", () => {
    const spec = podSpecOf(config.clusters.find(({ name }) => name === 'chained'));
    const roleArn = role('rotawatch-home-balancers');
    expect(awsAccountOf(spec)).toEqual({ region: 'eu-west-1', roleArn, watcherRegion: 'us-east-1' });
    const Action = ['sts:AssumeRole', 'sts:TagSession'];
    expect(statementsNamed(roles.get('rotawatch-home-pod-chained').may, /^sts:/)).toEqual([
      { Action, Effect: 'Allow', Resource: roleArn },
    ]);
    const { may, trust } = roles.get('rotawatch-home-balancers');
    expect(may).toHaveLength(1);
    expect(trust[0]).toMatchObject({
      Action,
      Condition: { ArnEquals: { 'aws:PrincipalArn': [role('rotawatch-home-pod-chained', HOME.id)] } },
    });
  });

  test("passes the CDK's template validation and cdk-nag's AwsSolutions pack", () => {
    const { pluginReports } = readJson(app.outdir, 'validation-report.json');
    expect(pluginReports.flatMap(({ violations }) => violations)).toEqual([]);
  });
});

test.each([
  ['opens EKS clusters', role('team/Rotawatch-EKS'), /of the cluster "pod" also opens EKS clusters/],
  ["is the pod's own", role('rotawatch-home-pod-pod', HOME.id), /is the role of a function or a pod/],
  ["is a function's", role('rotawatch-home-check', HOME.id), /is the role of a function or a pod/],
])("synth refuses a pod's aws.roleArn that %s", (_, roleArn, cause) => {
  const pod = { name: 'pod', inCluster: issuer('pod'), aws: { region: 'eu-west-1', roleArn } };
  const config = configOf({ accounts: [HOME], clusters: [{ name: 'far', eks: far('far') }, pod] });
  expect(() => addRotawatchStacks(newApp(), config)).toThrow(cause);
});
