import * as iam from 'aws-cdk-lib/aws-iam';
import { BALANCER_ACTIONS } from '../shared/aws/balancer-actions.ts';
import { byText, distinct } from '../shared/model/text.ts';
import { accept } from './accept.ts';

/** Lets a role or a policy read the load balancers and certificates of its own account, in these regions only. */
export function allowReadingBalancers(holder: iam.Role | iam.ManagedPolicy, regions: string[]): void {
  if (regions.length === 0) return;
  const statement = new iam.PolicyStatement({
    actions: Object.values(BALANCER_ACTIONS),
    resources: ['*'],
    conditions: { StringEquals: { 'aws:RequestedRegion': distinct(regions).sort(byText) } },
  });
  if (holder instanceof iam.Role) holder.addToPolicy(statement);
  else holder.addStatements(statement);
  accept(
    holder,
    'IAM5[Resource::*]',
    "ELB's describe calls take no resource, and a listener can hold any certificate.",
  );
}
