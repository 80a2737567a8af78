import { createHash } from 'node:crypto';
import type { Account } from '../model/config.ts';

export const FUNCTIONS = ['dispatch', 'check', 'notify', 'report', 'relay', 'pager'] as const;
export type FunctionName = (typeof FUNCTIONS)[number];

/** The Kubernetes group of an access entry, which `rotawatch rbac --group rotawatch` binds. */
export const EKS_GROUP = 'rotawatch';

/** The most that Lambda and IAM allow. */
const LONGEST = 64;

/** The name of an account's stack, and of its table. */
export function stackName({ name }: Pick<Account, 'name'>): string {
  return validName(`rotawatch-${name}`);
}

/** The name of a function and of its role. Each network has a `check` of its own, and may have a `relay`. */
export function functionName({ name }: Pick<Account, 'name'>, kind: FunctionName, network?: string): string {
  return validName(`rotawatch-${name}-${kind}${network === undefined ? '' : `-${network}`}`);
}

/** The name of the role with which a cluster's own pod reports to the stack. */
export function podRoleName({ name }: Pick<Account, 'name'>, cluster: string): string {
  return validName(`rotawatch-${name}-pod-${cluster}`);
}

/** The name of the role with which a stack's pods read the load balancers of another account. */
export function balancerRoleName({ name }: Pick<Account, 'name'>): string {
  return validName(`rotawatch-${name}-balancers`);
}

/** A label as the start of an output's name, such as `CheckPrivate` for `check-private`. */
export function outputName(label: string): string {
  return label.replace(/(?:^|[^A-Za-z0-9]+)(.?)/g, (_, first: string) => first.toUpperCase());
}

/** The output that has the id of the security group which a stack made for a function. */
export function securityGroupOutput(label: string): string {
  return `${outputName(label)}SecurityGroupId`;
}

/** The name of a topic that a stack makes. */
export function topicName(account: Pick<Account, 'name'>, kind: 'alerts' | 'json' | 'alarms'): string {
  return `${stackName(account)}-${kind}`;
}

/** The secret from which a stack takes a webhook's value that the configuration gives as a variable. */
export function webhookSecret(variable: string): string {
  return `webhooks/rotawatch/${variable}`;
}

function validName(name: string): string {
  if (name.length <= LONGEST && /^[A-Za-z0-9-]+$/.test(name)) return name;
  const digest = createHash('sha256').update(name).digest('hex').slice(0, 8);
  return `${name.replace(/[^A-Za-z0-9-]/g, '-').slice(0, LONGEST - digest.length - 1)}-${digest}`;
}

/** Where in the bucket an account's daily reports go. */
export function reportFolder(name: string): string {
  return `${stackName({ name })}/`;
}
