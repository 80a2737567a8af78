export const METRIC_NAMESPACE = 'rotawatch';

/**
 * What the functions emit and the alarms read. The only dimension is `service`, the stack's name: CloudWatch bills
 * each series, so one for each cluster would cost more than checking it.
 */
export type MetricName =
  | 'ClustersChecked'
  | 'ClustersInViolation'
  | 'ClustersUnknown'
  | 'DiscoveriesFailed'
  | 'OutboxAge'
  | 'NoticesParked'
  | 'SubscriptionsBroken';
