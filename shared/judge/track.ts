import type { ClusterSpec } from '../model/cluster.ts';
import type { Memory } from '../model/memory.ts';
import type { Observation } from '../model/observation.ts';
import { API_PROBE } from '../model/probe.ts';
import type { Instant } from '../model/time.ts';
import { acceptedProbes } from './accept.ts';
import type { Facts } from './condition.ts';
import { checkContextOf, clusterNow } from './context.ts';
import { coverageOf } from './coverage.ts';
import { leavesInUse } from './leaves-in-use.ts';
import { trackNeverSeen } from './never-seen.ts';
import { trackComponents } from './replicas/restart-links.ts';
import { trackReplicas } from './replicas/restarts.ts';
import { trackRollouts } from './replicas/rollouts.ts';
import { trackSkipped } from './skipped.ts';
import { trackCertificates } from './track/certificates.ts';
import { trackTrust } from './track/trust.ts';
import { caNeedsOf } from './trust/ca-needs.ts';
import { issuersInUse } from './trust/issuers.ts';
import { trackVerifiedHosts } from './trust/verified-hosts.ts';

export interface Tracking {
  facts: Omit<Facts, 'advise'>;
  /** Its findings are still those of the check before. */
  memory: Memory;
}

/** Joins an observation with what was remembered. No rule is applied, so `wait` can use it as well. */
export function track(
  spec: ClusterSpec,
  previous: { checkedAt: Instant; memory: Memory | undefined } | undefined,
  observation: Observation,
  now: Instant,
): Tracking {
  const context = checkContextOf(spec, previous, observation, now);
  const { earlier } = context;
  const skipped = trackSkipped(context, coverageOf(context));
  const rollouts = trackRollouts(context);
  const entries = trackCertificates(context, skipped.coverage, rollouts);
  const certificates = entries.tracked.flatMap(({ groups }) => groups);
  const withAccepted = { ...skipped.coverage, accepted: acceptedProbes(context, skipped.coverage, certificates) };
  const coverage = { ...withAccepted, ...trackNeverSeen(context, withAccepted) };
  const groups = certificates.map((each) => each.observation);
  const replicas = trackReplicas(context, coverage, certificates);
  const components = trackComponents(context, coverage, rollouts, certificates, replicas.tracked);

  const caNeeds = caNeedsOf(observation, groups, clusterNow(context));
  const trust = trackTrust(context, coverage, groups);
  const apiAnswers = coverage.apiFailure === undefined;
  const verifiedHosts = apiAnswers ? trackVerifiedHosts(context) : earlier.verifiedHosts;
  return {
    facts: {
      ...context,
      commandTarget: spec,
      cover: spec.cover === 'auto' ? (observation.listableAreas ?? []) : spec.cover,
      coverage,
      optOuts: skipped.optOuts,
      entries: entries.tracked,
      certificates,
      leaves: leavesInUse(certificates),
      caNeeds,
      issuers: issuersInUse(caNeeds),
      trust: trust.tracked,
      verifiedHosts,
      replicas: replicas.tracked,
      components,
    },
    memory: {
      ...earlier,
      apiSeen: earlier.apiSeen || apiAnswers,
      apiBackAt: apiAnswers && earlier.probes[API_PROBE]?.unknown ? context.now : earlier.apiBackAt,
      clockOffset: context.offset,
      probes: coverage.memory,
      certificates: entries.memory,
      components,
      replicas: replicas.memory,
      trust: trust.memory,
      nodes: context.nodes,
      verifiedHosts,
    },
  };
}
