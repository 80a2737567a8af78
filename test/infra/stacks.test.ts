import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { Stack, Validations } from 'aws-cdk-lib';
import { PolicyStatement } from 'aws-cdk-lib/aws-iam';
import { AwsSolutionsChecks } from 'cdk-nag';
import { Rotawatch } from '../../infra/index.ts';
import { loadConfig } from '../../shared/config/load.ts';
import { cleartextRefusal } from '../../shared/notify/webhook-secrets.ts';
import { createCa } from '../lab/pki.ts';
import { configOf, functionOf, HOME, policyOf, reach, useApps } from './apps.ts';
import { propertiesOf, ROOT, readJson, resourcesOf, statementsOf } from './synth.ts';

const { newApp, synth } = useApps();

describe('the example', () => {
  const app = newApp();
  let production: object;
  let staging: object;
  let analytics: object;
  beforeAll(() => {
    Validations.of(app).addPlugins(new AwsSolutionsChecks(app));
    const { templates } = synth(loadConfig(join(ROOT, 'examples/fleet.yaml')), app);
    [production, staging, analytics] = ['production', 'staging', 'analytics'].map(
      (name) => templates[`rotawatch-${name}`],
    );
  });

  test("passes the CDK's template validation and cdk-nag's AwsSolutions pack", () => {
    const { pluginReports } = readJson(app.outdir, 'validation-report.json');
    expect(pluginReports.flatMap(({ violations }) => violations)).toEqual([]);
  });

  test("would fail that pack for a wildcard with no reason: the exceptions are not the whole stack's", () => {
    const other = newApp();
    Validations.of(other).addPlugins(new AwsSolutionsChecks(other));
    const { functions } = new Rotawatch(new Stack(other, 'Theirs'), 'Watch', {
      config: configOf({ accounts: [HOME] }),
    });
    functions.notify.addToRolePolicy(new PolicyStatement({ actions: ['sns:Publish'], resources: ['*'] }));
    expect(() => other.synth()).toThrow(/AwsSolutions-IAM5/);
  });

  test('runs every function on Node 24 and arm64, on its schedule', () => {
    for (const properties of propertiesOf(production, 'AWS::Lambda::Function')) {
      expect(properties).toMatchObject({ Runtime: 'nodejs24.x', Architectures: ['arm64'] });
      expect(properties.ReservedConcurrentExecutions).toBeUndefined();
    }
    const schedules = (template) =>
      propertiesOf(template, 'AWS::Scheduler::Schedule').map((each) => each.ScheduleExpression);
    expect(schedules(production)).toEqual(['rate(5 minutes)', 'rate(1 minute)', 'cron(0 8 * * ? *)']);
    expect(schedules(analytics)[0]).toBe('cron(0/10 * * * ? *)');
  });

  test('keeps the table, with recovery and expiry', () => {
    expect(resourcesOf(production, 'AWS::DynamoDB::Table')).toMatchObject([
      {
        DeletionPolicy: 'Retain',
        Properties: {
          TableName: 'rotawatch-production',
          PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true },
          TimeToLiveSpecification: { Enabled: true },
          SSESpecification: { KMSMasterKeyId: expect.stringContaining(':key/1234abcd') },
        },
      },
    ]);
  });

  test('bounds and tags every role', () => {
    for (const role of propertiesOf(production, 'AWS::IAM::Role')) {
      expect(role.PermissionsBoundary).toBe('arn:aws:iam::111122223333:policy/workload-boundary');
      expect(role.Tags).toEqual([{ Key: 'owner', Value: 'platform' }]);
    }
  });

  test('gives each network a queue and a function that reads only its own credentials', () => {
    expect(propertiesOf(production, 'AWS::Lambda::EventSourceMapping')).toMatchObject(
      Array(3).fill({ FunctionResponseTypes: ['ReportBatchItemFailures'] }),
    );
    expect(functionOf(production, 'check').VpcConfig).toBeUndefined();
    expect(functionOf(production, 'check-payments').VpcConfig.SecurityGroupIds).toEqual(['sg-0a1b2c3d4e5f60001']);
    expect(functionOf(production, 'check-datacenter').VpcConfig.SecurityGroupIds).toHaveLength(1);
    const secrets = (name) => reach(policyOf(production, name), 'secretsmanager:GetSecretValue');
    expect(secrets('check-payments')).toEqual([expect.stringMatching(/secret:clusters\/payments-openshift-\?{6}$/)]);
    expect(['check', 'check-datacenter', 'dispatch', 'notify', 'report'].flatMap(secrets)).toEqual([]);
    expect(reach(policyOf(production, 'check-datacenter'), 'ssm:GetParameter')).toEqual([
      'arn:aws:ssm:us-east-1:111122223333:parameter/clusters/datacenter-kubeadm',
    ]);
  });

  test('lets on-call engineers write silences and invoke the doctor alias, and nothing else', () => {
    const [{ PolicyDocument }] = propertiesOf(staging, 'AWS::IAM::ManagedPolicy');
    expect(PolicyDocument.Statement).toMatchObject([
      { Action: 'dynamodb:Query' },
      {
        Action: 'dynamodb:PutItem',
        Condition: { 'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': ['silences', 'silences#*'] } },
      },
      { Action: 'dynamodb:Query', Resource: { 'Fn::Join': ['', [expect.anything(), '/index/lists']] } },
      { Action: 'lambda:InvokeFunction' },
    ]);
    const aliases = resourcesOf(staging, 'AWS::Lambda::Alias').map(({ id }) => ({ Ref: id }));
    expect([PolicyDocument.Statement[3].Resource].flat()).toEqual(aliases);
  });

  test("makes access entries, and the cross-account role in the cluster's account", () => {
    const entry = (ClusterName, PrincipalArn) => [{ ClusterName, PrincipalArn, KubernetesGroups: ['rotawatch'] }];
    const check = 'arn:aws:iam::111122223333:role/rotawatch-production-check';
    const assumed = 'arn:aws:iam::777788889999:role/rotawatch-eks';
    expect(propertiesOf(production, 'AWS::EKS::AccessEntry')).toMatchObject(entry('storefront', check));
    expect(propertiesOf(analytics, 'AWS::EKS::AccessEntry')).toMatchObject(entry('warehouse', assumed));
    expect(reach(policyOf(production, 'check'), 'sts:AssumeRole')).toEqual([assumed]);

    const role = resourcesOf(analytics, 'AWS::IAM::Role').find(
      ({ Properties }) => Properties.RoleName === 'rotawatch-eks',
    );
    expect(role.Properties.AssumeRolePolicyDocument.Statement.map(({ Condition }) => Condition)).toEqual([
      { ArnEquals: { 'aws:PrincipalArn': [check] } },
      { StringEquals: { 'aws:PrincipalTag/rotawatch': 'on-call' } },
    ]);
    expect(resourcesOf(analytics, 'AWS::EKS::AccessEntry')[0].DependsOn).toContain(role.id);
  });

  test.each(['eks:DescribeCluster', 'eks:ListCertificateAuthorities', 'eks:DescribeCertificateAuthority'])(
    'allows %s to the role that checks an EKS cluster, for that cluster',
    (action) => {
      const generated = resourcesOf(analytics, 'AWS::IAM::Role').find(
        ({ Properties }) => Properties.RoleName === 'rotawatch-eks',
      );
      expect(reach(policyOf(production, 'check'), action)).toEqual([expect.stringMatching(/:cluster\/storefront$/)]);
      expect(reach(statementsOf(analytics, generated.id), action)).toEqual([
        expect.stringMatching(/:777788889999:cluster\/warehouse$/),
      ]);
    },
  );

  test('uses an existing topic, and sends alarms to a topic of their own', () => {
    expect(propertiesOf(analytics, 'AWS::SNS::Topic')).toMatchObject([{ TopicName: 'rotawatch-analytics-alarms' }]);
    expect(analytics.Outputs.TopicArn.Value).toBe('arn:aws:sns:us-west-2:777788889999:operations');
    const topic = analytics.Outputs.AlarmTopicArn.Value;
    for (const alarm of propertiesOf(analytics, 'AWS::CloudWatch::Alarm')) expect(alarm.AlarmActions).toEqual([topic]);
    expect(propertiesOf(analytics, 'AWS::SNS::Subscription')).toContainEqual({
      TopicArn: topic,
      Protocol: 'email',
      Endpoint: 'platform@example.com',
    });
  });

  test('looks back far enough that one timeout of any function raises an alarm', () => {
    const longCheck = configOf({ accounts: [HOME], clusters: [{ name: 'a', eks: 'a', timeout: '10m' }] });
    for (const template of [production, staging, synth(longCheck).templates['rotawatch-home']]) {
      for (const { id, Properties } of resourcesOf(template, 'AWS::Lambda::Function')) {
        const stamped = { Errors: 1, Duration: Properties.Timeout * 1000 };
        const raised = propertiesOf(template, 'AWS::CloudWatch::Alarm').filter(
          (alarm) =>
            alarm.Dimensions[0].Value.Ref === id &&
            stamped[alarm.MetricName] >= alarm.Threshold &&
            alarm.DatapointsToAlarm === 1 &&
            // The invocation may have started at the very end of a period.
            alarm.Period * (alarm.EvaluationPeriods - 1) > Properties.Timeout,
        );
        expect([Properties.FunctionName, raised.length]).toEqual([Properties.FunctionName, 1]);
      }
    }
  });

  test("leaves notify room among a new account's ten functions, and fits each queue to its function", () => {
    const mappings = propertiesOf(production, 'AWS::Lambda::EventSourceMapping');
    expect(mappings.map(({ ScalingConfig }) => ScalingConfig.MaximumConcurrency)).toEqual([2, 2, 2]);
    expect(propertiesOf(staging, 'AWS::Lambda::EventSourceMapping')).toMatchObject([
      { ScalingConfig: { MaximumConcurrency: 7 }, BatchSize: 1, MaximumBatchingWindowInSeconds: 0 },
    ]);
    expect(functionOf(staging, 'check').Timeout).toBe(60);
    expect(propertiesOf(staging, 'AWS::SQS::Queue')[1].VisibilityTimeout).toBe(6 * 60);
  });

  test('updates each check function and its event source before the dispatch that feeds them', () => {
    const dispatch = resourcesOf(production, 'AWS::Lambda::Function').find(({ id }) => id.includes('Dispatch'));
    const sources = resourcesOf(production, 'AWS::Lambda::EventSourceMapping').map(({ id }) => id);
    expect(dispatch.DependsOn).toEqual(expect.arrayContaining(sources));
  });

  test('takes silence for a fault where a function should have run', () => {
    const alarms = propertiesOf(staging, 'AWS::CloudWatch::Alarm').filter(
      (each) => each.TreatMissingData === 'breaching',
    );
    expect(alarms).toMatchObject([
      { AlarmName: 'rotawatch-staging-no-check-ran', Period: 15 * 60, EvaluationPeriods: 3 },
      { AlarmName: 'rotawatch-staging-outbox-not-draining' },
    ]);
  });
});

