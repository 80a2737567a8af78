import { type Condition, cause, type Facts, findingKey } from '../../../judge/condition.ts';
import { clusterNow, settingsOf, toLocalTime } from '../../../judge/context.ts';
import { isSameFault } from '../../../judge/findings/candidates.ts';
import { apiserverStarts } from '../../../judge/hibernation.ts';
import { contextFor } from '../../../judge/overrides.ts';
import { LONGEST_EXTENSION } from '../../../judge/track/grace.ts';
import { API_PROBE } from '../../../model/probe.ts';
import { formatInstant, type Instant } from '../../../model/time.ts';

export function leaderLost(facts: Facts): Condition[] {
  return facts.observation.components.flatMap(({ name: component, area, lease, replicas }): Condition[] => {
    if (!lease?.value || lease.value.expiresAt >= clusterNow(facts)) return [];
    // A lease that was left behind when election was turned off means nothing.
    const known =
      replicas.length > 0
        ? replicas
        : Object.values(facts.earlier.replicas).filter((each) => each.component === component);
    if (known.length > 0 && known.every(({ electionOff }) => electionOff)) return [];
    const { holder, expiresAt } = lease.value;
    const since = toLocalTime(facts, expiresAt);
    const logs = replicas[0]
      ? ['Read why no replica takes over:', ...facts.advise('read-last-log', { component, replicas })]
      : [];
    return [
      {
        rule: 'leader-lost',
        about: component,
        subject: component,
        component,
        area,
        replicas: replicas.map(({ name }) => name),
        summary: `${component} has no leader: its lease ran out at ${formatInstant(expiresAt)}.`,
        remedy: [...logs, ...facts.advise('restart', { component, replicas })],
        evidence: holder ? [`Its last holder was ${holder}.`] : [],
        since,
        fires: { at: dueAt(contextFor(facts, { area }), component, since) },
        dependsOn: [lease.probe],
        explains: [
          cause.idle(component),
          cause.crashing(component),
          ...replicas.map(({ probe }) => cause.probeFails(probe)),
        ],
        symptomOf: [cause.idle(component), cause.clientRejected(component), cause.crashing(component)],
      },
    ];
  });
}

/** The wait counts anew from each return of the API, until one such return has moved it past the cap. */
function dueAt(facts: Facts, component: string, since: Instant): Instant {
  const open = facts.earlier.findings[findingKey('leader-lost', component)];
  const extended = Math.max(since, apiUpSince(facts)) + settingsOf(facts.policy, 'leader-lost').after;
  const isCapped = open && isSameFault(open, since) && open.finding.deadline > since + LONGEST_EXTENSION;
  return isCapped ? Math.min(extended, open.finding.deadline) : extended;
}

/** Nobody can renew a lease while the API is down, and after that a new leader waits out a whole term. */
function apiUpSince(facts: Facts): Instant {
  const { earlier, now, previousCheckAt = now } = facts;
  const starts = apiserverStarts(facts);
  const firstStart = starts.length > 0 ? Math.min(...starts) : 0;
  const justBack = earlier.probes[API_PROBE]?.unknown !== undefined;
  if (justBack) return firstStart > previousCheckAt ? firstStart : now;
  return Math.max(earlier.apiBackAt ?? 0, firstStart);
}
