import { type Condition, cause, type Facts, findingKey, keptOpen } from '../../../judge/condition.ts';
import { clusterNow, settingsOf } from '../../../judge/context.ts';
import { policyFor } from '../../../judge/overrides.ts';
import { APISERVER } from '../../../model/cluster.ts';
import type { ReplicaObservation } from '../../../model/observation.ts';
import { distinct, someOf } from '../../../model/text.ts';
import { DAY, formatInstant } from '../../../model/time.ts';

type DateRule = 'renewal-overdue' | 'certificate-expired';

const ABOUT = 'reported-expiries';
export const SUBJECT = 'internal certificates';
/** The metrics give only the time that is left. This is how long k3s makes them for. */
export const LIFE = 365 * DAY;
const MOST_NAMED = 6;

/** One finding for the certificates that no socket shows, and whose time left the apiservers' metrics give. */
export function reportedExpiries(facts: Facts): Condition[] {
  return [...conditionFor(facts, 'renewal-overdue'), ...conditionFor(facts, 'certificate-expired')];
}

export function reportingServers({ observation }: Facts): Pick<ReplicaObservation, 'name' | 'metrics'>[] {
  const { components, server } = observation;
  return [
    ...(components.find(({ name }) => name === APISERVER)?.replicas ?? []),
    ...(server?.metrics ? [{ name: `a server behind ${server.url}`, metrics: server.metrics }] : []),
  ];
}

function conditionFor(facts: Facts, rule: DateRule): Condition[] {
  const { observation } = facts;
  const policy = policyFor(facts.policy, { area: 'control-plane' });
  const expired = rule === 'certificate-expired';
  const limit = expired ? 0 : (1 - settingsOf(policy, 'renewal-overdue').lifeUsed) * LIFE;
  const behindServer = observation.server?.metrics;
  const atFault = reportingServers(facts).flatMap(({ name, metrics }) => {
    const ending = metrics?.value?.expiries?.filter(({ secondsLeft }) => secondsLeft * 1000 <= limit) ?? [];
    return metrics && ending.length > 0 ? [{ name, probe: metrics.probe, ending }] : [];
  });
  if (atFault.length === 0) return keptBehindBalancer(facts, rule);

  const all = atFault.flatMap(({ ending }) => ending);
  const count = distinct(all.map(({ subject }) => subject)).length;
  // The gauge is set twice an hour, so only the day is known.
  const secondsLeft = Math.min(...all.map((each) => each.secondsLeft));
  const notAfter = clusterNow(facts) + secondsLeft * 1000;
  const day = formatInstant(notAfter).slice(0, 10);
  const these =
    count === 1
      ? 'An internal certificate of the control plane has'
      : `${count} internal certificates of the control plane have`;
  const first = count === 1 ? 'It' : 'The first';
  const replicas = behindServer ? [] : atFault.map(({ name }) => name);
  return [
    {
      rule,
      about: ABOUT,
      area: 'control-plane',
      subject: SUBJECT,
      component: APISERVER,
      replicas,
      summary: expired
        ? `${these} expired. ${first} ended on ${day}.`
        : `${these} not been renewed. ${first} expires on ${day}.`,
      remedy: facts.advise('renew', { component: APISERVER, replicas: replicas.map((name) => ({ name })) }),
      evidence: [
        ...atFault.map(({ name, ending }) => {
          const subjects = distinct(ending.map(({ subject }) => subject));
          return `The metrics of ${name} name ${someOf(subjects, MOST_NAMED)}.`;
        }),
        ...(behindServer ? ['No server can be reached directly, so the others may be affected as well.'] : []),
      ],
      dependsOn: atFault.map(({ probe }) => probe),
      ...(expired
        ? { explains: [cause.reportedExpiry] }
        : { symptomOf: [cause.reportedExpiry], ending: { notAfter, life: LIFE } }),
    },
  ];
}

/** Only a restart renews them. So a healthy answer from a process that is older than the finding is another server's. */
function keptBehindBalancer({ earlier, observation, offset }: Facts, rule: DateRule): Condition[] {
  const open = earlier.findings[findingKey(rule, ABOUT)];
  const startedAt = observation.server?.metrics?.value?.startedAt;
  if (!open || startedAt === undefined || startedAt - offset >= open.finding.since) return [];
  return [keptOpen(open, ABOUT)];
}