test('EKS clusters where no stack is get a stack of their own, and a role of your own is left alone', () => {
  const eks = (name, region, role?) => ({
    name,
    eks: { name, region, roleArn: role && `arn:aws:iam::444455556666:role/${role}` },
  });
  const clusters = [
    eks('near', 'us-west-2'),
    eks('far', 'eu-west-1', 'rotawatch-eks'),
    eks('farther', 'us-east-2', 'rotawatch-eks'),
    eks('yours', 'ap-south-1', 'auditor'),
  ];
  const { assembly } = synth(configOf({ accounts: [HOME], clusters }));
  const summary = assembly.stacks.map(({ stackName, template, dependencies }) => [
    stackName,
    propertiesOf(template, 'AWS::EKS::AccessEntry').map(({ ClusterName }) => ClusterName),
    propertiesOf(template, 'AWS::IAM::Role').some(({ RoleName }) => RoleName === 'rotawatch-eks'),
    dependencies.flatMap(({ stackName }) => stackName ?? []),
  ]);
  expect(summary.sort()).toEqual([
    ['rotawatch-access-111122223333-us-west-2', ['near'], false, ['rotawatch-home']],
    ['rotawatch-access-444455556666-eu-west-1', ['far'], true, []],
    ['rotawatch-access-444455556666-us-east-2', ['farther'], false, ['rotawatch-access-444455556666-eu-west-1']],
    ['rotawatch-home', [], false, []],
  ]);
});

