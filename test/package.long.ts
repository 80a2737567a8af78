import { cpSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { checkWith, HEALTHY, projectWith } from './installed.ts';
import { type Lab, startLab } from './lab/index.ts';
import { run, scratchFolder } from './lab/process.ts';

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const scratch = scratchFolder();
let lab: Lab;

beforeAll(async () => {
  lab = await startLab({ apiservers: 1, schedulers: 0 });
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
