import * as z from 'zod';
import { type CheckerPod, DEFAULT_CHECKER_POD } from '../model/config.ts';
import { LIMITS } from '../model/limits.ts';
import { account, region } from './account-schema.ts';
import { endpoint } from './endpoint-schema.ts';
import { maintenanceWindow, notify } from './notify-schema.ts';
import { parseSchedule } from './schedule.ts';
import { namespaceName, SETTINGS } from './settings-schema.ts';
import { count, fields, flag, list, matching, scalar, tags, text } from './values.ts';

export const LONGEST_NAME = 512;
export const EKS_NAME = /^[0-9A-Za-z][\w-]{0,99}$/;

const regionKey = region.optional().describe("The default is the ARN's region, or else the account's.");
const roleArn = matching(/^arn:aws[-a-z]*:iam::\d{12}:role\/[\w+=,.@/-]+$/, 'the ARN of a role')
  .optional()
  .describe('A role to assume first.');
const accessEntry = flag
  .optional()
  .describe('False if you made its access entry, so that the deploy makes none. It deletes one that a deploy made.');
const secretId = matching(/^[\w/+=.@:!-]+$/, 'the name or ARN of a secret');
const parameterName = matching(/^[\w/.:-]+$/, 'the name or ARN of a parameter');
const eksName = matching(EKS_NAME, 'the name of an EKS cluster');

const aws = fields({ region: region.describe('The region of its load balancers.'), roleArn })
  .meta({ id: 'aws', description: "Where the area balancers reads load balancers and ACM. The default is eks's." })
  .optional();

const PLACEMENT = {
  account: text().optional().describe('The name or id of the account that watches it. With one account it is implied.'),
  network: text().optional().describe("The name of the network, of that account's, from which it is reached."),
};

const inCluster = z.union([
  flag.transform((on) => (on ? DEFAULT_CHECKER_POD : undefined)),
  fields({
    namespace: namespaceName.optional().describe('Where the chart is installed. The default is rotawatch-system.'),
    serviceAccount: matching(/^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$/, 'the name of a service account')
      .optional()
      .describe("The pod's service account. The default is rotawatch-checker."),
    oidcIssuer: matching(/^https:\/\/[\w.-]+(\/[\w.~-]+)*\/?$/, 'an https URL without a port or a query')
      .optional()
      .describe("The cluster's issuer of tokens, for IRSA in place of Pod Identity."),
  }).transform((given): CheckerPod => ({ ...DEFAULT_CHECKER_POD, ...given })),
]);

const endpoints = list(endpoint.meta({ id: 'endpoint' }), LIMITS.certificates).describe(
  'Certificates to check besides those that the profile finds.',
);

const cluster = fields({
  name: text(LONGEST_NAME).describe(
    'Names the cluster in results, notices and history. A new name starts a new history.',
  ),
  kubeconfig: text(4096)
    .optional()
    .describe('A kubeconfig file, relative to this one. With no source, it is found as kubectl finds it.'),
  context: text().optional().describe("The kubeconfig's context. The default is its current context."),
  secretsManager: z
    .union([
      secretId.transform((id) => ({ id })),
      fields({ id: secretId.describe('Its name or ARN.'), region: regionKey }),
    ])
    .optional()
    .describe('A secret in Secrets Manager that holds a kubeconfig.'),
  parameter: z
    .union([
      parameterName.transform((name) => ({ name })),
      fields({ name: parameterName.describe('Its name or ARN.'), region: regionKey }),
    ])
    .optional()
    .describe('A parameter in Parameter Store that holds a kubeconfig.'),
  eks: z
    .union([
      eksName.transform((name) => ({ name })),
      fields({ name: eksName.describe('Its name in EKS.'), region: regionKey, roleArn, accessEntry }),
    ])
    .optional()
    .describe('An EKS cluster, reached by IAM with no stored credential.'),
  inCluster: inCluster.optional().describe("A pod in the cluster checks it, and reports to its account's stack."),
  aws,
  ...PLACEMENT,
  endpoints,
  ...SETTINGS,
});

const prefix = matching(/^[\w/+=.@-]+$/, 'the start of the name of a secret, without a wildcard');
const wantedTags = tags.refine((map) => Object.keys(map).length > 0, 'it needs at least one tag');

const discovery = fields({
  secretsManager: z
    .union([
      prefix.transform((prefix) => ({ prefix })),
      fields({ prefix: prefix.describe('The start of their names.'), region: regionKey }),
    ])
    .optional()
    .describe('Every secret under a prefix is the kubeconfig of a cluster.'),
  eks: fields({ tags: wantedTags.describe('A cluster must have all of these.'), region: regionKey, roleArn })
    .optional()
    .describe('Every EKS cluster with some tags.'),
  aws,
  ...PLACEMENT,
  ...SETTINGS,
});

/** Keys that are for editors, or that only hold anchors. */
export const IGNORED_KEY = /^(x-|\$schema$)/;

export const CONFIG_ID = /^[A-Za-z0-9][\w.@/:-]{0,127}$/;

/** Helm and some editors read `off` as false. */
const reportSchedule = scalar({ type: ['string', 'boolean'], examples: ['cron(0 8 * * ? *)', 'off'] }, (given) =>
  /^(off|false|no)$/i.test(given) ? 'off' : parseSchedule(given).expression,
);

export const configFile = fields({
  id: matching(CONFIG_ID, 'an id: up to 128 letters, digits and . _ - @ / :, starting with a letter or a digit')
    .optional()
    .describe("Names this configuration as the owner of its records in a state file. The default is the file's path."),
  clusters: list(cluster.meta({ id: 'cluster' }), LIMITS.listItems).describe('The clusters to check.'),
  discover: list(discovery.meta({ id: 'discovery' }), 200).describe(
    'Where to find more clusters, so that a new one needs no deploy.',
  ),
  notify: notify.nullish().describe('Where notices go.'),
  reportSchedule: reportSchedule
    .optional()
    .describe(
      'When check --every sends the summary, or off. The default is daily at 08:00 UTC. A stack has its own, under accounts.',
    ),
  maintenance: list(maintenanceWindow.meta({ id: 'window' }), 200).describe(
    'Weekly windows in which findings are recorded and no notice is sent.',
  ),
  accounts: list(account.meta({ id: 'account' })).describe(
    'The AWS accounts and regions to deploy to, one stack each.',
  ),
  concurrency: count(1, 1000).optional().describe('How many clusters the command line checks at once.'),
  state: text(4096).optional().describe('The embedded database, relative to this file.'),
  ...SETTINGS,
});

export type WrittenConfig = z.output<typeof configFile>;
export type WrittenCluster = z.output<typeof cluster>;
export type WrittenDiscovery = z.output<typeof discovery>;
