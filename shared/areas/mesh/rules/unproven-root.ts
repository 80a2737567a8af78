import { type Condition, type Facts, findingKey } from '../../../judge/condition.ts';
import { clusterNow } from '../../../judge/context.ts';
import { endingOf } from '../../../judge/ending.ts';
import { aboutDates } from '../../../judge/rules/in-use.ts';
import { signingChainsOf } from '../../../judge/trust/signing-needs.ts';

/**
 * Adding a new root is only the first step of a rotation. Where it is not known which root the signing CA needs, a
 * finding about the old root stays open until that root has left the bundle.
 */
export function findingsOfUnprovenRoots(facts: Facts): Condition[] {
  return facts.certificates.flatMap((tracked) => {
    const { usage, trust } = tracked.observation;
    if (usage !== 'signing' || typeof trust !== 'object' || signingChainsOf(tracked).length > 0) return [];
    return (trust.value?.certificates ?? []).flatMap((root) => {
      const { about } = aboutDates(tracked.observation, root);
      return (['renewal-overdue', 'certificate-expired'] as const).flatMap((rule): Condition[] => {
        const open = facts.earlier.findings[findingKey(rule, about)];
        if (!open) return [];
        const ending = rule === 'renewal-overdue' && root.notAfter > clusterNow(facts) ? endingOf(root) : undefined;
        const { finding } = open;
        return [{ ...finding, ...open, about, ending, fires: { at: finding.deadline }, remembered: true }];
      });
    });
  });
}
