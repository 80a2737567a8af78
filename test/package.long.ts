import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { checkWith, HEALTHY, INSTALL, pack, projectWith } from './installed.ts';
import { type Lab, startLab } from './lab/index.ts';
import { run, scratchFolder } from './lab/process.ts';

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const scratch = scratchFolder();
let lab: Lab;

beforeAll(async () => {
  lab = await startLab({ apiservers: 1, schedulers: 1 });
});
afterAll(() => Promise.all([lab?.stop(), scratch.remove()]));

test('installed from a git URL, it builds itself and checks a cluster', async () => {
  const repository = join(scratch.path, 'repository');
  const tracked = (await run(['git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard'])).split('\0');
  for (const path of tracked.filter((each) => existsSync(each))) cpSync(path, join(repository, path));
  const git = (...args: string[]) =>
    run(['git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args], { cwd: repository });
  await git('init');
  await git('add', '.');
  await git('commit', '--no-gpg-sign', '-m', 'The work tree');

  const cwd = await projectWith(join(scratch.path, 'git'), `git+file://${repository}`);
  expect(await checkWith(lab, cwd)).toEqual(HEALTHY);
  const { exports } = manifest;
  const entries = [exports['.'], exports['./infra']].flatMap(Object.values);
  expect(
    [...entries, 'dist/functions/check/index.mjs'].filter(
      (path) => !existsSync(join(cwd, 'node_modules/rotawatch', path)),
    ),
  ).toEqual([]);
}, 400_000);

test('in an empty folder with the package and the CDK, init --aws is enough for cdk synth', async () => {
  const cwd = join(scratch.path, 'deploy');
  mkdirSync(cwd);
  const locked = JSON.parse(readFileSync('package-lock.json', 'utf8')).packages;
  const cdk = ['aws-cdk', 'aws-cdk-lib', 'constructs'].map(
    (name) => `${name}@${locked[`node_modules/${name}`].version}`,
  );
  await run([...INSTALL, '--prefix', '.', await pack(), ...cdk], { cwd });

  const npx = (...args: string[]) => run(['npx', '--no', '--', ...args], { cwd });
  expect(await npx('rotawatch', 'init', '--aws', '--kubeconfig', lab.kubeconfig)).not.toContain('npm install');
  await npx('cdk', 'synth', '--quiet', '--no-notices', '--no-lookups');
  const template = readFileSync(join(cwd, 'cdk.out/rotawatch-main.template.json'), 'utf8');
  expect(template).toContain('arn:aws:ssm:us-east-1:111122223333:parameter/rotawatch/');
  const assets = readdirSync(join(cwd, 'cdk.out')).filter((name) => name.startsWith('asset.'));
  expect(assets.filter((name) => existsSync(join(cwd, 'cdk.out', name, 'index.mjs')))).toHaveLength(4);
}, 400_000);
