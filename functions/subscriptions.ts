import type { Subscribers } from '../shared/fleet/subscribers.ts';
import {
  expectedSubscriptions,
  findSubscriptionProblems,
  type SubscriptionProblem,
} from '../shared/fleet/subscription-problems.ts';
import { SECOND } from '../shared/model/time.ts';
import { bundledSettings, setting } from './runtime.ts';

/** Who should get this stack's email, and does not. */
export async function ownSubscriptionProblems(): Promise<SubscriptionProblem[]> {
  const { subscribers } = bundledSettings<{ subscribers?: Subscribers }>();
  // A function in a VPC may have no route to SNS, and is given no subscribers.
  if (!subscribers) return [];
  const topics = { alerts: setting('ROTAWATCH_TOPIC'), alarms: setting('ROTAWATCH_ALARM_TOPIC') };
  return findSubscriptionProblems(expectedSubscriptions(subscribers, topics), AbortSignal.timeout(20 * SECOND));
}
