import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { shellWord } from '../../shared/model/text.ts';
import { DAY } from '../../shared/model/time.ts';
import { openStore } from '../../shared/store/open.ts';
import { run as runProgram } from '../lab/process.ts';
import { fill, healthy, incidentC, NASTY, nasty } from '../shared/report/records.ts';
import { bundle, newHome } from './run.ts';

const home = newHome();
const now = Date.now();
const on =
  (file) =>
  (...args) =>
    home.run([...args, '--state', file]);
const rotawatch = on('fleet.db');

beforeAll(async () => {
  const files = {
    'fleet.db': [
      incidentC('prod', { now, labels: { team: 'a' } }),
      healthy('dev', { now }),
      healthy('stopped', { now: now - DAY }),
    ],
    'large.db': Array.from({ length: 300 }, (_, index) => incidentC(`edge-${index}`, { now })),
    'nasty.db': [nasty(now).cluster],
  };
  for (const [file, records] of Object.entries(files)) {
    const store = await openStore({ file: join(home.folder, file) });
    await fill(store, records);
    await store.close();
  }
});
afterAll(home.remove);

describe('status', () => {
  test('lists the fleet worst first, and marks what is old', async () => {
    const { code, stdout } = await rotawatch('status');
    expect(code).toBe(1);
    expect(stdout).toMatch(/^prod +violation .*\nstopped +unknown +1d ago OLD +was compliant.*\ndev +compliant/m);
  });

  test('exits 0 for a fresh compliant selection and 3 for an old one', async () => {
    expect((await rotawatch('status', '--cluster', 'dev')).code).toBe(0);
    expect((await rotawatch('status', '--cluster', 'stopped')).code).toBe(3);
  });

  test('gives all of a large output to a slow reader, and is quiet when its reader leaves', async () => {
    const command = `${shellWord(process.execPath)} ${shellWord(await bundle())} status --format json --state ${shellWord(join(home.folder, 'large.db'))}`;
    const slow = await runProgram(['sh', '-c', `${command} | dd bs=512 2>/dev/null`]);
    expect(JSON.parse(slow).clusters).toHaveLength(300);
    expect(await runProgram(['sh', '-c', `exec 2>&1; ${command} | head -n 1`])).toBe('{\n');
  });
});

test('history shows one cluster', async () => {
  const { stdout } = await rotawatch('history', 'prod', '--since', '2h');
  expect(stdout).toMatch(
    /rotation +api: .*taken-up +api: \w+ within 2m on\s+kube-apiserver-master-0\n.*firing +rotation-not-reflected/s,
  );
  expect(stdout).not.toContain('dev');
});

test('report replaces its file and leaves no draft', async () => {
  const path = home.write('audit.json', 'earlier');
  expect(await rotawatch('report', '--label', 'team=a', '--format', 'json', '-o', path)).toEqual({
    code: 0,
    stdout: '',
    stderr: '',
  });
  expect(JSON.parse(readFileSync(path, 'utf8')).clusters).toMatchObject([
    { name: 'prod', rotations: [{ verdict: 'late', graceSeconds: 600, tookSeconds: { least: 3600, most: null } }] },
  ]);
  expect(readdirSync(home.folder).filter((name) => name.endsWith('.tmp'))).toEqual([]);
});

test('a silence is added, listed beside the maintenance windows, ended, and kept for the report', async () => {
  home.write(
    'windows.yaml',
    'maintenance:\n  - { name: patching, days: [sun], start: "02:00", duration: 4h, timeZone: Europe/Berlin }\n',
  );
  const added = await rotawatch(
    'silence',
    'add',
    '--cluster',
    'prod',
    '--rule',
    'leader-lost',
    '--for',
    '4h',
    '--reason',
    'upgrade',
    '--by',
    'oncall',
  );
  const id = added.stdout.trim();
  const listed = (await rotawatch('silence', 'list', '--config', 'windows.yaml')).stdout;
  expect(listed).toMatch(new RegExp(`${id} +cluster prod, rule leader-lost\n.* 3h59m left\n +oncall: upgrade`));
  expect(listed).toContain('sun at 02:00 Europe/Berlin, for 4h');
  expect((await rotawatch('silence', 'end', id, '--by', 'relief')).code).toBe(0);
  expect((await rotawatch('silence', 'list')).stdout).toBe('No silences.\n');
  expect(JSON.parse((await rotawatch('report', '--format', 'json')).stdout).silences).toMatchObject([
    { id, by: 'oncall', endedBy: 'relief' },
  ]);
});

test('a silence can select by area, namespace and certificate', async () => {
  const selectors = ['--area', 'ingress', '--namespace', 'shop', '--certificate', 'web'];
  const id = (await rotawatch('silence', 'add', ...selectors, '--for', '1h', '--reason', 'x')).stdout.trim();
  expect((await rotawatch('silence', 'list')).stdout).toContain('area ingress, namespace shop, certificate web');
  await rotawatch('silence', 'end', id);
});

test('a name full of controls can be silenced, and stays text in what is said of it', async () => {
  const added = await on('nasty.db')('silence', 'add', '--cluster', NASTY, '--for', '1h', '--reason', NASTY);
  const missed = await on('nasty.db')('history', `${NASTY}x`);
  expect([added.code, missed.code]).toEqual([0, 2]);
  for (const { stderr } of [added, missed]) expect(stderr).toMatch(/^[ -~…]+\n$/);
});

test.each([
  [
    ['silence', 'add', '--cluster', 'prdo', '--for', '1h', '--reason', 'x'],
    'no cluster named prdo; did you mean "prod"?',
  ],
  [['silence', 'add', '--label', 'team=b', '--for', '1h', '--reason', 'x'], 'no cluster with team=b'],
  [['silence', 'add', '--for', '1h', '--reason', 'x'], 'say what to silence'],
  [['silence', 'add', '--cluster', 'prod', '--reason', 'x'], 'needs an end'],
  [['silence', 'add', '--cluster', 'prod', '--until', '2020-01-01', '--reason', 'x'], 'has passed'],
  [['silence', 'end', 'abc'], 'there is no silence abc'],
  [['report', '--since', '1d', '--until', '2d'], 'the period is empty'],
  [['report', '-o', 'missing/report.html'], 'cannot write missing/report.html: there is no such folder'],
])('%j exits 2 and says why', async (args, cause) => {
  expect(await rotawatch(...args)).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(cause) });
});

test('a state file that is not there is not made by reading it', async () => {
  expect(await on('typo.db')('status')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('there is no state at'),
  });
  expect(readdirSync(home.folder)).not.toContain('typo.db');
});
