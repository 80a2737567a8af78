import * as z from 'zod';
import type { EmailSubscription } from '../aws/subscriptions.ts';
import { messageOf } from '../model/errors.ts';
import { printable } from '../model/text.ts';
import type { Subscribers } from './subscribers.ts';

/** A schema, since it also comes back from a function. */
export const subscriptionProblemSchema = z.object({
  topic: z.string(),
  /** `unknown` means that the topic's subscriptions could not be listed, and `cause` says why. */
  state: z.enum(['pending', 'removed', 'no-topic', 'unknown']),
  address: z.string().optional(),
  cause: z.string().optional(),
});

export type SubscriptionProblem = z.output<typeof subscriptionProblemSchema>;

export interface ExpectedSubscriptions {
  topic: string;
  /** With none, the topic's subscriptions were made by hand, and those that SNS lists are expected to work. */
  addresses: string[];
}

export function expectedSubscriptions(
  { alerts, alarms }: Subscribers,
  topics: Record<keyof Subscribers, string>,
): ExpectedSubscriptions[] {
  return [
    ...(alerts ? [{ topic: topics.alerts, addresses: alerts }] : []),
    { topic: topics.alarms, addresses: alarms },
  ];
}

/** Publishing succeeds whether or not anybody is subscribed, so only the list shows who gets nothing. Never fails. */
export async function findSubscriptionProblems(
  expected: readonly ExpectedSubscriptions[],
  signal?: AbortSignal,
): Promise<SubscriptionProblem[]> {
  const { emailSubscriptionsOf } = await import('../aws/subscriptions.ts');
  const problems = expected.map(({ topic, addresses }) =>
    emailSubscriptionsOf(topic, signal).then(
      (listed): SubscriptionProblem[] => (listed ? compare(topic, addresses, listed) : [{ topic, state: 'no-topic' }]),
      (error): SubscriptionProblem[] => [{ topic, state: 'unknown', cause: messageOf(error) }],
    ),
  );
  return (await Promise.all(problems)).flat();
}

function compare(topic: string, addresses: string[], listed: EmailSubscription[]): SubscriptionProblem[] {
  const wanted = new Set(addresses.length > 0 ? addresses : listed.map(({ address }) => address));
  return [...wanted].flatMap((address): SubscriptionProblem[] => {
    // An address that was subscribed anew is listed twice for some days.
    const states = listed
      .filter((each) => each.address.toLowerCase() === address.toLowerCase())
      .map(({ state }) => state);
    if (states.includes('confirmed')) return [];
    return [{ topic, address, state: states.includes('pending') ? 'pending' : 'removed' }];
  });
}

export function describeSubscriptionProblem({ topic, address, state, cause }: SubscriptionProblem): string {
  const name = topic.split(':').at(-1);
  const sentences = {
    pending: `${address} gets nothing from ${name}: its subscription is unconfirmed, or AWS suspended it.`,
    removed: `${address} gets nothing from ${name}: its subscription was removed, or expired unconfirmed.`,
    'no-topic': `The topic ${topic} does not exist.`,
    unknown: `The subscriptions of ${name} were not checked. ${cause}`,
  };
  return printable(sentences[state]);
}
