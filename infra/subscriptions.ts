import { parseArn } from '../shared/aws/arn.ts';
import { pairsOf, teamsOf, WHOLE_FLEET } from '../shared/fleet/audiences.ts';
import type { Account, Config } from '../shared/model/config.ts';
import { InputError } from '../shared/model/errors.ts';
import type { Subscription } from '../shared/model/notify-config.ts';

type FilterPolicy = Record<string, unknown[]>;

export function existingTopicOf(account: Account, config: Config): string | undefined {
  return account.topicArn ?? config.notify.sns;
}

/** Who listens on an account's topic, and whether its stack is the one to subscribe them: several may share it. */
export function listenersOf(account: Account, config: Config): { email: Subscription[]; subscribes: boolean } {
  const topic = existingTopicOf(account, config);
  const sharing = topic ? config.accounts.filter((each) => existingTopicOf(each, config) === topic) : [account];
  const subscriber = sharing.find(({ id }) => id === parseArn(topic ?? '')?.account) ?? sharing[0];
  return {
    email: [...config.notify.email, ...sharing.flatMap(({ email }) => email)],
    subscribes: subscriber === account,
  };
}

/** SNS allows an address one subscription to a topic, so its filters become one policy. Undefined passes all. */
export function filterPolicies(email: Subscription[]): Map<string, FilterPolicy | undefined> {
  const teamSummaries = teamsOf(email).length > 0;
  const policies = new Map<string, FilterPolicy | undefined>();
  for (const address of new Set(email.map((each) => each.address))) {
    const wanted = email.filter((each) => each.address === address).flatMap((each) => choicesOf(each, teamSummaries));
    const choices = [...new Map(wanted.map((choice) => [JSON.stringify(choice), choice])).values()];
    if (choices.some((choice) => Object.keys(choice).length === 0)) policies.set(address, undefined);
    else policies.set(address, choices.length === 1 ? choices[0] : { $or: choices });
  }
  return policies;
}

function choicesOf({ address, labels, severity }: Subscription, teamSummaries: boolean): FilterPolicy[] {
  const pairs = pairsOf(labels);
  if (pairs.length > 1) {
    throw new InputError(
      `The subscription of ${address} asks for ${pairs.length} labels together, and SNS can match only one. ` +
        'Give those clusters one label that stands for them all, and filter by that.',
    );
  }
  const base = { ...(severity && { severity }) };
  if (pairs.length === 1) return [{ ...base, labels: pairs }];
  if (!teamSummaries || severity?.includes('warning') === false) return [base];
  // Everything but the summaries of single teams, which repeat the fleet's.
  return [{ ...base, kind: ['firing', 'reminder', 'resolved', 'test'] }, { labels: pairsOf(WHOLE_FLEET) }];
}

export function alarmAddresses(account: Account, config: Config): string[] {
  const unfiltered = [...config.notify.email, ...account.email].filter(
    ({ labels, severity }) => pairsOf(labels).length === 0 && !severity,
  );
  return [...new Set(account.alarmEmail ?? unfiltered.map(({ address }) => address))];
}
