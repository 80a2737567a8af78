import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { loadConfig } from '../../shared/config/load.ts';
import { launch, scratchFolder } from '../lab/process.ts';
import { exampleSynth, propertiesOf, ROOT, readJson } from './synth.ts';

const scratch = scratchFolder();
afterAll(() => scratch.remove());

describe('cdk synth of the example, without credentials', () => {
  let out: string;
  beforeAll(async () => {
    ({ out } = await exampleSynth());
  });
  const stacks = () =>
    Object.entries(readJson(out, 'manifest.json').artifacts).filter(
      ([, { type }]) => type === 'aws:cloudformation:stack',
    );

  test('gives a stack for each account, with no warning', async () => {
    const { code, stdout, stderr } = await exampleSynth();
    expect(stdout + stderr).not.toMatch(/warning|error|deprecated/i);
    expect(code).toBe(0);
    expect(Object.fromEntries(stacks().map(([name, { environment }]) => [name, environment]))).toEqual({
      'rotawatch-production': 'aws://111122223333/us-east-1',
      'rotawatch-staging': 'aws://444455556666/eu-west-1',
      'rotawatch-analytics': 'aws://777788889999/us-west-2',
    });
    expect(readJson(out, 'manifest.json').missing).toBeUndefined();
  });

  test('links every alarm to a section of the runbook, and the runbook has no other alarms', () => {
    const links = stacks()
      .flatMap(([name]) => propertiesOf(readJson(out, `${name}.template.json`), 'AWS::CloudWatch::Alarm'))
      .map(({ AlarmDescription }) => /https:\S+runbook\.md#(\S+)$/.exec(AlarmDescription)[1]);
    const [alarms] = readFileSync(join(ROOT, 'docs/runbook.md'), 'utf8').split('\n## Alarms\n')[1].split('\n## ');
    const sections = [...alarms.matchAll(/^### (.+)$/gm)].map(([, heading]) => heading);
    expect(new Set(links)).toEqual(new Set(sections));
  });
});

test("a wrong configuration gets the command line's message, and no stack trace", async () => {
  const path = join(scratch.path, 'wrong.yaml');
  writeFileSync(path, 'accounts:\n  - id: "111122223333"\n    regoin: us-east-1\nclusters:\n  - name: local\n');
  const env = { ...process.env, CDK_CONTEXT_JSON: JSON.stringify({ config: path }), CDK_OUTDIR: scratch.path };
  const { code, stderr } = await launch([process.execPath, '--import', 'tsx', 'infra/app.ts'], { cwd: ROOT, env })
    .exited;
  expect(code).toBe(2);
  expect(() => loadConfig(path)).toThrow(new Error(stderr.replace(/^rotawatch: /, '').trim()));
  expect(stderr).toMatch(/wrong\.yaml:3.*"region"/);
  expect(stderr).toContain('a function cannot read a local kubeconfig');
});
