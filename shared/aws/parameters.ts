import { GetParameterCommand, SSMClient } from '@aws-sdk/client-ssm';
import { parseArn } from './arn.ts';
import { CLIENT_OPTIONS, callAws, memoize } from './call.ts';

const connect = memoize((region: string | undefined) => new SSMClient({ ...CLIENT_OPTIONS, region }));

/** `name` may be an ARN. */
export function readParameter(name: string, region: string | undefined, signal?: AbortSignal): Promise<Buffer> {
  return callAws(`read the parameter ${name}`, signal, async () => {
    const client = connect(parseArn(name)?.region ?? region);
    const command = new GetParameterCommand({ Name: name, WithDecryption: true });
    const { Parameter } = await client.send(command, { abortSignal: signal });
    return Buffer.from(Parameter?.Value ?? '');
  });
}
