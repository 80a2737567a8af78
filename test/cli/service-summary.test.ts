import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, afterEach, beforeEach, expect, test } from '@jest/globals';
import { startMoto } from '../lab/moto.ts';
import { until } from '../lab/wait.ts';
import { createTopic, subscribe } from '../shared/notify/topic.ts';
import { newHome } from './run.ts';
import { kubeconfigOf, startReceiver, writeJson } from './unreachable.ts';

const home = newHome();
const [chat, other] = await Promise.all([startReceiver(), startReceiver()]);
afterAll(() => Promise.all([home.remove(), chat.close(), other.close()]));
home.write('kubeconfig', kubeconfigOf({ dead: chat.server('dead') }));

/** The service's clock stands at the time in a file, just before a minute ends, so the service looks ten times a second. */
const CLOCK = home.write(
  'clock.mjs',
  "import { readFileSync } from 'node:fs'; Date.now = () => Date.parse(readFileSync('time', 'utf8'));",
);
const setClock = (minute: string) =>
  renameSync(home.write('next', `2030-01-${minute}:59.900Z`), join(home.folder, 'time'));

const stops: (() => unknown)[] = [];
afterEach(() => Promise.all(stops.splice(0).map((stop) => stop())));

let states = 0;
beforeEach(() => {
  states++;
  for (const { posts, answer } of [chat, other]) [posts.length, answer.status] = [0, 200];
  setClock('10T07:30');
});

function configure(more = {}, file = 'rotawatch.yaml') {
  const clusters = ['a', 'b'].map((team) => ({ name: `prod-${team}`, kubeconfig: 'kubeconfig', labels: { team } }));
  const hook = (receiver, path, rest = {}) => ({ ...receiver.notify(path).webhooks[0], format: 'json', ...rest });
  const webhooks = [
    hook(chat, 'all'),
    hook(other, 'a', { labels: { team: 'a' } }),
    hook(chat, 'pager', { format: 'pagerduty', routingKey: 'k'.repeat(32) }),
    hook(chat, 'alertmanager', { format: 'alertmanager' }),
    hook(chat, 'critical', { severity: 'critical' }),
  ];
  writeJson(home, file, { state: `${states}.db`, clusters, recordOnly: true, notify: { webhooks }, ...more });
}

async function start(args = [], more = {}) {
  const env = { ...more, NODE_OPTIONS: `--import ${pathToFileURL(CLOCK)}` };
  const { child, soFar, done } = await home.start(['check', '--every', '1s', '--log-format', 'json', ...args], env);
  const stop = () => child.kill() && done;
  stops.push(stop);
  const count = (event: string) => soFar.stderr.split(`"event":"${event}"`).length - 1;
  const logged = (event: string, times = 1) => until(`${event} is logged`, () => count(event) >= times);
  /** A whole round passes, in which the service has looked for a summary several times. */
  const settle = () => logged('round', count('round') + 2);
  await settle();
  return { child, logged, settle, stop };
}

const paths = () => [...chat.posts, ...other.posts].map(({ path }) => path);

test('two processes send one summary to the fleet and one to a team, and none after a reload or a restart', async () => {
  configure({ clusters: [{ name: 'foreign', kubeconfig: 'kubeconfig' }], notify: {} }, 'foreign.yaml');
  await home.run(['check', '--config', 'foreign.yaml']);
  configure();
  const services = await Promise.all([start(), start()]);
  expect(paths()).toEqual([]);
  setClock('10T08:00');
  await until('both have it', () => paths().length >= 2);
  const [all, ofTeam] = [chat.heard('all')[0], other.heard('a')[0]];
  expect(JSON.parse(all)).toMatchObject({ type: 'summary', text: expect.stringMatching(/prod-a.*prod-b/s) });
  expect(all).toMatch(/with --state \S+\.db:\\n\$ rotawatch report --since 1d\\n/);
  expect(all).not.toMatch(/foreign|stack/);
  expect(ofTeam).toContain('clusters with team=a');
  expect(ofTeam).not.toContain('prod-b');

  setClock('10T10:00');
  await services[1].stop();
  services[0].child.kill('SIGHUP');
  await services[0].logged('reloaded');
  await services[0].stop();
  await (await start()).stop();
  configure({ reportSchedule: 'cron(0 9 * * ? *)' });
  await (await start()).stop();
  expect(paths()).toEqual(['/all', '/a']);
});

test('a summary that was due while the service was down is sent late, and again only to a receiver that refused it', async () => {
  configure();
  await (await start()).stop();
  setClock('12T11:00');
  other.answer.status = 503;
  const first = await start();
  await first.logged('summary-failed');
  expect(chat.heard('all')).toEqual([expect.stringContaining('--since 1d3h')]);
  other.answer.status = 200;
  setClock('12T11:01');
  await first.logged('summary-sent', 2);
  expect(paths()).toEqual(['/all', '/a']);
  setClock('13T08:00');
  await first.logged('summary-sent', 4);
});

test('a topic and a Slack channel each get one summary, which names the clusters', async () => {
  const moto = await startMoto();
  stops.push(moto.stop);
  Object.assign(process.env, moto.env);
  const sns = await createTopic(moto);
  const summaries = await subscribe(moto, sns, { kind: ['summary'] });
  configure({ notify: { sns, ...chat.notify('slack') } });
  const service = await start([], moto.env);
  setClock('10T08:00');
  await service.logged('summary-sent', 2);
  await service.settle();
  const body = expect.stringMatching(/prod-a.*prod-b.*From the rotawatch service/s);
  expect(await summaries()).toMatchObject([{ subject: expect.stringContaining('prod-a'), body }]);
  expect(chat.heard('slack')).toEqual([body]);
});

test.each([
  ['reportSchedule: off', { reportSchedule: 'off' }, []],
  ['--no-notify', {}, ['--no-notify']],
  ['a schedule of other days', { reportSchedule: 'cron(0 8 ? * MON *)' }, []],
])('none is sent with %s', async (_, settings, flags) => {
  configure(settings);
  const service = await start(flags);
  setClock('10T08:00');
  await service.settle();
  expect(paths()).toEqual([]);
});
