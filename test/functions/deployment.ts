import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CreateTableCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { CreateTopicCommand, SNSClient, SubscribeCommand } from '@aws-sdk/client-sns';
import { CreateQueueCommand, DeleteMessageBatchCommand, ReceiveMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { cdkSynth, propertiesOf, readJson, resourcesOf, statementsOf } from '../infra/synth.ts';
import type { Moto } from '../lab/moto.ts';
import { ACCOUNT } from '../lab/moto.ts';
import { program } from '../lab/programs.ts';
import { scheduledEvent } from './events.ts';
import { startInstance } from './function.ts';
import { allows, needsOf } from './iam.ts';

const STACK = 'rotawatch-test';
export const TEST_ACCOUNT = { name: 'test', id: ACCOUNT, region: 'us-east-1' };

/** Synthesizes a configuration whose one account is `TEST_ACCOUNT`, and returns its cdk.out. */
export async function synthesize(folder: string, config: unknown): Promise<string> {
  const [path, out] = [join(folder, 'rotawatch.yaml'), join(folder, 'cdk.out')];
  writeFileSync(path, JSON.stringify(config));
  const { code, stderr } = await cdkSynth(out, '-c', `config=${path}`);
  if (code !== 0) throw new Error(stderr);
  return out;
}

/**
 * Makes the template's table, queues and topics in moto, with a queue in place of each mailbox, and runs its
 * bundles with its environment. An AWS call that the function's policy does not allow fails the invocation.
 */
export async function deploy(out: string, moto: Moto, { env = {} } = {}) {
  const template = readJson(out, `${STACK}.template.json`);
  const [sqs, sns] = [new SQSClient({ useQueueUrlAsEndpoint: false }), new SNSClient()];
  const made = new Map<string, { ref: string; arn: string }>();

  function resolve(value) {
    if (Array.isArray(value)) return value.map(resolve);
    if (typeof value !== 'object' || value === null) return value;
    if (value.Ref) return made.get(value.Ref)?.ref ?? value.Ref;
    if (value['Fn::GetAtt']) return made.get(value['Fn::GetAtt'][0])?.arn ?? value['Fn::GetAtt'][0];
    if (value['Fn::Join']) return resolve(value['Fn::Join'][1]).join(value['Fn::Join'][0]);
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, resolve(each)]));
  }

  async function makeQueue(QueueName: string) {
    const { QueueUrl } = await sqs.send(new CreateQueueCommand({ QueueName }));
    return { ref: QueueUrl, arn: `arn:aws:sqs:us-east-1:${ACCOUNT}:${QueueName}` };
  }

  async function take(QueueUrl: string): Promise<string[]> {
    const { Messages = [] } = await sqs.send(new ReceiveMessageCommand({ QueueUrl, MaxNumberOfMessages: 10 }));
    if (Messages.length === 0) return [];
    const Entries = Messages.map(({ ReceiptHandle }, index) => ({ Id: String(index), ReceiptHandle }));
    await sqs.send(new DeleteMessageBatchCommand({ QueueUrl, Entries }));
    return [...Messages.map(({ Body }) => Body), ...(await take(QueueUrl))];
  }

  for (const { id, Properties } of resourcesOf(template, 'AWS::DynamoDB::Table')) {
    const { TableName, KeySchema, AttributeDefinitions, BillingMode, GlobalSecondaryIndexes } = Properties;
    const create = new CreateTableCommand({
      TableName,
      KeySchema,
      AttributeDefinitions,
      BillingMode,
      GlobalSecondaryIndexes,
    });
    made.set(id, { ref: TableName, arn: (await new DynamoDBClient().send(create)).TableDescription.TableArn });
  }
  for (const { id } of resourcesOf(template, 'AWS::SQS::Queue')) made.set(id, await makeQueue(id));
  for (const { id, Properties } of resourcesOf(template, 'AWS::SNS::Topic')) {
    const { TopicArn } = await sns.send(new CreateTopicCommand({ Name: Properties.TopicName }));
    made.set(id, { ref: TopicArn, arn: TopicArn });
  }
  for (const { id, Properties } of resourcesOf(template, 'AWS::Lambda::Function')) {
    const ref = Properties.FunctionName;
    made.set(id, { ref, arn: `arn:aws:lambda:us-east-1:${ACCOUNT}:function:${ref}` });
  }
  const outputs = resolve(template.Outputs);
  const mailboxes = new Map<string, string>();
  for (const { TopicArn, Endpoint, FilterPolicy } of resolve(propertiesOf(template, 'AWS::SNS::Subscription'))) {
    await sns.send(new SubscribeCommand({ TopicArn, Protocol: 'email', Endpoint }));
    if (TopicArn !== outputs.TopicArn.Value) continue;
    const [name] = Endpoint.split('@');
    const { ref, arn } = await makeQueue(name);
    const Attributes = FilterPolicy && { FilterPolicy: JSON.stringify(FilterPolicy) };
    await sns.send(new SubscribeCommand({ TopicArn, Protocol: 'sqs', Endpoint: arn, Attributes }));
    mailboxes.set(name, ref);
  }

  const functionOf = (name: string) =>
    resourcesOf(template, 'AWS::Lambda::Function').find(
      ({ Properties }) => Properties.FunctionName === `${STACK}-${name}`,
    );
  const node = await program('node', { version: /\d+/.exec(functionOf('check').Properties.Runtime)[0] });
  const instances = new Map<string, ReturnType<typeof startInstance>>();

  function start(name: string) {
    const { Code, Handler, FunctionName, MemorySize, Environment } = functionOf(name).Properties;
    return startInstance(node, join(out, `asset.${Code.S3Key.replace(/\.zip$/, '')}`), {
      ...resolve(Environment.Variables),
      ...moto.env,
      ...env,
      AWS_ACCESS_KEY_ID: name,
      AWS_LAMBDA_FUNCTION_NAME: FunctionName,
      AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(MemorySize),
      _HANDLER: Handler,
    });
  }

  const needsSince = (name: string, from = 0) =>
    moto.requests
      .slice(from)
      .filter(({ headers }) => headers.authorization?.includes(`Credential=${name}/`))
      .flatMap(needsOf);
  const roleOf = (name: string) =>
    resourcesOf(template, 'AWS::IAM::Role').find(({ Properties }) => Properties.RoleName === `${STACK}-${name}`);
  const policyOf = (name: string) => resolve(statementsOf(template, roleOf(name).id));
  const deniedSince = (name: string, from = 0) =>
    needsSince(name, from).filter((need) => !allows(policyOf(name), need));

  return {
    template,
    resolve,
    table: outputs.TableName.Value,
    topic: outputs.TopicArn.Value,
    policyOf,
    pidOf: (name: string, instance = 0) => instances.get(`${name} ${instance}`).pid,
    /** A role is named without the stack's name. Its requests are those that have that name as their key's id. */
    needsOf: (name: string) => needsSince(name),
    deniedTo: (name: string) => deniedSince(name),

    /** Invocations at the same time need an `instance` each. */
    async invoke(
      name: string,
      event: unknown = scheduledEvent(),
      { instance = 0, seconds = undefined, alias = undefined } = {},
    ) {
      const key = `${name} ${instance}`;
      if (!instances.has(key)) instances.set(key, start(name));
      const from = moto.requests.length;
      const outcome = await instances
        .get(key)
        .invoke(event, 1000 * (seconds ?? functionOf(name).Properties.Timeout), alias);
      const denied = deniedSince(name, from);
      if (denied.length > 0) throw new Error(`The policy of ${name} does not allow ${JSON.stringify(denied)}`);
      return outcome;
    },

    /** Empties the queue from which this function is fed. */
    queued(name = 'check'): Promise<string[]> {
      const mappings = propertiesOf(template, 'AWS::Lambda::EventSourceMapping');
      const { EventSourceArn } = mappings.find(({ FunctionName }) => FunctionName.Ref === functionOf(name).id);
      return take(made.get(EventSourceArn['Fn::GetAtt'][0]).ref);
    },

    /** Empties the mailbox of the address that starts with this name. */
    mail: async (name: string) => (await take(mailboxes.get(name))).map((body) => JSON.parse(body)),

    stop: () => Promise.all([...instances.values()].map((instance) => instance.stop())),
  };
}
