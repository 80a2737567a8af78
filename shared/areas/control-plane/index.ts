import type { AreaDefinition } from '../area.ts';
import { controlPlaneBundles } from './bundles.ts';
import { controlPlane } from './discover.ts';
import { eksCas } from './eks-cas.ts';
import { caChange } from './rules/ca-change.ts';
import { caChangeHazards } from './rules/ca-change-hazard.ts';
import { clientRejected } from './rules/client-rejected.ts';
import { trackClients } from './rules/client-use.ts';
import { csrPending, replacedCsrs } from './rules/csr-pending.ts';
import { leaderLost } from './rules/leader-lost.ts';
import { metricsUnavailable } from './rules/metrics-unavailable.ts';
import { oldClientInUse } from './rules/old-client-in-use.ts';
import { reportedExpiries } from './rules/reported-expiries.ts';
import { reportedExpiryHazards } from './rules/reported-expiry-hazard.ts';
import { restartNeeded } from './rules/restart-needed.ts';
import { schedulerStalled } from './rules/scheduler-stalled.ts';
import { untrustedByPods } from './rules/untrusted-by-pods.ts';

export const controlPlaneArea: AreaDefinition = {
  name: 'control-plane',
  discoverers: [controlPlane, controlPlaneBundles, eksCas],
  rules: [
    oldClientInUse,
    restartNeeded,
    reportedExpiries,
    untrustedByPods,
    clientRejected,
    leaderLost,
    metricsUnavailable,
    schedulerStalled,
    csrPending,
    caChange,
  ],
  remember: (facts) => ({ clients: trackClients(facts), replacedCsrs: replacedCsrs(facts) }),
  foresee: (facts, before) => [...caChangeHazards(facts, before), ...reportedExpiryHazards(facts, before)],
};
