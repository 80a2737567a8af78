import { parseArn } from '../shared/aws/arn.ts';
import { quoted } from '../shared/config/values.ts';
import { existingTopicOf, listenersOf } from '../shared/fleet/subscribers.ts';
import type { Labels } from '../shared/model/cluster.ts';
import type { Account, Config } from '../shared/model/config.ts';
import { InputError } from '../shared/model/errors.ts';
import { HOUR } from '../shared/model/time.ts';
import { LONGEST_WINDOW_HOURS } from './alarms.ts';
import { balancerRoleProblems } from './balancer-problems.ts';
import { podProblems } from './pod-problems.ts';
import { secretProblems } from './written-secrets.ts';

/** What IAM accepts in a tag's name and value. No other service in the stack accepts less. */
const TAG_TEXT = /^[\p{L}\p{Z}\p{N}_.:/=+@-]*$/u;

/** Refuses at synth what AWS would refuse halfway through a deploy, what no alarm could watch, and what would leak a secret. */
export function refuseUndeployable(account: Account, config: Config): void {
  const problems = [
    ...secretProblems(config.notify),
    ...settingProblems(account, config),
    ...tagProblems(account.tags),
    ...podProblems(account, config),
    ...balancerRoleProblems(account, config),
  ];
  if (problems.length === 0) return;
  throw new InputError(
    problems.map((problem) => `The account ${account.name} cannot be deployed: ${problem}`).join('\n'),
  );
}

function* settingProblems(account: Account, config: Config): Generator<string> {
  if (account.interval >= LONGEST_WINDOW_HOURS * HOUR) {
    yield 'its schedule leaves a week or more between checks, which no alarm can watch. Shorten it.';
  }
  const topic = existingTopicOf(account, config);
  if (topic?.endsWith('.fifo') && listenersOf(account, config).email.length > 0) {
    yield `${topic} is a FIFO topic, which cannot have email subscribers. Use a standard topic, or remove \`email\`.`;
  }
  const keyRegion = parseArn(account.kmsKeyArn ?? '')?.region;
  if (keyRegion && keyRegion !== account.region) {
    yield `\`kmsKeyArn\` is in ${keyRegion}, and a table, queue or topic needs a key in its own region, ${account.region}.`;
  }
  const boundaryOwner = parseArn(account.permissionsBoundary ?? '')?.account;
  if (boundaryOwner && ![account.id, 'aws'].includes(boundaryOwner)) {
    yield `\`permissionsBoundary\` is a policy of ${boundaryOwner}, and a role can use only one of its own account.`;
  }
  const networks = account.networks.map(({ name }) => name.toLowerCase());
  if (new Set(networks).size < networks.length) {
    yield "two of its networks' names differ only in case, and IAM would take their roles for one. Rename one.";
  }
}

function* tagProblems(tags: Labels): Generator<string> {
  const seen = new Set<string>();
  for (const [name, value] of Object.entries(tags)) {
    const tag = `the tag ${quoted(name)}`;
    if (/^aws:/i.test(name) || /^aws:/i.test(value))
      yield `${tag} has a name or value that starts with aws:, which AWS reserves.`;
    if (!TAG_TEXT.test(name + value)) yield `${tag} may hold only letters, digits, spaces and _ . : / = + - @`;
    if (value === '') yield `${tag} has no value, which CloudFormation requires.`;
    if (seen.has(name.toLowerCase())) yield `${tag} differs from another only in case, which IAM refuses.`;
    seen.add(name.toLowerCase());
  }
}
