import type { RuleId } from '../../model/rules.ts';
import { namingItsCluster } from '../commands.ts';
import type { Rule } from '../condition.ts';
import { certificateExpired } from './certificate-expired.ts';
import { certificateRefused } from './certificate-refused.ts';
import { certificateUntrusted } from './certificate-untrusted.ts';
import { certificateUnusable } from './certificate-unusable.ts';
import { clientRejected } from './client-rejected.ts';
import { crashLooping } from './crash-looping.ts';
import { credentialExpiring } from './credential-expiring.ts';
import { csrPending } from './csr-pending.ts';
import { kubeletCsrNotServed } from './kubelet-csr-not-served.ts';
import { kubeletRenewalFailing } from './kubelet-renewal-failing.ts';
import { leaderLost } from './leader-lost.ts';
import { metricsUnavailable } from './metrics-unavailable.ts';
import { notObservable } from './not-observable.ts';
import { renewalOverdue } from './renewal-overdue.ts';
import { withReportedRenewals } from './renewal-reported.ts';
import { replicasDisagree } from './replicas-disagree.ts';
import { restartNeeded } from './restart-needed.ts';
import { restartOnRotation } from './restart-on-rotation.ts';
import { rotationNotReflected } from './rotation-not-reflected.ts';
import { schedulerStalled } from './scheduler-stalled.ts';
import { trustNotReflected } from './trust-not-reflected.ts';
import { apiExpired, apiUntrusted, frontProxyRejected } from './unavailable-apis.ts';
import { untrustedByPods } from './untrusted-by-pods.ts';
import { webhookBundleExpired, webhookBundleOverdue } from './webhook-bundles.ts';

const BY_ID: Record<RuleId, Rule> = {
  'rotation-not-reflected': allOf(rotationNotReflected, kubeletCsrNotServed),
  'replicas-disagree': replicasDisagree,
  'restart-on-rotation': restartOnRotation,
  'restart-needed': restartNeeded,
  'renewal-overdue': allOf(withReportedRenewals(renewalOverdue), webhookBundleOverdue, kubeletRenewalFailing),
  'certificate-expired': allOf(certificateExpired, apiExpired, webhookBundleExpired),
  'certificate-untrusted': allOf(untrustedByPods, certificateUntrusted, apiUntrusted),
  'certificate-unusable': allOf(certificateUnusable, certificateRefused),
  'trust-not-reflected': trustNotReflected,
  'client-rejected': allOf(clientRejected, frontProxyRejected),
  'leader-lost': leaderLost,
  'crash-looping': crashLooping,
  'metrics-unavailable': metricsUnavailable,
  'scheduler-stalled': schedulerStalled,
  'csr-pending': csrPending,
  'not-observable': notObservable,
  'credential-expiring': credentialExpiring,
};

/** One rule from several files. */
function allOf(...rules: Rule[]): Rule {
  return (facts) => rules.flatMap((rule) => rule(facts));
}

export const RULES = Object.fromEntries(
  Object.entries(BY_ID).map(([id, rule]) => [id, namingItsCluster(rule)]),
) as Record<RuleId, Rule>;
