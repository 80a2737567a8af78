import { SCHEMA_FILE } from './json-schema.ts';
import { COVER_LINES, clusterNameFor, idLines, yamlText } from './starter.ts';

/** The id that AWS's own documentation uses, so that a deploy to it fails before it makes anything. */
export const EXAMPLE_ACCOUNT = '111122223333';

interface EksCluster {
  partition: string;
  region: string;
  account: string;
  name: string;
}

export interface AwsStarter {
  account: string;
  region: string;
  /** Each has either `eks` or `parameter`. */
  clusters: { name: string; context: string; eks?: EksCluster; parameter?: string }[];
}

/** `aws eks update-kubeconfig` names a context by its cluster's ARN. */
export function eksClusterOf(context: string): EksCluster | undefined {
  const [, partition, region, account, name] =
    /^arn:(aws[-a-z]*):eks:([a-z]{2,4}(?:-[a-z]+)+-\d+):(\d{12}):cluster\/([0-9A-Za-z][\w-]{0,99})$/.exec(context) ??
    [];
  return partition && region && account && name ? { partition, region, account, name } : undefined;
}

/** One cluster for each context, under a name that can also end the name of a parameter. */
export function starterClusters(contexts: string[]): AwsStarter['clusters'] {
  const taken = new Set<string>();
  return contexts.map((context) => {
    const eks = eksClusterOf(context);
    const words = context.slice(0, 100).match(/[\w.]+/g) ?? ['cluster'];
    const name = clusterNameFor(eks?.name ?? words.join('-'), taken);
    taken.add(name);
    return eks ? { name, context, eks } : { name, context, parameter: `/rotawatch/${name}` };
  });
}

/** A commented rotawatch.yaml for one stack. */
export function awsStarterConfig(id: string, { account, region, clusters }: AwsStarter): string {
  const entries = clusters.flatMap(({ name, eks, parameter }) => {
    const source = eks ? eksLines(eks, account) : [`parameter: ${parameter}`];
    return [`  - name: ${yamlText(name)}`, ...source.map((line) => `    ${line}`)];
  });
  const examples = ['  # - { name: prod, parameter: /rotawatch/prod }', '  # - { name: storefront, eks: storefront }'];
  return `# yaml-language-server: $schema=./${SCHEMA_FILE}
# Deploy this with "npx cdk deploy --all". The guide is node_modules/rotawatch/docs/deploying.md.

${idLines(id)}

accounts:
  - name: main
    id: "${account}"${account === EXAMPLE_ACCOUNT ? ' # Replace this: aws sts get-caller-identity --query Account' : ''}
    region: ${region}
    # securityHub: true
    # Only a function in a cluster's VPC has a route to its pods. Give such a cluster "network: private".
    # networks:
    #   - { name: private, vpcId: vpc-0a1b2c3d4e5f60001, subnetIds: [subnet-0a1b2c3d4e5f60001] }

# Each address gets alerts, a daily summary, and alarms about rotawatch itself.
notify:
  email:
    # - oncall@example.com

${COVER_LINES}

# A function cannot read your files. It takes a kubeconfig from Parameter Store, or reaches EKS by IAM.
# Rename the clusters now: a cluster's history is kept under its name.
clusters:
${(entries.length > 0 ? entries : examples).join('\n')}
`;
}

function eksLines({ partition, region, account, name }: EksCluster, watcher: string): string[] {
  const role = account === watcher ? [] : [`  roleArn: arn:${partition}:iam::${account}:role/rotawatch-eks`];
  return ['eks:', `  name: ${yamlText(name)}`, `  region: ${region}`, ...role];
}
