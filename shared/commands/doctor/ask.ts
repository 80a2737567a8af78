import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { parseArn } from '../../aws/arn.ts';
import { CLIENT_OPTIONS, callAws, memoize } from '../../aws/call.ts';
import { functionName } from '../../aws/names.ts';
import type { Account, ConfiguredCluster } from '../../model/config.ts';
import { messageOf } from '../../model/errors.ts';
import { clip } from '../../model/text.ts';
import { MINUTE } from '../../model/time.ts';
import { DOCTOR_ALIAS } from './alias.ts';
import type { Question } from './answer.ts';
import { type Diagnosis, diagnosisSchema, unreachable } from './diagnosis.ts';

export interface Deployed {
  /** A name, or a whole or partial ARN. */
  name: string;
  region?: string;
}

const connect = memoize(
  (region: string | undefined) =>
    // Lambda answers when the function ends, which its own time limit sees to.
    new LambdaClient({
      ...CLIENT_OPTIONS,
      requestHandler: { ...CLIENT_OPTIONS.requestHandler, requestTimeout: 16 * MINUTE },
      region,
    }),
);

/** The function that checks a cluster. Naming the account keeps a namesake in another one from answering. */
export function functionOf({ stack, network }: ConfiguredCluster, accounts: readonly Account[]): Deployed | undefined {
  const account = accounts.find(({ name }) => name === stack);
  return (
    account && { name: `${account.id}:function:${functionName(account, 'check', network)}`, region: account.region }
  );
}

export function questionAbout({ name: cluster, origin: discovery, source }: ConfiguredCluster): Question {
  if (discovery === 'config') return { cluster };
  if (source.type === 'eks') return { cluster, found: { discovery, name: source.name } };
  const resource = source.type === 'secretsManager' ? (parseArn(source.id)?.resource ?? '') : '';
  return { cluster, found: { discovery, name: resource.replace(/^secret:|-\w{6}$/g, '') } };
}

/** Has a deployed function diagnose a cluster. Never fails. */
export async function askFunction(deployed: Deployed, question: Question, signal: AbortSignal): Promise<Diagnosis> {
  const FunctionName = deployed.name.replace(new RegExp(`(?<!function):${DOCTOR_ALIAS}$`), '');
  const refuse = (cause: string, cure: string): Diagnosis =>
    unreachable(question.cluster, { subject: 'the function', cause, cure });
  try {
    const command = new InvokeCommand({ FunctionName, Qualifier: DOCTOR_ALIAS, Payload: JSON.stringify(question) });
    const { Payload, FunctionError } = await callAws(`invoke ${FunctionName}`, signal, () =>
      connect(parseArn(FunctionName)?.region ?? deployed.region).send(command, { abortSignal: signal }),
    );
    const reply = JSON.parse(Payload?.transformToString() || 'null');
    if (FunctionError) return refuse(`it failed: ${clip(String(reply?.errorMessage), 500)}`, 'Read its log.');
    return (
      diagnosisSchema.safeParse(reply).data ??
      refuse('its answer is not a diagnosis', 'Name a check function, deployed from this release of rotawatch.')
    );
  } catch (error) {
    return refuse(
      messageOf(error),
      `Use credentials of the stack's account that may invoke the alias ${DOCTOR_ALIAS}, as its on-call policy does.`,
    );
  }
}
