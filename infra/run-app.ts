import { existsSync } from 'node:fs';
import { App } from 'aws-cdk-lib';
import { InputError } from '../shared/model/errors.ts';
import { addRotawatchStacks } from './stacks.ts';

/** A whole CDK app, for the file that the context key `config` names. A wrong file ends the process with 2. */
export function runRotawatchApp(): void {
  try {
    const app = new App();
    const named: unknown = app.node.tryGetContext('config');
    if (named === undefined && !existsSync('rotawatch.yaml')) {
      throw new InputError('There is no rotawatch.yaml here. Run rotawatch init --aws, or pass -c config=FILE.');
    }
    addRotawatchStacks(app, String(named ?? 'rotawatch.yaml'));
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    console.error(`rotawatch: ${error.message}`);
    process.exit(2);
  }
}
