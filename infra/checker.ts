import { Duration } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import type * as kms from 'aws-cdk-lib/aws-kms';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import * as sqs from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import { functionName } from '../shared/aws/names.ts';
import { DOCTOR_ALIAS } from '../shared/commands/doctor/alias.ts';
import type { Subscribers } from '../shared/fleet/subscribers.ts';
import type { Account, Network } from '../shared/model/config.ts';
import { roleArn } from './arns.ts';
import { type CheckCapacity, DELIVERIES, type NetworkFleet } from './check-capacity.ts';
import { Worker } from './function.ts';
import { grantDecrypt, grantOpening } from './sources.ts';

export interface CheckerProps extends NetworkFleet {
  account: Account;
  capacity: CheckCapacity;
  /** For the one function that answers `doctor` about them. */
  subscribers?: Subscribers;
  deadLetters: sqs.IQueue;
  key?: kms.IKey;
  environment: Record<string, string>;
}

export interface Checker {
  worker: Worker;
  queue: sqs.Queue;
  source: lambda.EventSourceMapping;
  /** The alias through which `rotawatch doctor` invokes it. */
  doctorArn: string;
  network?: Network;
  capacity: CheckCapacity;
}

export function queueEncryption(key: kms.IKey | undefined): sqs.QueueProps {
  if (!key) return { enforceSSL: true, encryption: sqs.QueueEncryption.SQS_MANAGED };
  return { enforceSSL: true, encryptionMasterKey: key, dataKeyReuse: Duration.hours(1) };
}

/** The queue and `check` function for the clusters of one network, or of none. */
export function addChecker(scope: Construct, props: CheckerProps): Checker {
  const { account, network, clusters, discoveries, capacity } = props;
  const suffix = network ? `-${network.name}` : '';
  const name = functionName(account, 'check', network?.name);
  const queue = new sqs.Queue(scope, `Queue${suffix}`, {
    ...queueEncryption(props.key),
    visibilityTimeout: Duration.millis(capacity.visibilityTimeout),
    retentionPeriod: Duration.millis(capacity.retention),
    deadLetterQueue: { queue: props.deadLetters, maxReceiveCount: DELIVERIES },
  });
  const worker = new Worker(scope, `Check${suffix}`, {
    account,
    network,
    kind: 'check',
    description: 'Checks the clusters in its queue',
    memorySize: capacity.megabytes,
    timeout: Duration.millis(capacity.functionTimeout),
    environment: { ...props.environment, ROTAWATCH_ROLE_ARN: roleArn(scope, account.id, name) },
    settings: { clusters, discover: discoveries, subscribers: props.subscribers },
  });
  const doctor = new lambda.CfnAlias(worker, 'Doctor', {
    name: DOCTOR_ALIAS,
    functionName: worker.function.functionName,
    functionVersion: '$LATEST',
  });
  worker.role.addToPolicy(
    new iam.PolicyStatement({
      actions: ['sqs:ReceiveMessage', 'sqs:DeleteMessage', 'sqs:GetQueueAttributes'],
      resources: [queue.queueArn],
    }),
  );
  grantDecrypt(worker.role, account, 'sqs');
  grantOpening(worker.role, account, clusters, discoveries);
  const source = worker.function.addEventSourceMapping('Source', {
    eventSourceArn: queue.queueArn,
    // Each message is a batch, which `dispatch` has filled by the clusters' sizes.
    batchSize: 1,
    // Stated, since an update that leaves it out may keep the window of an earlier release.
    maxBatchingWindow: Duration.seconds(0),
    maxConcurrency: capacity.concurrency,
    reportBatchItemFailures: true,
  });
  return { worker, queue, source, network, capacity, doctorArn: doctor.ref };
}
