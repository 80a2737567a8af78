import type { Labels } from '../model/cluster.ts';
import type { NoticeFilter } from '../model/notify-config.ts';
import { byText } from '../model/text.ts';

/** The label of the whole fleet's summary, by which a subscription with no filter tells it from each team's. */
export const WHOLE_FLEET: Labels = { rotawatch: 'fleet' };

export function pairsOf(labels: Labels = {}): string[] {
  return Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .sort(byText);
}

/** The distinct sets of labels that get a daily summary of their own, which counts as a warning. */
export function teamsOf(receivers: readonly NoticeFilter[]): Labels[] {
  const teams = receivers
    .filter(({ labels, severity }) => pairsOf(labels).length > 0 && (severity?.includes('warning') ?? true))
    .map(({ labels = {} }) => [JSON.stringify(pairsOf(labels)), labels] as const);
  return [...new Map(teams).values()];
}
