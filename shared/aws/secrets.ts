import { GetSecretValueCommand, ListSecretsCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import type { Labels } from '../model/cluster.ts';
import { parseArn } from './arn.ts';
import { CLIENT_OPTIONS, callAws, memoize } from './call.ts';

const connect = memoize((region: string | undefined) => new SecretsManagerClient({ ...CLIENT_OPTIONS, region }));

/** `id` is a name or an ARN. */
export function readSecret(id: string, region: string | undefined, signal?: AbortSignal): Promise<Buffer> {
  return callAws(`read the secret ${id}`, signal, async () => {
    const client = connect(parseArn(id)?.region ?? region);
    const value = await client.send(new GetSecretValueCommand({ SecretId: id }), { abortSignal: signal });
    return value.SecretBinary ? Buffer.from(value.SecretBinary) : Buffer.from(value.SecretString ?? '');
  });
}

export interface ListedSecret {
  name: string;
  arn: string;
  tags: Labels;
}

export async function* secretsUnder(
  prefix: string,
  region: string | undefined,
  signal?: AbortSignal,
): AsyncGenerator<ListedSecret> {
  let NextToken: string | undefined;
  do {
    const page = await callAws(`list the secrets under ${prefix}`, signal, async () => {
      const client = connect(region);
      const input = { Filters: [{ Key: 'name' as const, Values: [prefix] }], MaxResults: 100, NextToken };
      return client.send(new ListSecretsCommand(input), { abortSignal: signal });
    });
    for (const { Name: name, ARN: arn, Tags = [], DeletedDate } of page.SecretList ?? []) {
      if (!arn || !name?.startsWith(prefix) || DeletedDate) continue;
      yield { name, arn, tags: Object.fromEntries(Tags.map(({ Key = '', Value = '' }) => [Key, Value])) };
    }
    NextToken = page.NextToken;
  } while (NextToken);
}
