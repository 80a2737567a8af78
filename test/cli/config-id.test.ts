import { execFile } from 'node:child_process';
import { copyFileSync, mkdirSync, readFileSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { bundle, type Home, newHome } from './run.ts';
import { FIRES_AT_ONCE, kubeconfigOf, startReceiver, writeJson } from './unreachable.ts';

let home: Home;
let receiver: Awaited<ReturnType<typeof startReceiver>>;
beforeAll(async () => {
  receiver = await startReceiver();
});
afterAll(() => receiver.close());
beforeEach(() => {
  home = newHome();
  home.write('kubeconfig', kubeconfigOf({ prod: receiver.server('prod') }));
  receiver.posts.length = 0;
});
afterEach(() => home.remove());

const at = (name: string) => join(home.folder, name);

function configure(file: string, { team = 'a', names = ['prod'], ...more } = {}) {
  const clusters = names.map((name) => ({ name, kubeconfig: at('kubeconfig') }));
  writeJson(home, file, { ...FIRES_AT_ONCE, clusters, notify: receiver.notify(team), ...more });
}

function link(name: string, target: string) {
  rmSync(at(name), { force: true });
  symlinkSync(target, at(name));
}

/** Runs a shell script in the home folder, in which `rotawatch` is the command line. */
async function shell(script: string) {
  const env = { PATH: process.env.PATH, HOME: home.folder, XDG_STATE_HOME: at('state'), CLI: await bundle() };
  const text = `rotawatch() { "${process.execPath}" "$CLI" "$@"; }; ${script}`;
  return promisify(execFile)('sh', ['-c', text], { cwd: home.folder, env }).catch((exited) => exited);
}

const check = (file: string, ...more: string[]) => home.run(['check', '--config', file, '-o', 'json', ...more]);
const findingOf = ({ stdout }) => JSON.parse(stdout).clusters[0].findings[0].id;
const titles = async () =>
  JSON.parse((await home.run(['status', '-o', 'json'])).stdout).clusters.map(({ title }) => title);

test('two ids on one store each have their own prod, also when both files are mounted at one path', async () => {
  const asTeam = (team: string, names = ['prod']) => {
    configure('mount/rotawatch.yaml', { id: `team-${team}`, team, names });
    return check('mount/rotawatch.yaml');
  };
  const [a, b] = [findingOf(await asTeam('a')), findingOf(await asTeam('b'))];
  expect(a).not.toBe(b);
  expect((await titles()).sort()).toEqual(['prod (configured)', 'prod (team-b)']);

  expect((await asTeam('b', [])).stderr).toContain('prod has left the configuration');
  expect(findingOf(await asTeam('a'))).toBe(a);
  expect([receiver.heard('a').length, receiver.heard('b').length]).toEqual([1, 2]);
});

test('a copy with the same id is refused until the original is gone, and may be tried out meanwhile', async () => {
  configure('a.yaml', { id: 'team-a', names: ['prod', 'dev'] });
  const id = findingOf(await check('a.yaml'));
  const heard = receiver.posts.length;
  configure('copy.yaml', { id: 'team-a', team: 'b', names: ['prod', 'new'] });

  const silence = ['silence', 'add', '--cluster', 'prod', '--for', '1h', '--reason', 'upgrade'];
  for (const command of [['check'], ['forget', 'prod'], silence]) {
    expect(await home.run([...command, '--config', 'copy.yaml'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`the id team-a is recorded for ${at('a.yaml')}, which still exists`),
    });
  }
  expect(findingOf(await check('copy.yaml', '--no-notify'))).toBe(id);
  expect((await titles()).sort()).toEqual(['dev', 'prod']);
  expect(receiver.posts).toHaveLength(heard);

  rmSync(at('a.yaml'));
  const replaced = await check('copy.yaml');
  expect([findingOf(replaced), replaced.stderr]).toEqual([id, expect.stringContaining('dev has left')]);
});

test('without an id, a file has the same records from every working directory', async () => {
  configure('etc/rotawatch.yaml');
  mkdirSync(at('etc/inner'));
  link('elsewhere', 'etc/inner');
  const id = findingOf(await check('etc/rotawatch.yaml'));
  for (const script of [
    'cd etc && rotawatch check -o json',
    'cd elsewhere && rotawatch check -o json --config ../rotawatch.yaml',
  ]) {
    expect(findingOf(await shell(script))).toBe(id);
  }
  expect(receiver.posts).toHaveLength(1);
});

test('without an id, the same relative path in two folders is two configurations', async () => {
  for (const team of ['a', 'b']) {
    configure(`${team}/rotawatch.yaml`, { team, names: [`prod-${team}`] });
    await shell(`cd ${team} && rotawatch check`);
  }
  expect((await titles()).sort()).toEqual(['prod-a', 'prod-b']);
});

test.each([
  ['without an id', {}],
  ['with an id', { id: 'team-a' }],
])('a mounted ConfigMap keeps its records when its links change, %s', async (_, more) => {
  // The kubelet writes each version to a new folder, moves `..data` to it, and only then removes the old one.
  const mount = (version: string, names: string[]) => {
    configure(`mount/..${version}/rotawatch.yaml`, { names, ...more });
    link('mount/..data', `..${version}`);
    link('mount/rotawatch.yaml', '..data/rotawatch.yaml');
    return check('mount/rotawatch.yaml');
  };
  const id = findingOf(await mount('1', ['prod', 'dev']));
  const next = await mount('2', ['prod']);
  expect([findingOf(next), next.stderr]).toEqual([id, expect.stringContaining('dev has left')]);
});

test('a shell that works in a link to a release folder keeps the records in the next release', async () => {
  const deploy = (release: string, names: string[]) => {
    configure(`releases/${release}/rotawatch.yaml`, { names });
    link('current', `releases/${release}`);
    return shell('cd current && rotawatch check -o json');
  };
  const id = findingOf(await deploy('1', ['prod', 'dev']));
  const next = await deploy('2', ['prod']);
  expect([findingOf(next), next.stderr]).toEqual([id, expect.stringContaining('dev has left')]);
});

test('a configuration from a pipe owns and retires by its id', async () => {
  const pipe = (names: string[]) => {
    configure('piped.yaml', { id: 'team-a', names });
    return shell('cat piped.yaml | rotawatch check -o json --config /dev/stdin');
  };
  const id = findingOf(await pipe(['prod', 'dev']));
  const next = await pipe(['prod']);
  expect([findingOf(next), next.stderr]).toEqual([id, expect.stringContaining('dev has left')]);
});

test('init writes an id of its own in each file, and keeps it when it replaces the file', async () => {
  const init = async (file: string, ...more: string[]) => {
    await home.run(['init', '--kubeconfig', 'kubeconfig', '-o', file, ...more]);
    return parse(readFileSync(at(file), 'utf8')).id;
  };
  const id = await init('a.yaml');
  expect(id).toMatch(/^fleet-\w{8}$/);
  expect(await init('b.yaml')).not.toBe(id);
  renameSync(at('a.yaml'), at('moved.yaml'));
  expect(await init('moved.yaml', '--force')).toBe(id);
});

test('a service refuses to reload a file that has taken the id of another', async () => {
  configure('a.yaml', { id: 'team-a' });
  await check('a.yaml');
  configure('b.yaml', { id: 'team-b', team: 'b' });
  const service = await home.start(['check', '--config', 'b.yaml', '--every', '1h']);
  const logs = (text: string) =>
    new Promise<void>((done) => {
      service.child.stderr.on('data', () => service.soFar.stderr.includes(text) && done());
    });
  await logs('Round took');
  copyFileSync(at('a.yaml'), at('b.yaml'));
  service.child.kill('SIGHUP');
  await logs('the old one stays in use');
  expect(service.soFar.stderr).toContain('the id team-a is recorded for');
});

test("the manual's example of loadConfig checks each cluster of a file", async () => {
  const [, example] = /```ts\n(.*?)```/s.exec(readFileSync('docs/configuration.md', 'utf8'));
  home.write('example.mts', example.replace("'rotawatch'", JSON.stringify(resolve('shared/index.ts'))));
  configure('rotawatch.yaml', { id: 'team-a', names: ['prod', 'dev'] });
  const { stdout } = await shell(`"${resolve('node_modules/.bin/tsx')}" example.mts`);
  expect(stdout).toBe('prod unknown\ndev unknown\n');
});
