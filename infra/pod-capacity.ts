import { CfnOutput, CfnResource, Stack, TagManager } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { sumBy } from 'es-toolkit/math/sumBy';
import type { Labels } from '../shared/model/cluster.ts';
import { InputError } from '../shared/model/errors.ts';
import { idOf } from '../shared/store/keys.ts';
import type { ReportingPod } from './pod-identities.ts';

/** The CDK writes the template only after the app has run, so its size is reckoned from these upper bounds. */
const BYTES = { resource: 1700, output: 500, tag: 70 };

/** Refuses a stack that these pods' roles, associations and outputs take past a quota of CloudFormation. */
export function refuseTooManyPods(scope: Construct, pods: ReportingPod[], tags: Labels, cure: string): void {
  if (pods.length === 0) return;
  const stack = Stack.of(scope);
  const elements = stack.node.findAll().filter((each) => Stack.of(each) === stack);
  const resources = elements.filter((each) => each instanceof CfnResource);
  const outputs = elements.filter((each) => each instanceof CfnOutput);
  const tagBytes = Buffer.byteLength(JSON.stringify(tags)) + Object.keys(tags).length * BYTES.tag;
  const bytes =
    resources.length * BYTES.resource +
    outputs.length * BYTES.output +
    resources.filter((each) => TagManager.of(each)).length * tagBytes +
    sumBy(pods, bytesOfNames);
  const quotas = [
    // The CDK adds a resource of its own.
    { what: 'resources', needed: resources.length + 1, most: 500 },
    { what: 'outputs', needed: outputs.length, most: 200 },
    { what: 'kB of template', needed: Math.ceil(bytes / 1000), most: 1000 },
  ];
  const exceeded = quotas.find(({ needed, most }) => needed > most);
  if (!exceeded) return;
  throw new InputError(
    `The stack ${stack.stackName} cannot hold ${pods.length} clusters with \`inCluster\`: it would need up to ` +
      `${exceeded.needed} ${exceeded.what}, and CloudFormation allows ${exceeded.most}. ${cure}`,
  );
}

/** Each name counts as often as a template repeats it, at most. */
function bytesOfNames({ cluster, roleName, namespace, serviceAccount, identity }: ReportingPod): number {
  const issuer = identity.type === 'irsa' ? identity.issuer : (identity.eks?.name ?? '');
  return 12 * roleName.length + 6 * idOf(cluster.key).length + 5 * (issuer + namespace + serviceAccount).length;
}