const settingsIn = ({ outdir }) =>
  readdirSync(outdir)
    .map((folder) => join(outdir, folder, 'settings.json'))
    .filter(existsSync)
    .map((path) => readJson(path));

test("a pager trusts the ca of a team's entry for the same receiver", async () => {
  const { cert } = await createCa({ commonName: 'internal' });
  const entry = { format: 'alertmanager', url: 'https://alerts.example.test' };
  const app = newApp();
  const webhooks = [{ ...entry, ca: cert, labels: { team: 'web' } }, entry];
  synth(configOf({ accounts: [HOME], notify: { webhooks }, clusters: [{ name: 'a', eks: 'a' }] }), app);
  expect(settingsIn(app).flatMap(({ pagers = [] }) => pagers)).toMatchObject([
    { index: 1, webhook: { ca: [expect.stringContaining(cert.split('\n')[1])] } },
  ]);
});

describe('a stack with Security Hub, a private webhook and readers', () => {
  const network = { name: 'private', vpcId: 'vpc-0a1b2c3d4e5f60001', subnetIds: ['subnet-0a1b2c3d4e5f60001'] };
  const tableReaders = ['arn:aws:iam::111122223333:role/on-call', 'arn:aws:iam::777788889999:root'];
  const app = newApp();
  let made: ReturnType<typeof synth>;
  let [home, away] = [{}, {}];
  beforeAll(() => {
    Validations.of(app).addPlugins(new AwsSolutionsChecks(app));
    const accounts = [
      { ...HOME, securityHub: true, networks: [network, { ...network, name: 'other' }] },
      { name: 'away', id: '444455556666', region: 'eu-west-1', alarmEmail: [], tableReaders },
    ];
    const webhooks = [{ url: 'http://alertmanager.internal:9093', format: 'alertmanager', network: 'private' }];
    const clusters = accounts.map(({ name }) => ({ name, account: name, eks: name, cover: 'none' }));
    made = synth(configOf({ accounts, clusters, notify: { webhooks } }), app);
    [home, away] = [made.templates['rotawatch-home'], made.templates['rotawatch-away']];
  });

  test('lets only its notify import findings, and only as its own product', () => {
    const products = (template, name) => reach(policyOf(template, name), 'securityhub:BatchImportFindings');
    expect(products(home, 'notify')).toEqual([
      'arn:aws:securityhub:us-east-1:111122223333:product/111122223333/default',
    ]);
    expect([products(home, 'check'), products(home, 'report'), products(away, 'notify')].flat()).toEqual([]);
  });

  test("has a relay in the webhook's network only, and warns of an account that lacks the network", () => {
    expect(functionOf(home, 'relay-private').VpcConfig.SubnetIds).toEqual(network.subnetIds);
    expect([functionOf(home, 'relay-other'), functionOf(away, 'relay-private')]).toEqual([undefined, undefined]);
    expect(functionOf(home, 'notify').VpcConfig).toBeUndefined();
    const services = policyOf(home, 'relay-private')
      .flatMap(({ Action }) => Action)
      .map((each) => each.split(':')[0]);
    expect(new Set(services)).toEqual(new Set(['logs', 'ec2']));
    const warnings = made.assembly.stacks.flatMap(({ messages }) => messages.map(({ entry }) => entry.data));
    expect(warnings).toEqual([expect.stringContaining('away has no network named private')]);
  });

  test('posts over http only from the network, not from the account that lacks it', () => {
    const refusals = settingsIn(app).flatMap(({ stack, webhooks = [], pagers = [] }) =>
      [...webhooks, ...pagers.map(({ webhook }) => webhook)].map((webhook) => [stack, cleartextRefusal(webhook)]),
    );
    expect(refusals.sort()).toEqual([
      ...Array(3).fill(['away', expect.stringContaining('lacks its network private')]),
      ...Array(3).fill(['home', undefined]),
    ]);
  });

  test("lets readers query its table, and their account's on-call policy do so", () => {
    const table = 'arn:aws:dynamodb:eu-west-1:444455556666:table/rotawatch-away';
    expect(propertiesOf(away, 'AWS::DynamoDB::Table')[0].ResourcePolicy.PolicyDocument.Statement).toEqual([
      {
        Effect: 'Allow',
        Action: 'dynamodb:Query',
        Resource: [table, `${table}/index/*`],
        Principal: { AWS: ['arn:aws:iam::111122223333:root', 'arn:aws:iam::777788889999:root'] },
        Condition: { ArnLike: { 'aws:PrincipalArn': [tableReaders[0], 'arn:aws:iam::777788889999:*'] } },
      },
    ]);
    expect(propertiesOf(home, 'AWS::DynamoDB::Table')[0].ResourcePolicy).toBeUndefined();
    const onCall = (template) => propertiesOf(template, 'AWS::IAM::ManagedPolicy')[0].PolicyDocument.Statement;
    expect(reach(onCall(home), 'dynamodb:Query')).toEqual(expect.arrayContaining([table, `${table}/index/lists`]));
    expect(reach(onCall(away), 'dynamodb:Query')).toHaveLength(2);
  });
});

