import { WHOLE_CLUSTER_AREA } from '../model/area.ts';
import type { ClusterSpec } from '../model/cluster.ts';
import type { Finding, Notice } from '../model/finding.ts';
import type { Observation } from '../model/observation.ts';
import type { ClusterState } from '../model/state.ts';
import type { CheckContext } from './context.ts';
import { idOf } from './findings/ids.ts';
import { noticeOf } from './findings/lifecycle.ts';
import type { Silencer } from './findings/silences.ts';
import { closeAll } from './retire.ts';
import { recordGone } from './track/rotations.ts';

/** Whether the cluster is of another distribution than before. `generic` only meant that none was recognised. */
export function isRebuilt({ view, memory }: ClusterState, { profile }: Observation): boolean {
  const wasKnown = memory !== undefined && view.profile !== undefined && view.profile !== 'generic';
  return wasKnown && profile !== undefined && profile !== view.profile;
}

/** Closes what was open for the former cluster. If nobody is waiting for such a notice, it raises one of its own. */
export function closeFormerCluster(
  context: CheckContext,
  { view, memory }: ClusterState,
  { spec, version, silencerOf }: { spec: ClusterSpec; version: number; silencerOf: Silencer },
): Notice[] {
  const { now, events, observation } = context;
  const note = `The cluster at this address was ${view.profile} and is now ${observation.profile}, so it is judged anew.`;
  const closed = closeAll(memory, now, version, note);
  const ofNewCluster = events.splice(0);
  events.push(...closed.events);
  for (const certificate of Object.values(memory?.certificates ?? {})) recordGone(context, certificate);
  events.push(...ofNewCluster);
  if (closed.notices.length > 0) return closed.notices;

  const id = idOf(spec.key, 'rebuilt', now);
  const finding: Finding = {
    id,
    group: id,
    rule: 'not-observable',
    subject: 'the distribution',
    component: 'cluster',
    area: WHOLE_CLUSTER_AREA,
    state: 'firing',
    severity: 'warning',
    since: context.previousCheckAt ?? now,
    deadline: now,
    replicas: [],
    summary: `rotawatch cannot see the ${view.profile} cluster that it knew.`,
    remedy: ['If the cluster was rebuilt on purpose, do nothing.'],
    evidence: [],
  };
  return silencerOf(finding) ? [] : [noticeOf('resolved', finding, now, version, note)];
}
