import * as z from 'zod';
import { type Action, allows, type Permission } from '../../kube/permission.ts';
import { maybe } from '../../kube/resources/fields.ts';

const words = maybe(z.array(z.string()));
const ruleSchema = z.object({
  apiGroups: words,
  resources: words,
  nonResourceURLs: words,
  verbs: z.array(z.string()),
  resourceNames: words,
});
export const roleRules = maybe(z.array(ruleSchema));

/** A rule of a role that the cluster has. One without a namespace is the ClusterRole's. */
export interface ExistingRule {
  namespace?: string;
  rule: z.output<typeof ruleSchema>;
}

export function actionsIn({ namespace, rule }: ExistingRule): Action[] {
  const { apiGroups = [], resources = [], nonResourceURLs = [], verbs, resourceNames } = rule;
  const names = resourceNames?.length ? resourceNames : [undefined];
  const targets = [
    ...nonResourceURLs.map((resource) => ({ resource })),
    ...apiGroups.flatMap((group) => resources.flatMap((resource) => names.map((name) => ({ group, resource, name })))),
  ];
  return verbs.flatMap((verb) => targets.map((target) => ({ verb, namespace, ...target })));
}

/** The existing rules that allow something which these permissions do not. */
export function rulesBeyond(existing: readonly ExistingRule[], permissions: readonly Permission[]): ExistingRule[] {
  return existing.filter((each) =>
    actionsIn(each).some((action) => !permissions.some((permission) => allows(permission, action))),
  );
}

/**
 * Whether these are roles that were made with --no-secrets. The Secrets of an endpoint, or all those of a namespace,
 * may have been added since, and show no wish for the serving Secrets.
 */
export function lackServingSecrets(existing: readonly ExistingRule[], permissions: readonly Permission[]): boolean {
  const isOf = (tier: Permission['tier'], action: Action): boolean =>
    permissions.some((each) => each.tier === tier && allows(each, action));
  const isServingSecret = (action: Action): boolean => isOf('secrets', action) && !isOf('endpoints', action);
  return existing.length > 0 && !existing.flatMap(actionsIn).some(isServingSecret);
}
