import { APISERVER } from '../../model/cluster.ts';
import { API_PROBE } from '../../model/probe.ts';
import { formatInstant, type Instant } from '../../model/time.ts';
import { type Condition, cause, type Facts } from '../condition.ts';
import { clusterNow, settingsOf, toLocalTime } from '../context.ts';

export function leaderLost(facts: Facts): Condition[] {
  return facts.observation.components.flatMap(({ name: component, lease, replicas }): Condition[] => {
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
      ? `Read why no replica takes over:\n${facts.advise('read-last-log', { component, replicas })}\n`
      : '';
    return [
      {
        rule: 'leader-lost',
        about: component,
        subject: component,
        component,
        replicas: replicas.map(({ name }) => name),
        summary: `${component} has no leader: its lease ran out at ${formatInstant(expiresAt)}.`,
        remedy: `${logs}${facts.advise('restart', { component, replicas })}`,
        evidence: holder ? [`Its last holder was ${holder}.`] : [],
        since,
        fires: { at: Math.max(since, apiUpSince(facts)) + settingsOf(facts.policy, 'leader-lost').after },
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

/** Nobody can renew a lease while the API is down, and after that a new leader waits out a whole term. */
function apiUpSince(facts: Facts): Instant {
  const { earlier, now, replicas } = facts;
  const started = replicas.flatMap(({ component, startedAt }) =>
    component.name === APISERVER && startedAt !== undefined ? toLocalTime(facts, startedAt) : [],
  );
  return Math.max(
    earlier.probes[API_PROBE]?.unknown ? now : (earlier.apiBackAt ?? 0),
    started.length > 0 ? Math.min(...started) : 0,
  );
}
