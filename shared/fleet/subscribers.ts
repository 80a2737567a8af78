import { parseArn } from '../aws/arn.ts';
import type { Account, Config } from '../model/config.ts';
import type { Subscription } from '../model/notify-config.ts';
import { filtersFindings } from '../notify/filter.ts';
import { labelPairs } from '../notify/text/wording.ts';

/** The addresses that a stack subscribes to each of its topics. */
export interface Subscribers {
  /** Absent if the topic is shared, and another stack subscribes to it. */
  alerts?: string[];
  alarms: string[];
}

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

export function alarmAddresses(account: Account, config: Config): string[] {
  const unfiltered = [...config.notify.email, ...account.email].filter(
    (each) => labelPairs(each.labels).length === 0 && !each.severity && !filtersFindings(each),
  );
  return [...new Set(account.alarmEmail ?? unfiltered.map(({ address }) => address))];
}

export function subscribersOf(account: Account, config: Config): Subscribers {
  const { email, subscribes } = listenersOf(account, config);
  return {
    alerts: subscribes ? [...new Set(email.map(({ address }) => address))] : undefined,
    alarms: alarmAddresses(account, config),
  };
}
