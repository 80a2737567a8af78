import { WHOLE_CLUSTER_AREA } from '../../model/area.ts';
import { API_PROBE } from '../../model/probe.ts';
import { command } from '../../model/remedy.ts';
import { formatInstant } from '../../model/time.ts';
import type { Condition, Facts } from '../condition.ts';
import { clusterNow, settingsOf, toLocalTime } from '../context.ts';
import { endingOf } from '../ending.ts';
import { policyFor } from '../overrides.ts';

export function credentialExpiring(facts: Facts): Condition[] {
  const { credential } = facts.observation;
  if (!credential) return [];
  const { kind, notBefore, notAfter } = credential;
  const { lifeUsed } = settingsOf(policyFor(facts.policy, { area: WHOLE_CLUSTER_AREA }), 'credential-expiring');
  const due = Math.round(notBefore + lifeUsed * (notAfter - notBefore));
  if (clusterNow(facts) <= due) return [];
  return [
    {
      rule: 'credential-expiring',
      area: WHOLE_CLUSTER_AREA,
      about: 'credential',
      subject: 'credential',
      component: 'rotawatch',
      replicas: [],
      summary: `The ${kind} that rotawatch uses for this cluster is valid only until ${formatInstant(notAfter)}.`,
      remedy: [
        "Make a new one with an administrator's context of this cluster, and store it where the old one is:",
        command`rotawatch credential`,
      ],
      evidence: [],
      since: toLocalTime(facts, due),
      ending: endingOf(credential),
      dependsOn: [API_PROBE],
    },
  ];
}
