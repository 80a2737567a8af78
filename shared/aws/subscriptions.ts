import { paginateListSubscriptionsByTopic, SNSClient } from '@aws-sdk/client-sns';
import { parseArn } from './arn.ts';
import { CLIENT_OPTIONS, callAws, memoize } from './call.ts';

const connect = memoize((region: string | undefined) => new SNSClient({ ...CLIENT_OPTIONS, region }));

export interface EmailSubscription {
  address: string;
  /** SNS lists a suspended subscription as pending, exactly like one that was never confirmed. */
  state: 'confirmed' | 'pending' | 'removed';
}

/** Undefined if there is no such topic. */
export function emailSubscriptionsOf(TopicArn: string, signal?: AbortSignal): Promise<EmailSubscription[] | undefined> {
  return callAws(`list the subscriptions of ${TopicArn}`, signal, async () => {
    const client = connect(parseArn(TopicArn)?.region);
    const found: EmailSubscription[] = [];
    try {
      for await (const page of paginateListSubscriptionsByTopic({ client }, { TopicArn }, { abortSignal: signal })) {
        for (const { Protocol, Endpoint: address = '', SubscriptionArn = '' } of page.Subscriptions ?? []) {
          if (Protocol === 'email' || Protocol === 'email-json')
            found.push({ address, state: stateOf(SubscriptionArn) });
        }
      }
    } catch (error) {
      if ((error as Error).name === 'NotFoundException') return undefined;
      throw error;
    }
    return found;
  });
}

/** Only a confirmed subscription has an ARN. Any other has its state in that place. */
function stateOf(subscriptionArn: string): EmailSubscription['state'] {
  if (parseArn(subscriptionArn)) return 'confirmed';
  return subscriptionArn === 'Deleted' ? 'removed' : 'pending';
}
