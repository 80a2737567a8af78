import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { kubeconfigPaths, loadKubeconfig } from '../access/kubeconfig-file.ts';
import { replaceFile } from '../input/file.ts';
import { InputError } from '../model/errors.ts';
import { counted, printable, shellWord } from '../model/text.ts';
import { paragraph } from '../report/terminal/width.ts';
import { accountId, region as regionSchema } from './account-schema.ts';
import { DEFAULT_FILE, type InitOptions, idFor, refuseToWrite, writeConfigFile } from './init.ts';
import {
  type AwsStarter,
  awsStarterConfig,
  EXAMPLE_ACCOUNT,
  eksClusterOf,
  starterClusters,
} from './init-aws-config.ts';
import { loadConfig } from './load.ts';

export interface AwsInitOptions extends InitOptions {
  account?: string;
  region?: string;
}

const APP_FILE = 'rotawatch-app.mjs';
const APP = `// The CDK app: one stack for each account of the configuration.
import { runRotawatchApp } from 'rotawatch/infra';

runRotawatchApp();
`;

const WIDTH = 100;
const NO_ROUTE_TO_PODS =
  "A function outside a cluster's VPC reaches no pod, node or scheduler, and the cluster is then unknown. " +
  'For each cluster choose one: give it a network in its VPC; add --port-forward-in NAMESPACE to its rbac command, ' +
  'and --port-forward for a scheduler; put what you do without under accept; or set cover: none for the control plane alone.';

/** As in the checkout's cdk.json, so that a stack can be deployed from either. */
const CDK_CONTEXT = { '@aws-cdk/core:enablePartitionLiterals': true, '@aws-cdk/core:explicitStackTags': true };

/**
 * Writes a configuration for a stack, and a CDK app in the current folder. A configuration that has accounts is kept.
 * It contacts neither AWS nor a cluster. Returns what to tell the user.
 */
export async function writeAwsStarter(options: AwsInitOptions): Promise<string> {
  const { output = DEFAULT_FILE, force } = options;
  const context = { ...(output !== DEFAULT_FILE && { config: output }), ...CDK_CONTEXT };
  const cdkJson = `${JSON.stringify({ app: `node ${APP_FILE}`, context }, undefined, 2)}\n`;
  const appFiles = Object.entries({ 'cdk.json': cdkJson, [APP_FILE]: APP });
  for (const [name, text] of force ? [] : appFiles) {
    if (existsSync(name) && !hasText(name, text)) {
      throw new InputError(`${name} exists; replace it with --force, or run this in an empty folder`);
    }
  }

  const keepsConfig = !force && existsSync(output);
  if (keepsConfig) refuseToKeep(options, output);
  const starter = keepsConfig ? undefined : starterOf(options);
  if (starter) await writeConfigFile(options, awsStarterConfig(idFor(output), starter));
  for (const [name, text] of appFiles) await replaceFile(name, text).catch((error) => refuseToWrite(name, error));
  const written = starter
    ? `Wrote ${output} with ${counted(starter.clusters.length, 'cluster')}, its schema, cdk.json and ${APP_FILE}.`
    : `Wrote cdk.json and ${APP_FILE}, for the accounts in ${output}.`;
  return `${[written, '', 'Next:', ...nextSteps(output, starter)].map(printable).join('\n')}\n`;
}

function hasText(name: string, text: string): boolean {
  try {
    return readFileSync(name, 'utf8') === text;
  } catch {
    return false;
  }
}

function refuseToKeep({ account, region }: AwsInitOptions, output: string): void {
  const choices = 'replace it with --force, or name another file with --output';
  if (account ?? region) throw new InputError(`${printable(output)} exists; edit its accounts, ${choices}`);
  if (loadConfig(output).accounts.length === 0) {
    throw new InputError(`${printable(output)} exists, and has no accounts to deploy to; ${choices}`);
  }
}

