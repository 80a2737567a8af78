import type { ClusterIdentity } from '../model/cluster.ts';
import type { Finding } from '../model/finding.ts';
import type { NoticeFilter } from '../model/notify-config.ts';
import { allows, hasLabels } from '../model/silence.ts';
import type { FindingScope } from '../store/receiver-log.ts';
import type { Entry } from './channel.ts';
import { filterValuesOf, labelPairs, scopesOf } from './text/wording.ts';

export function passes(filter: NoticeFilter, cluster: ClusterIdentity, finding: Finding): boolean {
  return (
    hasLabels(cluster.labels, filter.labels) && allows(filter.severity, finding.severity) && isInScope(filter, finding)
  );
}

export function passesAny(filters: readonly NoticeFilter[], cluster: ClusterIdentity, finding: Finding): boolean {
  return filters.some((filter) => passes(filter, cluster, finding));
}

export function isInScope(filter: NoticeFilter, { area, namespace, certificate }: FindingScope): boolean {
  return allows(filter.area, area) && allows(filter.namespace, namespace) && allows(filter.certificate, certificate);
}

/** The positions of the subscriptions that a topic passes this notice to, leaving severity aside. */
export function subscriptionsReached(subscriptions: NoticeFilter[], entry: Entry): number[] {
  const published = filterValuesOf(entry).labels;
  const scopes = scopesOf(entry);
  return subscriptions.flatMap((filter, index) => {
    const hasItsLabels = labelPairs(filter.labels).every((pair) => published.includes(pair));
    return hasItsLabels && scopes.some((scope) => isInScope(filter, scope)) ? index : [];
  });
}

/** Such a receiver is responsible for a part of a cluster, so it gets no summary of whole clusters. */
export function filtersFindings({ area, namespace, certificate }: NoticeFilter): boolean {
  return Boolean(area || namespace || certificate);
}

/** A summary counts as a warning. */
export function takesSummaries(filter: NoticeFilter): boolean {
  return !filtersFindings(filter) && allows(filter.severity, 'warning');
}
