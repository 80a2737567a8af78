import { type Condition, cause, type Facts } from '../../../judge/condition.ts';
import { settingsOf } from '../../../judge/context.ts';
import { policyFor } from '../../../judge/overrides.ts';
import { type Policy, SCHEDULER } from '../../../model/cluster.ts';

export function schedulerStalled({ observation, policy, advise }: Facts): Condition[] {
  const { canary } = observation;
  if (!canary?.value || (canary.value.handled && canary.value.moved !== false)) return [];
  const { handled, leader } = canary.value;
  const scheduler = observation.components.find(({ name }) => name === SCHEDULER);
  const counter = handled ? scheduler?.replicas.find(({ name }) => name === leader)?.metrics?.probe : undefined;
  return [
    {
      rule: 'scheduler-stalled',
      area: 'control-plane',
      about: SCHEDULER,
      subject: SCHEDULER,
      component: SCHEDULER,
      replicas: leader ? [leader] : [],
      summary: handled
        ? `The canary pod was handled, but the scheduling counter of the leader ${leader} did not move.`
        : 'No scheduler handled the canary pod, so new pods are not being placed.',
      remedy: scheduler
        ? advise('restart', {
            component: SCHEDULER,
            replicas: scheduler.replicas.filter(({ name }) => name === leader),
          })
        : ['Restart the scheduler.'],
      evidence: [],
      fires: waitOf(policyFor(policy, { area: 'control-plane' })),
      dependsOn: counter ? [canary.probe, counter] : [canary.probe],
      explains: [cause.idle(SCHEDULER), ...(scheduler?.replicas ?? []).map(({ probe }) => cause.probeFails(probe))],
      symptomOf: [cause.idle(SCHEDULER), cause.clientRejected(SCHEDULER), cause.crashing(SCHEDULER)],
    },
  ];
}

/** Frequent checks can all fall within one change of leader, so time must pass too, unless the user set only `checks`. */
function waitOf(policy: Policy): Condition['fires'] {
  const { after, checks } = settingsOf(policy, 'scheduler-stalled');
  const own = policy.rules['scheduler-stalled'];
  return { after: own?.checks === undefined ? after : (own.after ?? 0), checks };
}
