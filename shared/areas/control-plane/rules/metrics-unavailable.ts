import { type Condition, cause, type Facts } from '../../../judge/condition.ts';
import { policyFor } from '../../../judge/overrides.ts';
import { windowOf } from '../../../judge/track/grace.ts';
import { counted, distinct } from '../../../model/text.ts';

export function metricsUnavailable(facts: Facts): Condition[] {
  return facts.observation.components.flatMap(({ name: component, area, replicas }): Condition[] => {
    const broken = replicas.filter(({ metricsBroken }) => metricsBroken);
    if (broken.length === 0) return [];
    const request = { component, replicas: broken };
    const probes = broken.flatMap(({ metrics }) => metrics?.probe ?? []);
    return [
      {
        rule: 'metrics-unavailable',
        about: component,
        subject: component,
        component,
        area,
        replicas: distinct(broken.map(({ name }) => name)),
        summary: `${component} accepts connections but does not serve its metrics on ${counted(broken.length, 'replica')}.`,
        remedy: ['Read its log:', ...facts.advise('read-log', request), ...facts.advise('restart', request)],
        evidence: broken.map(({ name, metrics }) => `${name}: ${metrics?.failure?.cause}.`),
        fires: { after: windowOf(policyFor(facts.policy, { area }), 'reload') },
        dependsOn: probes,
        explains: probes.map(cause.probeFails),
        symptomOf: [cause.clientRejected(component), cause.crashing(component)],
      },
    ];
  });
}
