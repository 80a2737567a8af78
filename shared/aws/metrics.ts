import type { Proof } from '../model/result.ts';

export const METRIC_NAMESPACE = 'rotawatch';

/**
 * What the functions emit and the alarms read. The only dimension is `service`, the stack's name: CloudWatch bills
 * each series, so one for each cluster would cost more than checking it.
 */
export type MetricName =
  | 'ClustersChecked'
  | 'ClustersInViolation'
  | 'ClustersUnknown'
  | `Certificates${Capitalize<Proof>}`
  | 'DiscoveriesFailed'
  | 'OutboxAge'
  | 'NoticesParked'
  | 'SubscriptionsBroken';

export const PROOF_METRICS: Record<Proof, MetricName> = {
  proven: 'CertificatesProven',
  seen: 'CertificatesSeen',
  sampled: 'CertificatesSampled',
  stored: 'CertificatesStored',
  unseen: 'CertificatesUnseen',
};
