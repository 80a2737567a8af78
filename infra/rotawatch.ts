import { Annotations, Duration, Stack, Token } from 'aws-cdk-lib';
import type * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import type * as dynamodb from 'aws-cdk-lib/aws-dynamodb';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as kms from 'aws-cdk-lib/aws-kms';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import type * as sns from 'aws-cdk-lib/aws-sns';
import * as sqs from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { outputName, stackName } from '../shared/aws/names.ts';
import { loadConfig } from '../shared/config/load.ts';
import { subscribersOf } from '../shared/fleet/subscribers.ts';
import type { Account, Config, Placement } from '../shared/model/config.ts';
import { InputError } from '../shared/model/errors.ts';
import { applyAccountRules } from './account-rules.ts';
import { chooseAccount, fleetOf, warningsAbout } from './accounts.ts';
import { addAlarms } from './alarms.ts';
import { withCapacity } from './check-capacity.ts';
import { addChecker, queueEncryption } from './checker.ts';
import { addDashboard } from './dashboard.ts';
import { addEksAccess } from './eks-access.ts';
import { type EksRoleStacks, existingEntryWarning, placeEksGrants } from './eks-grants.ts';
import { Worker } from './function.ts';
import { addOutputs } from './outputs.ts';
import { refuseTooManyPods } from './pod-capacity.ts';
import { reportingPods } from './pod-identities.ts';
import { unassociatedWarning } from './pod-problems.ts';
import { addPodAssociations, addPodRole } from './pod-roles.ts';
import { addSenders } from './senders.ts';
import { grantDecrypt, grantListing } from './sources.ts';
import { addTable, grantOtherTables, grantTable } from './table.ts';
import { addTopics, grantSubscriptionListing } from './topics.ts';
import { refuseUndeployable } from './undeployable.ts';

export interface RotawatchProps {
  /** The path of a rotawatch.yaml, or what `loadConfig` made of one. */
  config: string | Config;
  /** The `name` of one of its accounts. Needed only if there are several. */
  account?: string;
  /** Keeps a generated EKS role, as `ACCOUNT/NAME`, in a stack such as `rotawatch-main` when accounts are added. */
  eksRoleStacks?: EksRoleStacks;
}

/** All that watches the clusters of one of the configuration's accounts. */
export class Rotawatch extends Construct {
  readonly table: dynamodb.ITable;
  /** Alerts and the daily summary, as text. */
  readonly topic: sns.ITopic;
  readonly jsonTopic?: sns.ITopic;
  /** Alarms about rotawatch itself. */
  readonly alarmTopic: sns.ITopic;
  readonly alarms: cloudwatch.Alarm[];
  /** Reads the table and writes silences. It is attached to nobody. */
  readonly onCallPolicy: iam.ManagedPolicy;
  /** `dispatch`, `check`, `notify`, `report`, and for networks `check-<name>` and `relay-<name>`. */
  readonly functions: Record<string, lambda.Function>;

