import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { newHome } from './run.ts';
import { FIRES_AT_ONCE, kubeconfigOf, startReceiver, writeJson } from './unreachable.ts';

const home = newHome();
let receiver: Awaited<ReturnType<typeof startReceiver>>;
const as = (team, ...args) => home.run([...args, '--config', `${team}.yaml`]);
const clustersOf = async (running) => JSON.parse((await running).stdout).clusters;

beforeAll(async () => {
  receiver = await startReceiver();
  home.write('kubeconfig', kubeconfigOf({ a: receiver.server('a'), b: receiver.server('b') }));
  for (const team of ['a', 'b']) {
    const clusters = [{ name: 'prod', kubeconfig: 'kubeconfig', context: team, labels: { team } }];
    writeJson(home, `${team}.yaml`, { ...FIRES_AT_ONCE, clusters, notify: receiver.notify(team) });
  }
});
afterAll(() => Promise.all([home.remove(), receiver.close()]));

test('--no-notify sends nothing, and then each team hears of its own prod', async () => {
  await as('a', 'check', '--no-notify');
  expect(receiver.posts).toEqual([]);
  expect(await clustersOf(as('b', 'status', '-o', 'json'))).toEqual([]);
  for (const team of ['a', 'b']) {
    await as(team, 'check');
    expect(receiver.heard(team)).toEqual([expect.stringContaining('not-observable')]);
  }
  expect(receiver.heard('b')[0]).toMatch(/rotawatch silence add .* --config \S+b\.yaml/);
});

test("status, history and report show a configuration's own prod, and both without one", async () => {
  expect(await clustersOf(as('b', 'status', '-o', 'json'))).toMatchObject([{ title: 'prod', labels: { team: 'b' } }]);
  expect(await clustersOf(as('b', 'history', 'prod', '-o', 'json'))).toHaveLength(1);
  expect(await clustersOf(as('a', 'report', '-o', 'json'))).toMatchObject([{ labels: { team: 'a' } }]);
  expect(await clustersOf(home.run(['status', '-o', 'json']))).toHaveLength(2);
});

test("a silence holds for one team's prod, and must say whose", async () => {
  const silence = ['silence', 'add', '--cluster', 'prod', '--for', '1h', '--reason', 'upgrade'];
  expect(await home.run(silence)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Say which with --config'),
  });
  const id = (await as('a', ...silence)).stdout.trim();
  const silencedBy = async (team) => (await clustersOf(as(team, 'check', '-o', 'json')))[0].findings[0].silencedBy;
  expect([await silencedBy('a'), await silencedBy('b')]).toEqual([id, undefined]);
});

test('forget closes the findings of one prod, tells its team, and keeps its history', async () => {
  expect(await home.run(['forget', 'prod'])).toMatchObject({ code: 2, stderr: expect.stringContaining('several') });
  const [{ closed }] = await clustersOf(as('b', 'forget', 'prod', '-o', 'json'));
  expect(closed).toMatchObject([{ rule: 'not-observable' }]);
  expect(receiver.heard('b').at(-1)).toContain('rotawatch forget');
  expect(receiver.heard('a')).toHaveLength(1);

  const [{ findings }] = await clustersOf(as('b', 'check', '-o', 'json'));
  expect(findings[0].id).not.toBe(closed[0].id);
  const [{ events }] = await clustersOf(as('b', 'history', '-o', 'json'));
  expect(events.filter(({ event }) => event === 'firing')).toHaveLength(2);
});
