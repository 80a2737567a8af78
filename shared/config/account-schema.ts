import { ACKNOWLEDGEABLE_WARNINGS, type Account } from '../model/config.ts';
import { emailAddress, subscription, topicArn } from './notify-schema.ts';
import { DEFAULT_REPORT_SCHEDULE, parseSchedule } from './schedule.ts';
import { choice, count, fields, flag, list, matching, quoted, refuse, scalar, some, tags } from './values.ts';

export const region = matching(/^[a-z]{2,4}(-[a-z]+)+-\d+$/, 'a region, such as us-east-1');

/** The console shows an id as 1111-2222-3333. */
export function plainAccountId(given: string): string {
  return given.replace(/^(\d{4})-(\d{4})-(\d{4})$/, '$1$2$3');
}

export const accountId = scalar({ type: ['string', 'integer'] }, (given) => {
  const id = plainAccountId(given);
  return /^\d{12}$/.test(id)
    ? id
    : refuse(`${quoted(given)} is not an account id of 12 digits, leading zeros included`);
});

const name = matching(/^[A-Za-z0-9][-A-Za-z0-9]{0,63}$/, 'a name of up to 64 letters, digits and dashes');
const schedule = scalar({ examples: ['5m', 'rate(5 minutes)', 'cron(0/5 * * * ? *)'] }, parseSchedule);

/** Lambda's own range for the maximum concurrency of a queue. */
const checkConcurrency = count(2, 1000);

const principal = matching(
  /^arn:aws[-a-z]*:iam::\d{12}:(root|(role|user)\/[\w+=,.@/*-]+)$/,
  'the ARN of a role or a user, or of a whole account such as arn:aws:iam::111122223333:root',
);

export const NETWORK_LIMITS = { perAccount: 20, subnets: 16, securityGroups: 5 };

const network = fields({
  name: name.describe('What clusters call this network.'),
  vpcId: matching(/^vpc-[0-9a-f]+$/, 'the id of a VPC').describe('The VPC.'),
  subnetIds: some(matching(/^subnet-[0-9a-f]+$/, 'the id of a subnet'), NETWORK_LIMITS.subnets).describe(
    'Its private subnets.',
  ),
  securityGroupIds: list(
    matching(/^sg-[0-9a-f]+$/, 'the id of a security group'),
    NETWORK_LIMITS.securityGroups,
  ).describe('Security groups for the function that checks from there.'),
  ipv6: flag.optional().describe('Its functions can also reach IPv6 addresses. Every subnet must be dual-stack.'),
}).transform(({ securityGroupIds = [], ...rest }) => ({ ...rest, securityGroupIds }));

export const account = fields({
  name: name.optional().describe('Names the stack, and is what clusters call it. The default is <id>-<region>.'),
  id: accountId.describe('The AWS account id.'),
  region: region.describe('Where the stack is deployed.'),
  schedule: schedule
    .optional()
    .describe('When checks run: a duration, rate(...) or cron(...) in UTC. The default is 5m.'),
  reportSchedule: schedule.optional().describe('When the summary is sent. The default is daily at 08:00 UTC.'),
  topicArn: topicArn.optional().describe('An existing topic to use instead of making one.'),
  jsonTopic: flag.optional().describe('Make a second topic, for notices in JSON.'),
  kmsKeyArn: matching(
    /^arn:aws[-a-z]*:kms:[-a-z0-9]+:\d{12}:key\/[\w-]+$/,
    'the ARN of a KMS key (an alias will not do)',
  )
    .optional()
    .describe("A key of your own for the stack's data."),
  permissionsBoundary: matching(
    /^(arn:aws[-a-z]*:iam::(\d{12}|aws):policy\/)?[\w+=,.@/-]+$/,
    'the name or ARN of a policy',
  )
    .optional()
    .describe('A managed policy that bounds every role.'),
  tags: tags.nullish().describe('Tags for every resource.'),
  networks: list(network.meta({ id: 'network' }), NETWORK_LIMITS.perAccount).describe(
    'VPC placements, for private clusters.',
  ),
  email: list(subscription).describe("Subscriptions of this stack, besides the fleet's."),
  alarmEmail: list(emailAddress).describe(
    "Who hears of rotawatch's own alarms. The default is every address that has no filter.",
  ),
  reportBucket: matching(/^[a-z0-9][-a-z0-9.]{1,61}[a-z0-9]$/, 'the name of a bucket')
    .optional()
    .describe('An existing bucket that receives the daily HTML report.'),
  checkConcurrency: checkConcurrency
    .optional()
    .describe('The most instances that each check function runs at once. By default it follows from the fleet.'),
  tableReaders: list(principal, 100).describe("Roles, users or whole accounts that may read this stack's table."),
  securityHub: flag.optional().describe('Import findings into the Security Hub of this account and region.'),
  acknowledge: list(choice(ACKNOWLEDGEABLE_WARNINGS)).describe(
    'Warnings that synth does not give: no-route-to-pods, if the clusters without a network grant port-forward.',
  ),
}).transform(
  ({ schedule = parseSchedule('5m'), ...given }): Account => ({
    ...given,
    name: given.name ?? `${given.id}-${given.region}`,
    schedule: schedule.expression,
    interval: schedule.interval,
    reportSchedule: given.reportSchedule?.expression ?? DEFAULT_REPORT_SCHEDULE,
    jsonTopic: given.jsonTopic ?? false,
    tags: given.tags ?? {},
    networks: given.networks ?? [],
    email: given.email ?? [],
  }),
);
