import * as iam from 'aws-cdk-lib/aws-iam';
import type * as kms from 'aws-cdk-lib/aws-kms';
import * as sns from 'aws-cdk-lib/aws-sns';
import type { Construct } from 'constructs';
import { parseArn } from '../shared/aws/arn.ts';
import { topicName } from '../shared/aws/names.ts';
import { alarmAddresses, existingTopicOf, listenersOf } from '../shared/fleet/subscribers.ts';
import type { Account, Config } from '../shared/model/config.ts';
import type { Worker } from './function.ts';
import { filterPolicies } from './subscriptions.ts';

export interface Topics {
  alerts: sns.ITopic;
  json?: sns.ITopic;
  alarms: sns.ITopic;
}

export function addTopics(scope: Construct, account: Account, config: Config, key: kms.IKey | undefined): Topics {
  const make = (id: string, kind: Parameters<typeof topicName>[1], masterKey?: kms.IKey): sns.Topic =>
    new sns.Topic(scope, id, {
      topicName: topicName(account, kind),
      displayName: 'rotawatch',
      enforceSSL: true,
      masterKey,
    });
  const adopt = (id: string, arn: string | undefined) => (arn ? sns.Topic.fromTopicArn(scope, id, arn) : undefined);

  const existing = existingTopicOf(account, config);
  const alerts = adopt('Alerts', existing) ?? make('Alerts', 'alerts', key);
  const json = account.jsonTopic ? make('Json', 'json', key) : adopt('Json', config.notify.snsJson);
  const { email, subscribes } = listenersOf(account, config);
  for (const [endpoint, filterPolicy] of subscribes ? filterPolicies(email) : []) {
    new sns.CfnSubscription(scope, `AlertsTo-${endpoint}`, {
      topicArn: alerts.topicArn,
      region: parseArn(existing ?? '')?.region,
      protocol: 'email',
      endpoint,
      filterPolicy,
    });
  }

  // Not under the key: an alarm must get out when a fault of the key is what stopped everything else.
  const alarms = make('Alarms', 'alarms');
  alarms.addToResourcePolicy(
    new iam.PolicyStatement({
      principals: [new iam.ServicePrincipal('cloudwatch.amazonaws.com')],
      actions: ['sns:Publish'],
      resources: [alarms.topicArn],
      conditions: { StringEquals: { 'aws:SourceAccount': account.id } },
    }),
  );
  for (const endpoint of alarmAddresses(account, config)) {
    new sns.CfnSubscription(scope, `AlarmsTo-${endpoint}`, { topicArn: alarms.topicArn, protocol: 'email', endpoint });
  }
  return { alerts, json, alarms };
}

/** Lets a function see whether the topics' email subscriptions work. Its settings must hold `subscribers`. */
export function grantSubscriptionListing(worker: Worker, { alerts, alarms }: Topics): void {
  worker.function.addEnvironment('ROTAWATCH_TOPIC', alerts.topicArn);
  worker.function.addEnvironment('ROTAWATCH_ALARM_TOPIC', alarms.topicArn);
  worker.role.addToPolicy(
    new iam.PolicyStatement({
      actions: ['sns:ListSubscriptionsByTopic'],
      resources: [alerts.topicArn, alarms.topicArn],
    }),
  );
}
