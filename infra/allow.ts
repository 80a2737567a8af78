import * as iam from 'aws-cdk-lib/aws-iam';
import { InputError } from '../shared/model/errors.ts';
import { accept } from './accept.ts';
import { deployedLength } from './arns.ts';

/**
 * A role's inline policies may hold 10,240 characters together. Past this many in ARNs, the rest of a list
 * goes into managed policies, of which a role can have ten.
 */
const INLINE_CHARACTERS = 1500;
const MANAGED_CHARACTERS = 5500;
const MANAGED_POLICIES = 10;

/** Allows actions on a list that grows with the fleet. The first action names the managed policies, so it must stay first. */
export function allow(role: iam.Role, allowed: string | string[], arns: string[]): void {
  const actions = [allowed].flat();
  const groups: string[][] = [[]];
  let room = INLINE_CHARACTERS;
  for (const arn of new Set(arns)) {
    const size = deployedLength(arn) + 3;
    if (size > room) {
      groups.push([]);
      room = MANAGED_CHARACTERS;
    }
    groups.at(-1)?.push(arn);
    room -= size;
  }
  for (const [index, resources] of groups.entries()) {
    if (resources.length === 0) continue;
    const statement = new iam.PolicyStatement({ actions, resources });
    if (index === 0) role.addToPolicy(statement);
    else role.addManagedPolicy(new iam.ManagedPolicy(role, `${actions[0]}-${index}`, { statements: [statement] }));
  }
  if (role.node.children.filter((child) => child instanceof iam.ManagedPolicy).length > MANAGED_POLICIES) {
    throw new InputError(
      `${role.node.path} would name more clusters than the policies of one role can hold. ` +
        'Let `discover` find them by a prefix or a tag, or divide them between two entries of `accounts`.',
    );
  }
  if (arns.some((arn) => arn.endsWith('*'))) {
    accept(role, 'IAM5', 'Discovery reaches clusters that do not exist yet, and a list call takes no resource.');
  }
}
