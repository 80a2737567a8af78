import { type Condition, cause } from '../../../judge/condition.ts';
import { settingsOf, toLocalTime } from '../../../judge/context.ts';
import { policyFor } from '../../../judge/overrides.ts';
import type { WaitingCsr } from '../../../kube/resources/csrs.ts';
import { CONTROLLER_MANAGER, SCHEDULER } from '../../../model/cluster.ts';
import { counted, distinct, listed } from '../../../model/text.ts';
import { type Instant, MINUTE } from '../../../model/time.ts';
import type { ControlPlaneFacts } from '../facts.ts';

const NAMED = 3;
const SIGNING_TIME = 5 * MINUTE;

/** Kubernetes deletes an issued request after an hour and keeps the one that it replaced for a day, so this is stored. */
export function replacedCsrs({ observation, earlier }: ControlPlaneFacts): string[] | undefined {
  const waiting = observation.csrs?.value;
  if (!waiting) return earlier.replacedCsrs;
  const known = new Set(earlier.replacedCsrs);
  const names = waiting.filter(({ name, replaced }) => replaced || known.has(name)).map(({ name }) => name);
  return names.length > 0 ? names : undefined;
}

export function csrPending(facts: ControlPlaneFacts): Condition[] {
  const { csrs } = facts.observation;
  const replaced = new Set(replacedCsrs(facts));
  const waiting = csrs?.value?.filter(({ name }) => !replaced.has(name)) ?? [];
  const [oldest] = waiting;
  if (!csrs || !oldest) return [];
  const { after } = settingsOf(policyFor(facts.policy, { area: 'control-plane' }), 'csr-pending');
  const dueAt = ({ createdAt, approvedAt = createdAt }: WaitingCsr): Instant =>
    Math.max(toLocalTime(facts, createdAt) + after, toLocalTime(facts, approvedAt) + Math.min(after, SIGNING_TIME));

  const unapproved = waiting.filter(({ approvedAt }) => approvedAt === undefined);
  const unsigned = waiting.filter(({ approvedAt }) => approvedAt !== undefined);
  const problems = [
    ...(unsigned.length > 0 ? [notSigned(facts, unsigned)] : []),
    ...(unapproved.length > 0 ? [notApproved(facts, unapproved)] : []),
  ];
  return [
    {
      rule: 'csr-pending',
      area: 'control-plane',
      about: 'nodes',
      subject: 'node CSRs',
      component: 'kubelet',
      replicas: [],
      summary: problems.map(({ summary }) => summary).join(' '),
      remedy: problems.flatMap(({ remedy }) => remedy),
      evidence: [`The oldest: ${listed(waiting.slice(0, NAMED).map(({ name }) => name))}.`],
      since: toLocalTime(facts, oldest.createdAt),
      fires: { at: Math.min(...waiting.map(dueAt)) },
      dependsOn: [csrs.probe],
      symptomOf: [
        cause.clientRejected(CONTROLLER_MANAGER),
        cause.idle(CONTROLLER_MANAGER),
        cause.clientRejected(SCHEDULER),
      ],
    },
  ];
}

type Problem = Pick<Condition, 'summary' | 'remedy'>;

function requestsAre({ length }: readonly WaitingCsr[]): string {
  return `${counted(length, 'certificate signing request')} from nodes ${length === 1 ? 'is' : 'are'}`;
}

function notApproved({ advise }: ControlPlaneFacts, csrs: readonly WaitingCsr[]): Problem {
  return {
    summary: `${requestsAre(csrs)} waiting for approval.`,
    remedy: advise('approve-csrs', { component: 'kubelet' }),
  };
}

function notSigned({ advise, observation }: ControlPlaneFacts, csrs: readonly WaitingCsr[]): Problem {
  const signers = distinct(csrs.flatMap(({ signer }) => signer ?? []));
  const all = observation.components.find(({ name }) => name === CONTROLLER_MANAGER)?.replicas ?? [];
  const leader = all.find(({ metrics }) => metrics?.value?.leader) ?? all[0];
  const log = leader ? advise('read-log', { component: CONTROLLER_MANAGER, replicas: [leader] }) : [];
  return {
    summary: `${requestsAre(csrs)} approved, but the signer${signers.length > 0 ? ` of ${listed(signers)}` : ''} has issued nothing for ${csrs.length === 1 ? 'it' : 'them'}.`,
    remedy: [
      `Approving again does not help. The signer is ${CONTROLLER_MANAGER}: check that it has a leader, and that its signing CA is configured and has not expired.${leader ? ' Read its log:' : ''}`,
      ...log,
    ],
  };
}
