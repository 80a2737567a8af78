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

export function isInScope(filter: NoticeFilter, { area, namespace, certificate }: FindingScope): boolean {
  return allows(filter.area, area) && allows(filter.namespace, namespace) && allows(filter.certificate, certificate);
}

/** The positions of the subscriptions that a topic passes this notice to, leaving severity aside. */
export function subscriptionsReached(subscriptions: NoticeFilter[], entry: Entry): number[] {
  const published = filterValuesOf(entry).labels;
  return subscriptions.flatMap(({ labels = {}, area, namespace, certificate }, index) => {
    const hasItsLabels = labelPairs(labels).every((pair) => published.includes(pair));
    return hasItsLabels && scopesOf(entry).some((scope) => isInScope({ area, namespace, certificate }, scope))
      ? index
      : [];
  });
}

/** Such a receiver is responsible for a part of a cluster, so it gets no summary of whole clusters. */
export function filtersFindings({ area, namespace, certificate }: NoticeFilter): boolean {
  return Boolean(area || namespace || certificate);
}
