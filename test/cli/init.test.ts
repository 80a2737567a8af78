import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, jest, test } from '@jest/globals';
import { init } from '../../cli/init.ts';
import { accessOpener } from '../../shared/access/open.ts';
import { loadConfig } from '../../shared/config/load.ts';
import { scratch } from '../shared/input/files.ts';

const { folder, write } = scratch();
const NAMES = [
  'prod',
  'no',
  '012',
  'arn:aws:eks:us-east-1:111122223333:cluster/a',
  'x\nstrict: true # \x1b[2J\u2028"\'',
  '*a',
  'prod ',
];
const kubeconfig = write(
  'kubeconfig',
  JSON.stringify({
    clusters: [{ name: 'c', cluster: { server: 'https://api.example.com:6443' } }],
    users: [{ name: 'u', user: { token: 'MARKED' } }],
    contexts: [
      ...NAMES.map((name) => ({ name, context: { cluster: 'c', user: 'u' } })),
      { name: 'old', context: { cluster: 'gone' } },
    ],
  }),
);

afterEach(() => jest.restoreAllMocks());

async function run(options) {
  let said = '';
  for (const stream of [process.stdout, process.stderr]) {
    jest.spyOn(stream, 'write').mockImplementation((text) => {
      said += text;
      return true;
    });
  }
  const code = await init({ kubeconfig, ...options });
  return { code, said };
}

test('writes a cluster for each usable context, and the schema beside it', async () => {
  const output = join(folder, 'new/rotawatch.yaml');
  const { code, said } = await run({ output });
  expect(code).toBe(0);
  expect(said).toMatch(/Left out: .*"old".*"gone" is not defined\nWrote .* with 7 clusters/);

  const { clusters } = loadConfig(output);
  expect(clusters.map(({ source }) => source.context)).toEqual(NAMES);
  const open = accessOpener({ allowLocal: true });
  for (const { source } of clusters)
    expect((await open(source, AbortSignal.timeout(60_000))).server).toBe('https://api.example.com:6443');
  const text = readFileSync(output, 'utf8');
  expect(text.replaceAll('\n', '')).not.toMatch(/MARKED|\p{Cc}|\u2028/u);
  expect(existsSync(join(folder, 'new', /\$schema=(\S+)/.exec(text)[1]))).toBe(true);
});

test('replaces a file only with --force, and the kubeconfig never', async () => {
  const output = write('mine.yaml', 'grace: 1m\n');
  expect(await run({ output })).toEqual({ code: 2, said: expect.stringContaining('--force') });
  expect(readFileSync(output, 'utf8')).toBe('grace: 1m\n');
  expect((await run({ output, force: true })).code).toBe(0);
  expect(readFileSync(output, 'utf8')).toContain('kubeconfig: kubeconfig\n');
  expect(await run({ output: kubeconfig, force: true })).toEqual({
    code: 2,
    said: expect.stringContaining('is the kubeconfig'),
  });
});

test('says why it has nothing to write, or cannot', async () => {
  const output = join(folder, 'none.yaml');
  expect(await run({ output, kubeconfig: write('empty', '') })).toEqual({
    code: 2,
    said: expect.stringContaining('no contexts'),
  });
  expect(existsSync(output)).toBe(false);
  expect(await run({ output: folder, force: true })).toEqual({
    code: 2,
    said: expect.stringContaining('is a folder'),
  });
});

test('--add switches the cluster at that server, adds the others, and keeps the rest of the file', async () => {
  const servers = {
    renamed: 'https://api.example.com:6443',
    prod: 'https://other.example.com',
    null: 'https://x.test',
  };
  const limited = write(
    'limited.kubeconfig',
    JSON.stringify({
      clusters: Object.entries(servers).map(([name, server]) => ({ name, cluster: { server } })),
      users: [{ name: 'u', user: { token: 'MARKED' } }],
      contexts: Object.keys(servers).map((name) => ({ name, context: { cluster: name, user: 'u' } })),
    }),
  );
  const output = write(
    'grown.yaml',
    '\ufeff# Ours.\r\nclusters:\r\n  - name: prod # The first.\r\n    kubeconfig: kubeconfig\r\n    context: prod\r\n    labels: { zone: 012 }\r\n',
  );
  for (const _ of ['once', 'again']) {
    expect(await run({ output, kubeconfig: limited, add: true })).toMatchObject({ code: 0 });
    expect(loadConfig(output).clusters).toMatchObject([
      { name: 'prod', labels: { zone: '012' }, source: { path: limited, context: 'renamed' } },
      { name: 'prod-2', source: { path: limited, context: 'prod' } },
      { name: 'null', source: { path: limited, context: 'null' } },
    ]);
  }
  expect(readFileSync(output, 'utf8')).toMatch(/^# Ours\.\n.*# The first\./s);
});

test('--add leaves a file that it cannot change as it was', async () => {
  for (const [text, cause] of [
    ['clusters: [{ name: prod, secretsManager: prod }]\n', 'comes from AWS'],
    ['grce: 1m\n', 'kept.yaml:1'],
  ]) {
    const output = write('kept.yaml', text);
    expect(await run({ output, add: true })).toEqual({ code: 2, said: expect.stringContaining(cause) });
    expect(readFileSync(output, 'utf8')).toBe(text);
  }
});
