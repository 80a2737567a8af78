import { parseArn, partitionOf } from '../shared/aws/arn.ts';
import { topicName } from '../shared/aws/names.ts';
import type { Labels } from '../shared/model/cluster.ts';
import { InputError } from '../shared/model/errors.ts';
import { shellWord, someOf } from '../shared/model/text.ts';
import { sendTestAlert } from '../shared/notify/announce.ts';
import { channelsFor } from '../shared/notify/channels/index.ts';
import { loadConfiguration } from './configuration.ts';
import { openOutput, say } from './output.ts';

export interface TestAlertFlags {
  config?: string;
  topic?: string;
  label?: Labels;
}

export async function testAlert(flags: TestAlertFlags): Promise<number> {
  const { topic, label } = flags;
  if (topic && !(parseArn(topic) && topic.split(':')[2] === 'sns')) {
    throw new InputError(`--topic ${shellWord(topic)} is not the ARN of an SNS topic.`);
  }
  const { notify, accounts } = (await loadConfiguration(flags)).config;
  const subscriptions = [...notify.email, ...accounts.flatMap(({ email }) => email)];
  const channels = channelsFor({ ...(topic ? { sns: topic } : notify), email: subscriptions });
  if (!channels.length) {
    const topics = accounts.map(
      (each) => `--topic arn:${partitionOf(each.region)}:sns:${each.region}:${each.id}:${topicName(each, 'alerts')}`,
    );
    const ofStacks = topics.length > 0 ? ` A stack's email goes through its topic: ${someOf(topics, 2)}` : '';
    throw new InputError(`there is nowhere to send it: give --topic, or set notify.sns or notify.webhooks.${ofStacks}`);
  }
  const labels = label ? [label] : subscriptions.flatMap(({ labels }) => (labels ? [labels] : []));
  const { sent, errors } = await sendTestAlert(channels, { labels });
  for (const error of errors) say(`Delivery failed: ${error}`);
  await openOutput().write(sent.map((name) => `Sent a test alert through ${name}.\n`).join(''));
  return errors.length ? 3 : 0;
}
