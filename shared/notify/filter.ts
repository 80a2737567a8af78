import type { ClusterIdentity } from '../model/cluster.ts';
import type { Finding } from '../model/finding.ts';
import type { NoticeFilter } from '../model/notify-config.ts';
import { allows, hasLabels } from '../model/silence.ts';
import type { Entry } from './channel.ts';
import { filterValuesOf, labelPairs } from './wording.ts';

export function passes(filter: NoticeFilter, cluster: ClusterIdentity, finding: Finding): boolean {
  return (
    hasLabels(cluster.labels, filter.labels) &&
    allows(filter.severity, finding.severity) &&
    allows(filter.area, finding.area ?? 'control-plane') &&
    allows(filter.namespace, finding.namespace) &&
    allows(filter.certificate, finding.certificate)
  );
}

/** The positions of the subscriptions that a topic passes this notice to, leaving severity aside. */
export function subscriptionsReached(subscriptions: NoticeFilter[], entry: Entry): number[] {
  const published = filterValuesOf(entry).labels;
  return subscriptions.flatMap(({ labels = {}, area, namespace, certificate }, index) => {
    const hasItsLabels = labelPairs(labels).every((pair) => published.includes(pair));
    return hasItsLabels && passes({ area, namespace, certificate }, entry.cluster, entry.notice.finding) ? index : [];
  });
}

/** Such a receiver is responsible for a part of a cluster, so it gets no summary of whole clusters. */
export function filtersFindings({ area, namespace, certificate }: NoticeFilter): boolean {
  return Boolean(area || namespace || certificate);
}
