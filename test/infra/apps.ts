import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll } from '@jest/globals';
import { App } from 'aws-cdk-lib';
import { addRotawatchStacks } from '../../infra/index.ts';
import { parseConfig } from '../../shared/config/load.ts';
import { scratchFolder } from '../lab/process.ts';
import { propertiesOf, ROOT, readJson, statementsOf } from './synth.ts';

export const HOME = { name: 'home', id: '111122223333', region: 'us-east-1', alarmEmail: [] };

export const configOf = (written) => parseConfig(Buffer.from(JSON.stringify(written)), 'rotawatch.yaml');

/** CDK apps in this process, whose folders go away after the file's tests. */
export function useApps() {
  const scratch = scratchFolder();
  afterAll(() => scratch.remove());
  const newFolder = () => mkdtempSync(join(scratch.path, 'app-'));
  const newApp = () => new App({ context: readJson(ROOT, 'cdk.json').context, outdir: newFolder() });

  function synth(config, app = newApp(), options = {}) {
    addRotawatchStacks(app, config, options);
    const assembly = app.synth();
    const templates = Object.fromEntries(assembly.stacks.map(({ stackName, template }) => [stackName, template]));
    return { assembly, templates };
  }
  return { newFolder, newApp, synth };
}

export const functionOf = (template, name) =>
  propertiesOf(template, 'AWS::Lambda::Function').find(({ FunctionName }) => FunctionName.endsWith(`-${name}`));

export const policyOf = (template, name) => statementsOf(template, functionOf(template, name).Role['Fn::GetAtt'][0]);

/** The resources on which these statements name an action. */
export const reach = (statements, action) =>
  statements.filter(({ Action }) => [Action].flat().includes(action)).flatMap(({ Resource }) => Resource);