function starterOf(options: AwsInitOptions): AwsStarter {
  const { env } = process;
  const hasKubeconfig = options.kubeconfig !== undefined || kubeconfigPaths(undefined, env).some(existsSync);
  const contexts = hasKubeconfig ? loadKubeconfig(options.kubeconfig, { env }).contexts.map(({ name }) => name) : [];
  const [eks] = contexts.flatMap((context) => eksClusterOf(context) ?? []);
  const parse = (schema: typeof accountId, given: string, source: string): string => {
    const { data, error } = schema.safeParse(given);
    if (data === undefined) throw new InputError(`${source}: ${error?.issues[0]?.message}`);
    return data;
  };
  const account = parse(accountId, options.account ?? eks?.account ?? EXAMPLE_ACCOUNT, '--account');
  const givenRegion = options.region ?? (env.AWS_REGION || env.AWS_DEFAULT_REGION || eks?.region || 'us-east-1');
  const region = parse(regionSchema, givenRegion, options.region === undefined ? 'AWS_REGION' : '--region');
  return { account, region, clusters: starterClusters(contexts) };
}

function nextSteps(output: string, starter: AwsStarter | undefined): string[] {
  const steps: string[][] = [];
  const config = output === DEFAULT_FILE ? '' : ` --config ${shellWord(output)}`;
  const missing = ['rotawatch', 'aws-cdk', 'aws-cdk-lib', 'constructs'].filter((name) => !isInstalledHere(name));
  if (missing.length > 0) {
    const packages = missing.map((name) => (name === 'rotawatch' ? 'PATH/TO/rotawatch.tgz' : name));
    steps.push(['Install what the app needs in this folder:', `npm install ${packages.join(' ')}`]);
  }
  if (starter) {
    const { account, clusters } = starter;
    const lacking = [account === EXAMPLE_ACCOUNT && "your account's id", clusters.length === 0 && 'your clusters'];
    steps.push([`In ${output}, fill in ${[...lacking.filter(Boolean), 'who gets email'].join(', ')}.`]);
    steps.push(...credentialSteps(starter, config));
  }
  steps.push([NO_ROUTE_TO_PODS]);
  steps.push(['Deploy:', 'npx cdk bootstrap', 'npx cdk deploy --all']);
  steps.push([
    'See what the function cannot reach, with the fix or the accept for each:',
    `npx rotawatch doctor --function${config}`,
  ]);
  return steps.flatMap(([text = '', ...commands], index) => [
    ...paragraph(`${index + 1}. `, text, WIDTH),
    ...commands.map((each) => `     ${each}`),
  ]);
}

function credentialSteps({ clusters, region }: AwsStarter, config: string): string[][] {
  const steps: string[][] = [];
  const stored = clusters.find(({ parameter }) => parameter);
  if (stored?.parameter) {
    const context = `--context ${shellWord(stored.context)}`;
    steps.push([
      `Store a read-only credential for each cluster that has a parameter. For ${stored.name}:`,
      `npx rotawatch rbac ${context}${config} | kubectl apply ${context} -f -`,
      `npx rotawatch credential ${context}${config} > read-only.kubeconfig`,
      `aws ssm put-parameter --region ${region} --name ${stored.parameter} --type SecureString \\`,
      '  --tier Intelligent-Tiering --value file://read-only.kubeconfig',
      'rm read-only.kubeconfig',
    ]);
  }
  const eks = clusters.find((cluster) => cluster.eks);
  if (eks) {
    const context = `--context ${shellWord(eks.context)}`;
    steps.push([
      `Bind the group rotawatch in each EKS cluster. For ${eks.name}:`,
      `npx rotawatch rbac --group rotawatch ${context}${config} | kubectl apply ${context} -f -`,
    ]);
  }
  return steps;
}

function isInstalledHere(name: string): boolean {
  const folders = createRequire(resolve(APP_FILE)).resolve.paths(name) ?? [];
  return folders.some((folder) => existsSync(resolve(folder, name, 'package.json')));
}
