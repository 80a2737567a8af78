import { sourceNoun } from '../../model/entry.ts';
import type { Condition, Facts } from '../condition.ts';
import { adviceRequest, staleParts } from './stale.ts';

export function replicasDisagree(facts: Facts): Condition[] {
  return facts.certificates.flatMap((tracked): Condition[] => {
    const { basis, current, currentIsSeen, stale, observation } = tracked;
    if (basis !== 'peers' || !current || stale.length === 0) return [];
    const { who, chainOnly, evidence, ...common } = staleParts(facts, tracked);
    return [
      {
        ...common,
        // What an unseen replica last served proves no disagreement.
        remembered: common.remembered || !currentIsSeen,
        rule: 'replicas-disagree',
        expected: { serial: current.serial, sha256: current.sha256, from: 'the newest one served' },
        summary: `The replicas of ${observation.component} serve different ${chainOnly ? 'chains' : 'certificates'} for ${observation.name}: the newest has not reached ${who}.`,
        remedy: facts.advise('reload', adviceRequest(tracked, common.replicas)),
        evidence: [
          ...evidence,
          `No ${sourceNoun(observation.arrival)} was read, so the newest certificate is taken to be the right one.`,
        ],
      },
    ];
  });
}
