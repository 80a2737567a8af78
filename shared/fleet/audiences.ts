import type { Labels } from '../model/cluster.ts';
import type { NoticeFilter } from '../model/notify-config.ts';
import { takesSummaries } from '../notify/filter.ts';
import { labelPairs } from '../notify/text/wording.ts';

/** The label of the whole fleet's summary, by which a subscription with no filter tells it from each team's. */
export const WHOLE_FLEET: Labels = { rotawatch: 'fleet' };

/** The distinct sets of labels that get a daily summary of their own. */
export function teamsOf(receivers: readonly NoticeFilter[]): Labels[] {
  const teams = receivers
    .filter((receiver) => takesSummaries(receiver) && labelPairs(receiver.labels).length > 0)
    .map(({ labels = {} }) => [JSON.stringify(labelPairs(labels)), labels] as const);
  return [...new Map(teams).values()];
}
