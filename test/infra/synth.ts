import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { launch } from '../lab/process.ts';
import { oncePerRun } from '../lab/run-folder.ts';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** Runs the real `cdk synth` in the checkout, with no AWS credentials. */
export function cdkSynth(outdir: string, ...options: string[]) {
  const { AWS_ACCESS_KEY_ID: _id, AWS_SECRET_ACCESS_KEY: _key, ...rest } = process.env;
  const nowhere = join(outdir, 'absent');
  const env = { ...rest, AWS_CONFIG_FILE: nowhere, AWS_SHARED_CREDENTIALS_FILE: nowhere, NO_COLOR: '1' };
  const cdk = join(ROOT, 'node_modules/aws-cdk/bin/cdk');
  const argv = [process.execPath, cdk, 'synth', '--quiet', '--no-notices', '--no-lookups', '--output', outdir];
  return launch([...argv, ...options], { cwd: ROOT, env }).exited;
}

/** One strict synth of `examples/fleet.yaml` for all files of a run: what it printed, and its cdk.out. */
export async function exampleSynth() {
  const folder = await oncePerRun('example-synth', async (into) => {
    const outcome = await cdkSynth(join(into, 'cdk.out'), '--strict', '-c', 'config=examples/fleet.yaml');
    writeFileSync(join(into, 'outcome.json'), JSON.stringify(outcome));
  });
  return { ...readJson(folder, 'outcome.json'), out: join(folder, 'cdk.out') };
}

export const readJson = (...path: string[]) => JSON.parse(readFileSync(join(...path), 'utf8'));

/** The resources of one type, each with its logical id as `id`. */
export function resourcesOf(template, type) {
  return Object.entries(template.Resources)
    .filter(([, resource]) => resource.Type === type)
    .map(([id, resource]) => ({ id, ...resource }));
}

export const propertiesOf = (template, type) => resourcesOf(template, type).map(({ Properties }) => Properties);

/** The statements of every policy that a role has. */
export function statementsOf(template, roleId) {
  const attached = template.Resources[roleId].Properties.ManagedPolicyArns ?? [];
  const inline = propertiesOf(template, 'AWS::IAM::Policy').filter(({ Roles }) =>
    Roles.some(({ Ref }) => Ref === roleId),
  );
  const managed = attached.map(({ Ref }) => template.Resources[Ref].Properties);
  return [...inline, ...managed].flatMap(({ PolicyDocument }) => PolicyDocument.Statement);
}
