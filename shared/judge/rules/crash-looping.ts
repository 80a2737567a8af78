import { counted, distinct } from '../../model/text.ts';
import { type Condition, cause, type Facts } from '../condition.ts';

export function crashLooping(facts: Facts): Condition[] {
  return facts.observation.components.flatMap(({ name: component, area }): Condition[] => {
    const looping = facts.replicas.filter((replica) => replica.component.name === component && replica.memory.looping);
    const [first] = looping;
    if (!first) return [];
    const probes = looping.map(({ observation }) => observation.probe);
    return [
      {
        rule: 'crash-looping',
        about: component,
        subject: component,
        component,
        area,
        replicas: distinct(looping.map(({ observation }) => observation.name)),
        summary: `${component} keeps restarting and is not ready on ${counted(looping.length, 'node')}.`,
        remedy: ['Read why it exits:', ...facts.advise('read-last-log', { component, replicas: [first.observation] })],
        evidence: looping.map(({ observation: { name, container } }) => {
          const exit = container?.lastTermination;
          const away = exit?.why === 'apiserver-away' ? ', unable to reach the apiserver' : '';
          return `${name} has restarted ${counted(container?.restartCount ?? 0, 'time')}${exit ? ` and last exited with code ${exit.exitCode}${away}` : ''}.`;
        }),
        remembered: looping.every(({ observation }) => observation.container?.ready),
        dependsOn: probes,
        explains: [cause.crashing(component), ...probes.map(cause.probeFails)],
        symptomOf: [cause.clientRejected(component), cause.crashing(component)],
      },
    ];
  });
}
