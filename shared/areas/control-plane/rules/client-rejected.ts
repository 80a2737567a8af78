import { type Condition, cause } from '../../../judge/condition.ts';
import { clusterNow } from '../../../judge/context.ts';
import { expectedOf } from '../../../judge/rules/stale.ts';
import { distinct } from '../../../model/text.ts';
import { formatInstant } from '../../../model/time.ts';
import type { ControlPlaneFacts } from '../facts.ts';
import { trackClients } from './client-use.ts';

export function clientRejected(facts: ControlPlaneFacts): Condition[] {
  return facts.observation.components.flatMap(({ name: component, area }): Condition[] => {
    const rejected = facts.replicas.filter(
      (replica) => replica.component.name === component && replica.memory.rejected,
    );
    if (rejected.length === 0) return [];
    const client = facts.certificates.find(
      ({ observation }) => observation.component === component && observation.usage === 'client',
    );
    const replaced = trackClients(facts).superseded.filter(({ certificate }) => certificate === client?.observation.id);
    const old = replaced.findLast(({ old }) => old.notAfter < clusterNow(facts))?.old;
    const probes = rejected.flatMap(({ observation }) => [
      observation.probe,
      observation.metrics?.probe ?? observation.probe,
    ]);
    const which = client ? `client certificate ${client.observation.name}` : 'client certificate';
    return [
      {
        rule: 'client-rejected',
        about: component,
        subject: component,
        component,
        area,
        certificate: client?.observation.name,
        replicas: distinct(rejected.map(({ observation }) => observation.name)),
        summary: `The apiserver refuses the ${which} of ${component}.`,
        remedy: facts.advise('renew-client', { component, replicas: rejected.map(({ observation }) => observation) }),
        expected: client && expectedOf(client),
        evidence: [
          ...rejected.map(({ observation, memory }) => `${observation.name} ${memory.rejected?.why}.`),
          ...(old
            ? [`It may still hold an earlier one: serial ${old.serial} expired at ${formatInstant(old.notAfter)}.`]
            : []),
        ],
        // Evidence from an earlier check keeps a finding open until it clears, but does not open a new one.
        remembered: !rejected.some(({ memory }) => memory.rejected?.at === facts.now),
        dependsOn: distinct(probes),
        explains: [cause.clientRejected(component), ...distinct(probes).map(cause.probeFails)],
        symptomOf: [cause.clientCertificate(component)],
      },
    ];
  });
}
