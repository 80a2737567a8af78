import { WHOLE_CLUSTER_AREA } from '../../model/area.ts';
import { distinct } from '../../model/text.ts';
import { type Condition, type Facts, findingKey } from '../condition.ts';

export function restartOnRotation({ components, replicas, coverage, earlier }: Facts): Condition[] {
  return Object.entries(components).flatMap(([component, { link }]): Condition[] => {
    if (!link) return [];
    const own = replicas.filter((replica) => replica.component.name === component);
    const open = earlier.findings[findingKey('restart-on-rotation', component)]?.finding;
    return [
      {
        rule: 'restart-on-rotation',
        about: component,
        subject: component,
        component,
        area: own[0]?.component.area ?? open?.area ?? WHOLE_CLUSTER_AREA,
        certificate: link.certificate,
        replicas: own.length > 0 ? distinct(own.map(({ observation }) => observation.name)) : (open?.replicas ?? []),
        summary: `${component} is restarted when ${link.certificate} rotates, although it should reload that certificate live.`,
        remedy: [
          'Nothing is down, but each rotation costs a restart and a change of leader. Find what rolls the component out or restarts it when this Secret changes. If an operator does, that is a fault of the operator, which an upgrade fixes.',
        ],
        evidence: [link.why],
        since: open?.since ?? link.at,
        remembered: coverage.apiFailure !== undefined,
        dependsOn: [],
      },
    ];
  });
}