test.each([
  ['secretsManager', 'clusters/number', 'secretsmanager:GetSecretValue'],
  ['eks', 'number', 'eks:DescribeCertificateAuthority'],
])('hundreds of clusters from %s fit the limits of an environment and of a role', (source, prefix, action) => {
  const clusters = Array.from({ length: 400 }, (_, n) => ({ name: `c${n}`, [source]: `${prefix}-${n}` }));
  const template = synth(configOf({ accounts: [HOME], clusters })).templates['rotawatch-home'];
  const size = (value) => JSON.stringify(value).length;
  for (const { Environment } of propertiesOf(template, 'AWS::Lambda::Function'))
    expect(size(Environment)).toBeLessThan(4096);
  for (const each of propertiesOf(template, 'AWS::IAM::Policy')) expect(size(each.PolicyDocument)).toBeLessThan(10_240);
  const managed = propertiesOf(template, 'AWS::IAM::ManagedPolicy');
  for (const each of managed) expect(size(each.PolicyDocument)).toBeLessThan(6144);
  expect(managed.length).toBeLessThanOrEqual(10);
  expect(reach(policyOf(template, 'check'), action)).toHaveLength(400);
});

describe("in someone else's app", () => {
  test('it works in a stack with no environment, and says what would disappoint', () => {
    const app = newApp();
    const config = configOf({ accounts: [{ ...HOME, alarmEmail: undefined, schedule: '12h' }] });
    const watch = new Rotawatch(new Stack(app, 'Theirs'), 'Watch', { config });
    expect(Object.keys(watch.functions)).toEqual(['dispatch', 'check', 'notify', 'report']);
    const [{ messages, template }] = app.synth().stacks;
    expect(messages.map(({ entry }) => entry.data).join()).toMatch(/no cluster to watch.*Nobody would hear/s);
    expect(propertiesOf(template, 'AWS::CloudWatch::Alarm')[0]).toMatchObject({ Period: 3600, EvaluationPeriods: 36 });
  });

  const account = (settings) => ({ accounts: [{ ...HOME, ...settings }] });
  const FIFO = 'arn:aws:sns:us-east-1:111122223333:alerts.fifo';
  const keyIn = (region) => `arn:aws:kms:${region}:111122223333:key/1234abcd`;
  const slack = { format: 'json', url: 'https://hooks.slack.com/services/T0/B0/x' };
  const pagerDuty = { format: 'pagerduty', routingKey: 'a'.repeat(32) };

  test('a FIFO topic without email, a key in its region and tags in any script are accepted', () => {
    const tags = { 'cost:centre': 'Zürich 東京 a_b.c/d=e+f-g@h' };
    const config = configOf(account({ topicArn: FIFO, kmsKeyArn: keyIn('us-east-1'), tags }));
    expect(new Rotawatch(new Stack(newApp(), 'Theirs'), 'Watch', { config }).topic.topicArn).toBe(FIFO);
  });

  const twoLabels = { address: 'a@example.com', labels: { team: 'web', stage: 'prod' } };
  const thousand = Array.from({ length: 1000 }, (_, n) => ({ name: `c${n}`, secretsManager: `clusters/number-${n}` }));
  test.each([
    ['a thousand named secrets', { accounts: [HOME], clusters: thousand }, /Let `discover` find them/],
    ['no accounts', {}, /has no `accounts`/],
    ['several accounts', { accounts: [HOME, { ...HOME, name: 'away' }] }, /Set `account` to one of home and away/],
    ['another region', { accounts: [{ ...HOME, region: 'eu-west-1' }] }, /is not in 111122223333 and eu-west-1/],
    ['a weekly schedule', { accounts: [{ ...HOME, schedule: '7d' }] }, /a week or more/],
    ['a filter on two labels', { accounts: [{ ...HOME, email: [twoLabels] }] }, /SNS can match only one/],
    ['email on a FIFO topic', account({ topicArn: FIFO, email: ['a@example.com'] }), /FIFO topic/],
    ["email on the fleet's FIFO topic", { accounts: [HOME], notify: { sns: FIFO, email: ['a@example.com'] } }, /FIFO/],
    ['a key in another region', account({ kmsKeyArn: keyIn('eu-west-1') }), /is in eu-west-1.*us-east-1/],
    ['a reserved tag', account({ tags: { 'AWS:team': 'a' } }), /"AWS:team".*reserves/],
    ['a tag with a comma', account({ tags: { team: 'a, b' } }), /"team" may hold only/],
    ['a tag without a value', account({ tags: { team: '' } }), /"team" has no value/],
    ['tags that differ in case', account({ tags: { team: 'a', Team: 'b' } }), /"Team" differs/],
    ["another account's boundary", account({ permissionsBoundary: 'arn:aws:iam::444455556666:policy/b' }), /of 4444/],
    ['a Slack URL in the file', { accounts: [HOME], notify: { webhooks: [slack] } }, /^(?!.*T0).*the Slack URL/],
    ['a routing key in the file', { accounts: [HOME], notify: { webhooks: [pagerDuty] } }, /webhooks\/rotawatch\/NAME/],
  ])('%s is refused with the reason', (_, written, message) => {
    const stack = new Stack(newApp(), 'Theirs', { env: { region: 'us-east-1' } });
    expect(() => new Rotawatch(stack, 'Watch', { config: configOf(written) })).toThrow(message);
  });
});
