import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { ACCOUNT, startMoto } from '../lab/moto.ts';
import { scratchFolder } from '../lab/process.ts';
import { CONFIG, deploy, functions, synth, withApp } from './deploy.ts';
import { ROOT } from './synth.ts';

const scratch = scratchFolder();
const moto = await startMoto({ forCdk: true });
Object.assign(process.env, moto.env);
afterAll(() => Promise.all([moto.stop(), scratch.remove()]));

test('the stack is deployed into an empty account', async () => {
  const [config, app] = [join(scratch.path, 'rotawatch.yaml'), join(scratch.path, 'cdk.out')];
  writeFileSync(config, JSON.stringify(CONFIG));
  await synth(ROOT, config, app);
  await withApp(app, 'bootstrap', `aws://${ACCOUNT}/us-east-1`);
  await deploy(app);
  expect((await functions()).map(({ FunctionName }) => FunctionName).sort()).toEqual(
    ['check', 'dispatch', 'notify', 'report'].map((name) => `rotawatch-main-${name}`),
  );
}, 600_000);
