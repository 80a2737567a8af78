import { isConnected, type ProbeContext, recordGap } from '../discover/context.ts';
import { APISERVER } from '../model/cluster.ts';
import type { Metrics } from '../model/metrics.ts';
import type { ReplicaObservation } from '../model/observation.ts';
import type { Probed } from '../model/probe.ts';
import { probeHiddenReplica } from './replica-metrics.ts';

/**
 * Where only metrics tell when certificates end and no apiserver could be asked for them, the kubeconfig's server is.
 * Records a gap if nobody tells.
 */
export async function probeServerMetrics(
  context: ProbeContext,
  apiservers: readonly ReplicaObservation[],
): Promise<Probed<Metrics> | undefined> {
  if (!isConnected(context) || !context.profile.expiryMetric) return undefined;
  const noneAsked = apiservers.every(({ metrics }) => !metrics || metrics.failure?.kind === 'unverified');
  const own = noneAsked ? (await probeHiddenReplica(context, APISERVER, '/metrics')).metrics : undefined;
  if (![own, ...apiservers.map(({ metrics }) => metrics)].some((metrics) => metrics?.value?.expiries)) {
    recordGap(
      context,
      {
        ref: { kind: 'gap', name: 'reported-expiries', label: 'internal certificates' },
        rules: ['renewal-overdue', 'certificate-expired'],
      },
      `no metrics were read that have ${context.profile.expiryMetric}`,
    );
  }
  return own;
}
