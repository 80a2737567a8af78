import { partitionOf } from '../../aws/arn.ts';
import { functionName, topicName } from '../../aws/names.ts';
import { existingTopicOf, subscribersOf } from '../../fleet/subscribers.ts';
import {
  describeSubscriptionProblem,
  type ExpectedSubscriptions,
  expectedSubscriptions,
  findSubscriptionProblems,
  type SubscriptionProblem,
  subscriptionProblemSchema,
} from '../../fleet/subscription-problems.ts';
import type { Account, Config } from '../../model/config.ts';
import { messageOf } from '../../model/errors.ts';
import { command, type Remedy } from '../../model/remedy.ts';
import { SECOND } from '../../model/time.ts';
import { paint, type Screen } from '../../report/terminal/screen.ts';
import { instructions, paragraph } from '../../report/terminal/width.ts';
import { DOCTOR_ALIAS } from './alias.ts';

const TIME_LIMIT = 30 * SECOND;

/**
 * Who should get email from the configuration's topics, and does not. With `inFunction` each stack answers about what
 * was deployed, so the caller needs no right in SNS. Never fails.
 */
export async function diagnoseSubscriptions(
  config: Config,
  options: { inFunction: boolean; signal: AbortSignal },
): Promise<SubscriptionProblem[]> {
  const signal = AbortSignal.any([options.signal, AbortSignal.timeout(TIME_LIMIT)]);
  const { accounts, notify } = config;
  // Without a stack nobody subscribes `email`, so only the subscriptions that exist are expected.
  if (accounts.length === 0)
    return notify.sns ? findSubscriptionProblems([{ topic: notify.sns, addresses: [] }], signal) : [];

  const problems = accounts.map((account) => {
    const expected = expectedOf(account, config);
    const usesEmail = existingTopicOf(account, config) || expected.some(({ addresses }) => addresses.length > 0);
    if (!usesEmail) return [];
    return options.inFunction ? askStack(account, signal) : findSubscriptionProblems(expected, signal);
  });
  return (await Promise.all(problems)).flat();
}

function expectedOf(account: Account, config: Config): ExpectedSubscriptions[] {
  return expectedSubscriptions(subscribersOf(account, config), {
    alerts: existingTopicOf(account, config) ?? ownTopic(account, 'alerts'),
    alarms: ownTopic(account, 'alarms'),
  });
}

function ownTopic(account: Account, kind: 'alerts' | 'alarms'): string {
  return `arn:${partitionOf(account.region)}:sns:${account.region}:${account.id}:${topicName(account, kind)}`;
}

async function askStack(account: Account, signal: AbortSignal): Promise<SubscriptionProblem[]> {
  const unknown = (cause: string): SubscriptionProblem[] => [
    { topic: ownTopic(account, 'alarms'), state: 'unknown', cause },
  ];
  const { invokeFunction } = await import('../../aws/lambda.ts');
  const name = `${account.id}:function:${functionName(account, 'check')}`;
  const check = { name, alias: DOCTOR_ALIAS, region: account.region, timeout: TIME_LIMIT };
  try {
    const answer = subscriptionProblemSchema
      .array()
      .safeParse(await invokeFunction(check, { subscriptions: true }, signal));
    return answer.data ?? unknown('The stack is of an earlier release: deploy it again.');
  } catch (error) {
    return unknown(messageOf(error));
  }
}

/** A topic that could not be listed, or that is not deployed yet, is shown and does not count. */
export function hasBrokenSubscription(problems: readonly SubscriptionProblem[]): boolean {
  return problems.some(({ address }) => address !== undefined);
}

/** Empty if there is no problem. */
export function renderSubscriptions(problems: readonly SubscriptionProblem[], screen: Screen): string {
  if (problems.length === 0) return '';
  const heading = paint(screen, hasBrokenSubscription(problems) ? 'bad' : 'unsure', 'Email subscriptions');
  const lines = problems.flatMap((problem) => [
    ...paragraph('  - ', describeSubscriptionProblem(problem), screen.width),
    ...(problem.address ? instructions('    Fix: ', cureOf(problem.topic, problem.address), screen.width) : []),
  ]);
  return `\n${[heading, ...lines].join('\n')}\n`;
}

function cureOf(topic: string, address: string): Remedy {
  const [, , , region = ''] = topic.split(':');
  return [
    'Have a new confirmation sent, and follow its link within two days. For an address with a filter, see rotawatch explain subscription-broken.',
    command`aws sns subscribe --region ${region} --topic-arn ${topic} --protocol email --notification-endpoint ${address}`,
  ];
}
