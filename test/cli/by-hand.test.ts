import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { startMoto } from '../lab/moto.ts';
import { until } from '../lab/wait.ts';
import { onTerminal } from '../shared/commands/rbac/administrator.ts';
import { type Home, newHome } from './run.ts';
import { FIRES_AT_ONCE, kubeconfigOf, startReceiver, writeJson } from './unreachable.ts';

const SAYS_SO = /No notice was sent.*--notify/s;

let home: Home;
let receiver: Awaited<ReturnType<typeof startReceiver>>;
let moto: Awaited<ReturnType<typeof startMoto>>;

beforeAll(async () => {
  moto = await startMoto();
}, 300_000);
afterAll(() => moto?.stop());
beforeEach(async () => {
  home = newHome();
  receiver = await startReceiver();
  home.write('kubeconfig', kubeconfigOf({ prod: receiver.server('prod') }));
});
afterEach(() => Promise.all([home.remove(), receiver.close()]));

function configure(team: string, more = {}) {
  const clusters = [{ name: 'prod', kubeconfig: 'kubeconfig' }];
  writeJson(home, `${team}.yaml`, { ...FIRES_AT_ONCE, clusters, notify: receiver.notify(team), ...more });
}
const typed = (team: string, ...args: string[]) =>
  onTerminal(home, [...args, '--config', `${team}.yaml`], { ...moto.env, XDG_STATE_HOME: `${home.folder}/state` });
const byCron = (team: string, ...args: string[]) => home.run([...args, '--config', `${team}.yaml`], moto.env);

test('on a terminal nothing is sent until cron has sent from that state, and then nothing twice', async () => {
  configure('a');
  for (const _ of ['first', 'again'])
    expect(await typed('a', 'check')).toEqual({ code: 3, shown: expect.stringMatching(SAYS_SO) });
  expect(receiver.posts).toEqual([]);

  expect((await byCron('a', 'check')).stderr).not.toMatch(SAYS_SO);
  expect(receiver.heard('a')).toEqual([expect.stringContaining('not-observable')]);
  expect((await typed('a', 'check')).shown).not.toMatch(SAYS_SO);
  expect(receiver.posts).toHaveLength(1);

  configure('b');
  expect((await typed('b', 'check')).shown).toMatch(SAYS_SO);
  expect(receiver.heard('b')).toEqual([]);
});

test('forget on a terminal sends nothing either, and --notify then sends only what fires', async () => {
  configure('a');
  await typed('a', 'check');
  expect((await typed('a', 'forget', 'prod')).code).toBe(0);
  expect((await typed('a', 'check')).shown).toMatch(SAYS_SO);
  expect(receiver.posts).toEqual([]);

  expect((await typed('a', 'check', '--notify')).shown).toContain('Sent 1 notice.');
  await typed('a', 'forget', 'prod');
  expect(receiver.heard('a')).toEqual([
    expect.not.stringContaining('rotawatch forget'),
    expect.stringContaining('rotawatch forget'),
  ]);
});

test('with no receiver, or with --no-notify, a terminal is told nothing about sending', async () => {
  configure('none', { notify: {} });
  const { shown } = await typed('none', 'check', '-o', 'json');
  expect(shown).toContain('"kind": "firing"');
  expect(shown).not.toMatch(SAYS_SO);
  configure('a');
  expect((await typed('a', 'check', '--no-notify')).shown).not.toMatch(SAYS_SO);
});

const STACK = {
  accounts: [{ id: '111122223333', region: 'us-east-1' }],
  clusters: [{ name: 'prod', parameter: '/rotawatch/absent' }],
};

test("a stack's file sends only with --notify, also with no terminal and from a state that has sent", async () => {
  configure('a', STACK);
  expect(await byCron('a', 'check')).toMatchObject({ code: 3, stderr: expect.stringMatching(SAYS_SO) });
  expect(receiver.posts).toEqual([]);
  await byCron('a', 'check', '--notify');
  expect(receiver.posts).toHaveLength(1);

  configure('a', { ...STACK, clusters: [...STACK.clusters, { name: 'test', parameter: '/rotawatch/test' }] });
  expect((await byCron('a', 'check')).stderr).toMatch(SAYS_SO);
  expect(receiver.posts).toHaveLength(1);
  await byCron('a', 'check', '--notify');
  expect(receiver.heard('a').slice(1)).toEqual([expect.stringContaining('test')]);
});

test("--every sends, also with a stack's file", async () => {
  configure('a', STACK);
  await home.start(['check', '--every', '1h', '--config', 'a.yaml'], moto.env);
  expect(await until('it has sent', () => receiver.heard('a')[0])).toContain('not-observable');
});
