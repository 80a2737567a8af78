import { teamsOf, WHOLE_FLEET } from '../shared/fleet/audiences.ts';
import { InputError } from '../shared/model/errors.ts';
import type { Subscription } from '../shared/model/notify-config.ts';
import { subscriptionLabels } from '../shared/notify/channels/attributes.ts';
import { filtersFindings } from '../shared/notify/filter.ts';
import { labelPairs } from '../shared/notify/text/wording.ts';

type FilterPolicy = Record<string, unknown[]>;

/** The most combinations of values that SNS allows in one filter policy. */
const MOST_COMBINATIONS = 150;

/** SNS allows an address one subscription to a topic, so its filters become one policy. Undefined passes all. */
export function filterPolicies(email: Subscription[]): Map<string, FilterPolicy | undefined> {
  const teamSummaries = teamsOf(email).length > 0;
  const policies = new Map<string, FilterPolicy | undefined>();
  for (const address of new Set(email.map((each) => each.address))) {
    const wanted = email.filter((each) => each.address === address).flatMap((each) => choicesOf(each, teamSummaries));
    const choices = [...new Map(wanted.map((choice) => [JSON.stringify(choice), choice])).values()];
    const passesAll = choices.some((choice) => Object.keys(choice).length === 0);
    if (!passesAll) refuseTooComplex(address, choices);
    policies.set(address, passesAll ? undefined : choices.length === 1 ? choices[0] : { $or: choices });
  }
  return policies;
}

function choicesOf(subscription: Subscription, teamSummaries: boolean): FilterPolicy[] {
  const { address, labels, severity, area, namespace } = subscription;
  const pairs = labelPairs(labels);
  if (pairs.length > 1) {
    throw new InputError(
      `The subscription of ${address} asks for ${pairs.length} labels together, and SNS can match only one. ` +
        'Give those clusters one label that stands for them all, and filter by that.',
    );
  }
  const base = { ...(severity && { severity }), ...(area && { area }), ...(namespace && { namespace }) };
  const wantedLabels = subscriptionLabels(subscription);
  if (wantedLabels.length > 0) return [{ ...base, labels: wantedLabels }];
  const getsSummaries = !filtersFindings(subscription) && (severity?.includes('warning') ?? true);
  if (!teamSummaries || !getsSummaries) return [base];
  // Everything but the summaries of single teams, which repeat the fleet's.
  return [{ ...base, kind: ['firing', 'reminder', 'resolved', 'test'] }, { labels: labelPairs(WHOLE_FLEET) }];
}

function refuseTooComplex(address: string, choices: FilterPolicy[]): void {
  const combinations = choices
    .map((choice) => Object.values(choice).reduce((product, values) => product * values.length, 1))
    .reduce((sum, each) => sum + each);
  if (combinations <= MOST_COMBINATIONS) return;
  throw new InputError(
    `The filters of ${address} make ${combinations} combinations of values, and SNS allows ${MOST_COMBINATIONS}. ` +
      'Filter by one label that stands for them.',
  );
}
