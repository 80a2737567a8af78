import { Duration } from 'aws-cdk-lib';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import type { Construct } from 'constructs';
import { type MetricName, PROOF_METRICS } from '../shared/aws/metrics.ts';
import { stackName } from '../shared/aws/names.ts';
import { PROOFS } from '../shared/model/result.ts';
import { MINUTE } from '../shared/model/time.ts';
import { type Monitored, ownMetric } from './alarms.ts';

export function addDashboard(
  scope: Construct,
  monitored: Monitored,
  alarms: cloudwatch.IAlarm[],
): cloudwatch.Dashboard {
  const { account, workers, checkers, deadLetters } = monitored;
  // A sum over one interval counts each cluster once.
  const period = Duration.minutes(Math.ceil(account.interval / MINUTE));
  const own = (name: MetricName, label: string, statistic = 'Sum') =>
    ownMetric(account, name, statistic, period).with({ label });
  const graph = (title: string, left: cloudwatch.IMetric[], right?: cloudwatch.IMetric[]) =>
    new cloudwatch.GraphWidget({ title, left, right, width: 8, leftYAxis: { min: 0 }, rightYAxis: { min: 0 } });

  return new cloudwatch.Dashboard(scope, 'Dashboard', {
    dashboardName: stackName(account),
    widgets: [
      [new cloudwatch.AlarmStatusWidget({ title: 'rotawatch itself', alarms, width: 24, height: 5 })],
      [
        graph('Clusters', [
          own('ClustersChecked', 'checked'),
          own('ClustersInViolation', 'in violation'),
          own('ClustersUnknown', 'unknown'),
        ]),
        graph(
          'Certificates',
          PROOFS.map((proof) => own(PROOF_METRICS[proof], proof)),
        ),
        graph('Outbox', [own('OutboxAge', 'oldest notice', 'Maximum')], [own('NoticesParked', 'parked')]),
        graph(
          'Queues',
          checkers.map(({ queue, worker }) => queue.metricApproximateAgeOfOldestMessage({ label: worker.label })),
          [deadLetters.metricApproximateNumberOfMessagesVisible({ label: 'dead letters' })],
        ),
      ],
      [
        graph('Errors', [
          ...workers.map((worker) => worker.function.metricErrors({ label: worker.label })),
          own('DiscoveriesFailed', 'discoveries', 'Maximum'),
          own('SubscriptionsBroken', 'subscriptions', 'Maximum'),
        ]),
        graph(
          'Longest run',
          workers.map((worker) => worker.function.metricDuration({ label: worker.label, statistic: 'Maximum' })),
        ),
        graph(
          'Throttles',
          workers.map((worker) => worker.function.metricThrottles({ label: worker.label })),
        ),
      ],
    ],
  });
}
