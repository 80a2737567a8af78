import type { Labels } from '../model/cluster.ts';
import type { NoticeFilter } from '../model/notify-config.ts';
import { subscriptionLabels } from '../notify/channels/attributes.ts';
import { filtersFindings } from '../notify/filter.ts';
import { labelPairs } from '../notify/text/wording.ts';

export { filtersFindings, subscriptionLabels };

/** The label of the whole fleet's summary, by which a subscription with no filter tells it from each team's. */
export const WHOLE_FLEET: Labels = { rotawatch: 'fleet' };

export function pairsOf(labels: Labels = {}): string[] {
  return labelPairs(labels);
}

/** The distinct sets of labels that get a daily summary of their own, which counts as a warning. */
export function teamsOf(receivers: readonly NoticeFilter[]): Labels[] {
  const teams = receivers
    .filter((receiver) => !filtersFindings(receiver))
    .filter(({ labels, severity }) => pairsOf(labels).length > 0 && (severity?.includes('warning') ?? true))
    .map(({ labels = {} }) => [JSON.stringify(pairsOf(labels)), labels] as const);
  return [...new Map(teams).values()];
}
