import { distinct, listed } from '../../model/text.ts';
import { formatInstant } from '../../model/time.ts';
import { type Condition, cause, type Facts } from '../condition.ts';
import { windowOf } from '../rotation/grace.ts';

/**
 * The apiserver reloads its certificate, and so shows when a node's files were renewed: after the last
 * check that saw the old one, and after the new one's `notBefore`. A process older than that missed it.
 */
export function restartNeeded(facts: Facts): Condition[] {
  const apiservers = facts.certificates
    .filter(({ observation }) => observation.renewsNode)
    .flatMap(({ locations }) => locations);
  return apiservers.flatMap(({ node, held: [renewed], changeStamp, probe, seen }): Condition[] => {
    if (node === undefined || !renewed) return [];
    const renewedAfter = Math.max(renewed.notBefore, changeStamp ?? 0);
    const behind = facts.replicas.filter(
      ({ component, observation, startedAt }) =>
        // Start times are cut to the second.
        component.readsAtStart &&
        observation.node === node &&
        startedAt !== undefined &&
        startedAt + 1000 <= renewedAfter,
    );
    const [first] = behind;
    if (!first) return [];
    const components = distinct(behind.map(({ component }) => component.name));
    return [
      {
        rule: 'restart-needed',
        about: node,
        subject: node,
        component: (behind.find(({ component }) => component.name === components.at(-1)) ?? first).component.name,
        replicas: distinct(behind.map(({ observation }) => observation.name)),
        summary: `The certificates of node ${node} were renewed, and ${listed(components)} there did not restart to read them.`,
        remedy: distinct(
          behind.map(({ component, observation }) =>
            facts.advise('restart', { component: component.name, replicas: [observation] }),
          ),
        ).join('\n'),
        evidence: [
          `The apiserver on that node serves serial ${renewed.serial}, made after ${formatInstant(renewedAfter)}.`,
          ...behind.map(
            ({ observation, startedAt = 0 }) => `${observation.name} has run since ${formatInstant(startedAt)}.`,
          ),
        ],
        fires: { after: windowOf(facts.policy, 'rollout') },
        remembered: !seen,
        dependsOn: [probe, ...behind.map(({ observation }) => observation.probe)],
        symptomOf: components.map(cause.clientRejected),
      },
    ];
  });
}
