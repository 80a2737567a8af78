/** On the release of Node that the image has. */
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { launch } from '../lab/process.ts';
import { program } from '../lab/programs.ts';
import { bundle, newHome } from './run.ts';

const home = newHome();
afterAll(home.remove);

/** With no cluster to check, it loads the code of a check and then refuses. */
async function check(env: object, ...flags: string[]) {
  const argv = [await program('node', { version: '24' }), ...flags, await bundle(), 'check', '--kubeconfig', 'absent'];
  const outcome = await launch(argv, { cwd: home.folder, env: { HOME: home.folder, ...env } }).exited;
  expect(outcome).toMatchObject({ code: 2, stderr: expect.stringMatching(/^rotawatch: .*absent.*\n$/) });
  return outcome;
}

const filesIn = (folder: string) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((name) => statSync(join(folder, name)).isFile());

test.each([
  ['the home', {}, '.cache'],
  ['XDG_CACHE_HOME', { XDG_CACHE_HOME: join(home.folder, 'own') }, 'own'],
  ['the home, if XDG_CACHE_HOME is relative', { HOME: join(home.folder, 'b'), XDG_CACHE_HOME: 'here' }, 'b/.cache'],
])('compiled code is kept in %s', async (_, env, folder) => {
  await check(env);
  expect(filesIn(join(home.folder, folder, 'rotawatch')).length).toBeGreaterThan(10);
});

test('a cache that cannot be written changes nothing that is shown', () =>
  check({ XDG_CACHE_HOME: home.write('a-file', '') }));

test("a check does not load Node's fetch", async () => {
  const listing = home.write('list.cjs', "process.on('exit', () => console.log(process.moduleLoadList.join()));");
  const { stdout } = await check({}, '--require', listing);
  expect(stdout).toContain('NativeModule _http_client');
  expect(stdout).not.toContain('undici');
});
