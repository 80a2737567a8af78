import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import type { Duration } from '../model/time.ts';
import { CLIENT_OPTIONS, callAws, memoize } from './call.ts';

const connect = memoize((region: string, requestTimeout: Duration) => {
  const requestHandler = { ...CLIENT_OPTIONS.requestHandler, requestTimeout };
  return new LambdaClient({ ...CLIENT_OPTIONS, requestHandler, region });
});

export interface Invocation {
  name: string;
  alias?: string;
  region: string;
  /** How long to wait for the answer. */
  timeout: Duration;
}

/** Invokes a function with JSON, and gives the JSON that it returned. */
export function invokeFunction(
  { name, alias, region, timeout }: Invocation,
  event: unknown,
  signal: AbortSignal,
): Promise<unknown> {
  return callAws(`invoke ${name}`, signal, async () => {
    const command = new InvokeCommand({ FunctionName: name, Qualifier: alias, Payload: JSON.stringify(event) });
    const { Payload, FunctionError } = await connect(region, timeout).send(command, { abortSignal: signal });
    if (FunctionError || !Payload) throw new Error('it crashed or ran out of time. Read its log.');
    return JSON.parse(Payload.transformToString());
  });
}
