import type { Ownership } from '../model/area.ts';
import type { Override, Policy } from '../model/cluster.ts';
import { RULE_IDS } from '../model/rules.ts';
import { isSelected } from '../model/selector.ts';
import type { CheckContext } from './context.ts';

type Subject = Ownership & { certificate?: string };

/** The cluster's policy, with each override that matches applied in turn. */
export function policyFor(policy: Policy, subject: Subject): Policy {
  return policy.overrides.filter((override) => isSelected(override, subject)).reduce(withOverride, policy);
}

function withOverride(policy: Policy, { severity, grace, rules }: Override): Policy {
  const merged = RULE_IDS.map((rule) => [
    rule,
    { ...policy.rules[rule], ...(severity && { severity }), ...rules?.[rule] },
  ]);
  return { ...policy, grace: { ...policy.grace, ...grace }, rules: Object.fromEntries(merged) };
}

/** The check with the policy for one subject. Give it the check's own context, and not one that this has made. */
export function contextFor<Context extends CheckContext>(context: Context, subject: Subject): Context {
  const policy = policyFor(context.policy, subject);
  return policy === context.policy ? context : { ...context, policy };
}

/** An entry or a server group, as overrides match it. */
export function subjectOf({ area, namespace, name }: Ownership & { name: string }): Subject {
  return { area, namespace, certificate: name };
}
