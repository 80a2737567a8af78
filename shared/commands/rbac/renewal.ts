import { parseArn } from '../../aws/arn.ts';
import { command, type Remedy } from '../../model/remedy.ts';
import { RULE_DEFAULTS } from '../../model/rules.ts';
import { DAY, type Duration, formatDuration, formatInstant, MINUTE } from '../../model/time.ts';
import { isLoopback } from '../../net/address.ts';
import type { Administered } from './administered.ts';
import type { Minted } from './credential.ts';

/** What to tell whoever made a credential. No step holds the token. */
export function credentialAdvice(cluster: Administered, minted: Minted, asked: Duration, file?: string): Remedy {
  const { spec, access, proxyUrl } = cluster;
  const { expiresAt, bound } = minted;
  const life = Math.round(minted.life / MINUTE) * MINUTE;
  const share = spec.policy.rules['credential-expiring']?.lifeUsed ?? RULE_DEFAULTS['credential-expiring'].lifeUsed;
  const shortened = life < asked - MINUTE;
  const sentences = [
    `${file ? `Wrote ${file}, which only you can read. ` : ''}The token works on ${spec.name}, and expires at ${formatInstant(expiresAt)}, in ${formatDuration(life)}.`,
    shortened && `The server granted less than the ${formatDuration(asked)} that was asked for.`,
    shortened && life <= DAY && 'On EKS, use an eks source instead: it needs no stored credential.',
    !bound && 'It has no permissions yet. Grant them: rotawatch rbac | kubectl apply -f -',
    isLoopback(new URL(access.server).hostname.replace(/^\[|\]$/g, '')) &&
      'Its server is a loopback address, which a deployed function cannot reach.',
    proxyUrl && "It keeps your kubeconfig's proxy-url, which must be reachable from where rotawatch runs.",
    `To renew it, run this command again and store the result in the same place. credential-expiring reminds you from ${formatInstant(expiresAt - (1 - share) * life)}.`,
  ].filter((sentence) => typeof sentence === 'string');
  return [...sentences, ...storing(cluster, `file://${file ?? 'FILE'}`)];
}

function storing({ spec: { name, source } }: Administered, file: string): Remedy {
  const inRegion = (id: string, given?: string): string[] => {
    const region = parseArn(id)?.region ?? given;
    return region ? ['--region', region] : [];
  };
  if (source.type === 'parameter') {
    // put-parameter takes neither an ARN nor a version.
    const path = source.name.replace(/^arn:.*?:parameter(?:\/(?=[^/]*$))?/, '').replace(/:.*$/, '');
    return [
      'Store it:',
      command`aws ssm put-parameter --name ${path} --type SecureString --tier Intelligent-Tiering --overwrite --value ${file} ${inRegion(source.name, source.region)}`,
    ];
  }
  const stored = source.type === 'secretsManager' ? source : undefined;
  const id = stored?.id ?? `clusters/${name.replace(/[^\w+=.@-]+/g, '-').slice(0, 200)}`;
  const rest = ['--secret-string', file, ...inRegion(id, stored?.region)];
  const replace = command`aws secretsmanager put-secret-value --secret-id ${id} ${rest}`;
  if (parseArn(id)) return ['Store it:', replace];
  return [
    'For a deployed stack, store it:',
    command`aws secretsmanager create-secret --name ${id} ${rest}`,
    'or, to renew:',
    replace,
  ];
}
