import { type ConnectedContext, recordProbe } from '../../discover/context.ts';
import { finishedMetrics, label, metricsReader, type Series } from '../../kube/metrics-text.ts';
import type { Permission } from '../../kube/permission.ts';
import { InputError } from '../../model/errors.ts';
import { LIMITS } from '../../model/limits.ts';
import type { Probed } from '../../model/probe.ts';
import type { Instant } from '../../model/time.ts';
import { streamBody } from '../../net/inflate.ts';
import type { CallCounts } from './facts.ts';

export const CALL_METRICS_PERMISSION: Permission = {
  tier: 'base',
  verbs: ['get'],
  resource: '/metrics',
  purpose: "count the apiserver's failed calls to webhooks whose pods cannot be seen",
  exposes: 'the metrics of the control plane',
  rules: ['webhook-failing'],
};

/** What one apiserver has counted since it started. */
export interface CallMetrics {
  /** By the cluster's clock. */
  startedAt: Instant;
  byCounter: ReadonlyMap<string, CallCounts>;
}

/** The apiserver counts under this alone, so webhooks of two configurations can share a counter. */
export function counterOf(type: 'validating' | 'admit' | 'conversion', name: string): string {
  return `${type}/${name}`;
}

/** Through the kubeconfig's server, so any one of the apiservers may answer. */
export function readCallMetrics(context: ConnectedContext): Promise<Probed<CallMetrics>> {
  const reading = context.cluster.api.read('/metrics', async (reply) => {
    const reader = await streamBody(reply, callMetricsReader, false);
    const { startedAt = 0 } = finishedMetrics(reader.text);
    return { startedAt, byCounter: reader.counts() };
  });
  const words = "the apiserver's counts of calls to webhooks";
  const ref = { kind: 'object', type: 'Metrics', name: 'webhook-calls', label: words } as const;
  return recordProbe(context, { ref, area: 'webhooks', rules: ['webhook-failing'] }, reading);
}

const ADMISSION = 'apiserver_admission_webhook';

interface Sums extends CallCounts {
  /** Counted from 1.23. */
  allowed?: number;
  /** It includes the failures that `failurePolicy: Ignore` let pass, so it is used only where `allowed` is not counted. */
  notRejected: number;
}

function callMetricsReader() {
  const sums = new Map<string, Sums>();
  const sumsOf = (counter: string): Sums => {
    const own = sums.get(counter) ?? { failed: 0, answered: 0, notRejected: 0 };
    if (sums.set(counter, own).size > LIMITS.listItems)
      throw new InputError(`the metrics name more than the limit of ${LIMITS.listItems} webhooks`);
    return own;
  };
  const admission = (labels: string): Sums =>
    sumsOf(counterOf(label(labels, 'type') === 'admit' ? 'admit' : 'validating', label(labels, 'name') ?? ''));
  const conversion: Series[string] = (count, labels) => {
    const own = sumsOf(counterOf('conversion', label(labels, 'crd_name') ?? ''));
    own[label(labels, 'succeeded') === 'true' ? 'answered' : 'failed'] += count;
  };
  const series: Series = {
    [`${ADMISSION}_rejection_count`](count, labels) {
      const error = label(labels, 'error_type');
      if (error === 'calling_webhook_error') admission(labels).failed += count;
      if (error === 'no_error') admission(labels).answered += count;
    },
    [`${ADMISSION}_fail_open_count`](count, labels) {
      admission(labels).failed += count;
    },
    [`${ADMISSION}_request_total`](count, labels) {
      const own = admission(labels);
      own.allowed = (own.allowed ?? 0) + (label(labels, 'code') === '200' ? count : 0);
    },
    [`${ADMISSION}_admission_duration_seconds_count`](count, labels) {
      if (label(labels, 'rejected') === 'false') admission(labels).notRejected += count;
    },
    apiserver_crd_conversion_webhook_duration_seconds_count: conversion,
    apiserver_crd_webhook_conversion_duration_seconds_count: conversion,
  };
  const text = metricsReader({ moreSeries: series });
  const counts = (): CallMetrics['byCounter'] =>
    new Map(
      [...sums].map(([counter, { failed, answered, notRejected, allowed = notRejected }]) => [
        counter,
        { failed, answered: answered + allowed },
      ]),
    );
  return { text, counts, push: text.push, satisfied: false };
}
