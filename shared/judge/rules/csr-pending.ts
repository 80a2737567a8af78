import { CONTROLLER_MANAGER, SCHEDULER } from '../../model/cluster.ts';
import { counted, listed } from '../../model/text.ts';
import { type Condition, cause, type Facts } from '../condition.ts';
import { settingsOf, toLocalTime } from '../context.ts';

const NAMED = 3;

export function csrPending(facts: Facts): Condition[] {
  const { csrs } = facts.observation;
  if (csrs?.value?.oldest === undefined) return [];
  const { names, oldest } = csrs.value;
  const since = toLocalTime(facts, oldest);
  return [
    {
      rule: 'csr-pending',
      about: 'nodes',
      subject: 'node CSRs',
      component: 'kubelet',
      replicas: [],
      summary: `${counted(names.length, 'certificate signing request')} from nodes ${names.length === 1 ? 'is' : 'are'} waiting for approval.`,
      remedy: facts.advise('approve-csrs', { component: 'kubelet' }),
      evidence: [`The oldest: ${listed(names.slice(0, NAMED))}.`],
      since,
      fires: { at: since + settingsOf(facts.policy, 'csr-pending').after },
      dependsOn: [csrs.probe],
      symptomOf: [
        cause.clientRejected(CONTROLLER_MANAGER),
        cause.idle(CONTROLLER_MANAGER),
        cause.clientRejected(SCHEDULER),
      ],
    },
  ];
}