  constructor(scope: Construct, id: string, props: RotawatchProps) {
    super(scope, id);
    const config = typeof props.config === 'string' ? loadConfig(props.config) : props.config;
    const account = chooseAccount(config, props.account);
    refuseOtherPlace(Stack.of(this), account);
    refuseUndeployable(account, config);
    const pods = reportingPods(config).filter(({ watcher }) => watcher === account);
    const grants = placeEksGrants(config, props.eksRoleStacks);
    const warnings = {
      ...warningsAbout(config, account),
      podWithoutRole: unassociatedWarning(pods),
      accessEntryMayExist: existingEntryWarning(grants, account),
    };
    for (const [name, warning] of Object.entries(warnings)) {
      if (warning) Annotations.of(this).addWarningV2(`rotawatch:${name}`, warning);
    }
    applyAccountRules(this, account);

    const fleet = fleetOf(config, account);
    const key = account.kmsKeyArn ? kms.Key.fromKeyArn(this, 'Key', account.kmsKeyArn) : undefined;
    const table = addTable(this, account, key);
    const topics = addTopics(this, account, config, key);
    const environment = { ROTAWATCH_TABLE: table.tableName };

    const deadLetters = new sqs.Queue(this, 'DeadLetters', {
      ...queueEncryption(key),
      retentionPeriod: Duration.days(1),
    });
    const networkFleets = [undefined, ...account.networks].map((network) => {
      const isHere = (each: Placement): boolean => each.network === network?.name;
      const clusters = fleet.clusters.filter((each) => isHere(each) && !each.inCluster);
      return { network, clusters, discoveries: fleet.discover.filter(isHere) };
    });
    const subscribers = subscribersOf(account, config);
    const checkers = withCapacity(account, networkFleets).map((placed) => {
      const props = { ...placed, account, deadLetters, key, environment };
      const checker = addChecker(this, placed.network ? props : { ...props, subscribers });
      if (!placed.network) grantSubscriptionListing(checker.worker, topics);
      return checker;
    });
    const queues = Object.fromEntries(checkers.map(({ network, queue }) => [network?.name ?? '', queue.queueUrl]));
    const dispatch = new Worker(this, 'Dispatch', {
      account,
      kind: 'dispatch',
      description: 'Lists the fleet, and queues a check for each cluster',
      memorySize: 512,
      timeout: Duration.minutes(3),
      schedule: account.schedule,
      environment: { ...environment, ROTAWATCH_QUEUES: Stack.of(this).toJsonString(queues) },
      settings: { ...fleet, subscribers },
    });
    // A deploy updates what reads the messages before what writes them.
    dispatch.function.node.addDependency(...checkers.map(({ source }) => source));
    const queueArns = checkers.map(({ queue }) => queue.queueArn);
    dispatch.role.addToPolicy(new iam.PolicyStatement({ actions: ['sqs:SendMessage'], resources: queueArns }));
    grantDecrypt(dispatch.role, account, 'sqs');
    grantListing(dispatch.role, account, fleet.discover);
    grantSubscriptionListing(dispatch, topics);
    const { notify, report, others } = addSenders(this, { account, config, topics, environment });

    this.onCallPolicy = new iam.ManagedPolicy(this, 'OnCall', {
      managedPolicyName: `${stackName(account)}-on-call`,
      description: "Read rotawatch's table, set silences, and run doctor",
    });
    grantTable(this.onCallPolicy, table, account, ['read', 'silence']);
    const doctors = checkers.map(({ doctorArn }) => doctorArn);
    this.onCallPolicy.addStatements(
      new iam.PolicyStatement({ actions: ['lambda:InvokeFunction'], resources: doctors }),
    );
    grantOtherTables(this.onCallPolicy, account, config.accounts);
    grantTable(dispatch.role, table, account, ['list', 'mark', 'check', 'supply']);
    for (const { worker } of checkers) grantTable(worker.role, table, account, ['check']);
    grantTable(notify.role, table, account, ['drain']);
    grantTable(report.role, table, account, ['read']);

    addEksAccess(this, stackName(account), grants);
    for (const pod of pods) addPodRole(this, pod, table);
    addPodAssociations(this, stackName(account), pods);

    const workers = [dispatch, ...checkers.map(({ worker }) => worker), notify, report, ...others];
    const monitored = { account, workers, checkers, deadLetters, discovers: fleet.discover.length > 0 };
    const runbookUrl = config.notify.runbookUrl?.replace(/#.*/s, '');
    this.alarms = addAlarms(this, monitored, topics.alarms, runbookUrl);
    const dashboard = addDashboard(this, monitored, this.alarms);

    this.table = table;
    this.topic = topics.alerts;
    this.jsonTopic = topics.json;
    this.alarmTopic = topics.alarms;
    this.functions = Object.fromEntries(workers.map((worker) => [worker.label, worker.function]));
    addOutputs(this, {
      TableName: table.tableName,
      TableArn: table.tableArn,
      TopicArn: topics.alerts.topicArn,
      JsonTopicArn: topics.json?.topicArn,
      AlarmTopicArn: topics.alarms.topicArn,
      DeadLetterQueueUrl: deadLetters.queueUrl,
      DashboardName: dashboard.dashboardName,
      OnCallPolicyArn: this.onCallPolicy.managedPolicyArn,
    });
    for (const worker of workers)
      addOutputs(this, { [`${outputName(worker.label)}Function`]: worker.function.functionName });
    for (const { worker } of checkers)
      addOutputs(this, { [`${outputName(worker.label)}RoleArn`]: worker.role.roleArn });
    refuseTooManyPods(this, pods, account.tags, 'Divide them between two entries of `accounts`.');
  }
}

function refuseOtherPlace(stack: Stack, { name, id, region }: Account): void {
  const differs = (actual: string, wanted: string): boolean => !Token.isUnresolved(actual) && actual !== wanted;
  if (differs(stack.account, id) || differs(stack.region, region)) {
    throw new InputError(`The stack ${stack.stackName} is not in ${id} and ${region}, as the account ${name} is.`);
  }
}
