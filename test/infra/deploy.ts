import { dirname, join } from 'node:path';
import { LambdaClient, ListFunctionsCommand } from '@aws-sdk/client-lambda';
import { ACCOUNT } from '../lab/moto.ts';
import { run } from '../lab/process.ts';
import { ROOT } from './synth.ts';

export const CONFIG = {
  accounts: [{ name: 'main', id: ACCOUNT, region: 'us-east-1' }],
  notify: { email: ['oncall@example.com'] },
  clusters: [{ name: 'prod', parameter: '/rotawatch/prod' }],
};

function cdk(cwd: string, ...args: string[]) {
  return run([process.execPath, join(ROOT, 'node_modules/aws-cdk/bin/cdk'), ...args, '--no-notices'], { cwd });
}

export const synth = (checkout: string, config: string, app: string) =>
  cdk(checkout, 'synth', '--quiet', '--no-lookups', '-c', `config=${config}`, '--output', app);

/** Runs the CDK's command line on a synthesized app, against the moto that this process's environment names. */
export const withApp = (app: string, ...args: string[]) => cdk(dirname(app), ...args, '--app', app);

export const deploy = (app: string, ...options: string[]) =>
  withApp(app, 'deploy', '--all', '--require-approval', 'never', ...options);

export const functions = async () => (await new LambdaClient().send(new ListFunctionsCommand())).Functions;
