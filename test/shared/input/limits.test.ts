import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { buildSync } from 'esbuild';
import { LIMITS } from '../../../shared/model/limits.ts';
import { chain, createCa, issue } from '../../lab/pki.ts';
import { FULL } from '../config/samples.ts';
import { scratch } from './files.ts';

const { folder, write } = scratch();
const outfile = join(folder, 'reader.cjs');
buildSync({ entryPoints: ['test/shared/input/reader-process.ts'], bundle: true, platform: 'node', outfile });

function capped(kind: string, path: string, env = {}): string {
  const options = { env, timeout: 100_000, maxBuffer: 2 ** 26, encoding: 'utf8', stdio: 'pipe' } as const;
  return execFileSync(process.execPath, ['--max-old-space-size=384', outfile, kind, path], options);
}
const times = (count: number, line: (index: number) => string) =>
  Array.from({ length: count }, (_, index) => line(index)).join('');

test.each<[string, () => string, RegExp]>([
  [
    'a billion laughs',
    () => `a0: &a0 [x]\n${times(12, (i) => `a${i + 1}: &a${i + 1} [${`*a${i},`.repeat(9)}]\n`)}`,
    /:\d+: its aliases expand/,
  ],
  [
    'laughs by merge keys',
    () => `a0: &a0 {x: y}\n${times(40, (i) => `a${i + 1}: &a${i + 1} {<<: [*a${i}, *a${i}]}\n`)}`,
    /aliases expand/,
  ],
  ['a long text repeated by alias', () => `a: &a ${'x'.repeat(1e6)}\nb: [${'*a,'.repeat(100)}]`, /aliases expand/],
  ['an alias inside its own anchor', () => 'a: &a [*a]', /names no anchor/],
  ['too many aliases', () => `a: &a x\nb: [${'*a,'.repeat(LIMITS.yamlAliases + 1)}]`, /limit of 20000 aliases/],
  ['deep brackets', () => '['.repeat(5e6), /limit of 64 levels/],
  ['deep lists', () => '- '.repeat(5e6), /limit of 64 levels/],
  ['depth by alias', () => `a0: &a0 x\n${times(99, (i) => `a${i + 1}: &a${i + 1} [*a${i}]\n`)}`, /limit of 64 levels/],
  ['millions of values', () => `a: [${'x,'.repeat(7e6)}]`, /limit of \d+ YAML tokens/],
  ['millions of lines', () => `a: |\n${'\n'.repeat(15e6)}`, /limit of \d+ YAML tokens/],
  ['millions of escapes', () => `a: "${'\\n'.repeat(7e6)}"`, /limit of \d+ YAML tokens/],
  ['a flood of syntax errors', () => `a: [${','.repeat(LIMITS.yamlTokens / 2)}]`, /not valid YAML/],
  ['a flood of stray brackets', () => `a: b\n${'] '.repeat(LIMITS.yamlTokens / 4)}`, /not valid YAML/],
  [
    'a flood of wrong clusters',
    () => `clusters: [${'{nam: x},'.repeat(LIMITS.yamlTokens / 10)}]`,
    /limit of 20000 items/,
  ],
])('refuses %s under a memory cap', (_, text, cause) => {
  expect(capped('config', write('big.yaml', text()))).toMatch(cause);
});

test('refuses a file and a metrics line that never end', () => {
  expect(capped('kubeconfig', '/dev/zero')).toMatch(/limit of 16 MiB/);
  expect(capped('endlessMetrics', '')).toMatch(/limit of 64 KiB/);
});

test('reads a thousand clusters that each use anchors and merge keys', () => {
  const head = 'x-team: &team {team: a}\nx-base: &base {kubeconfig: k, grace: 5m, labels: *team}\nclusters:\n';
  const endpoint =
    '    endpoints:\n      - name: api\n        component: kube-apiserver\n        addresses: [a:1, b:1, c:1]\n';
  const text =
    head + times(1000, (i) => `  - <<: *base\n    name: c${i}\n    labels: {<<: *team, n: ${i}}\n${endpoint}`);
  const clusters = JSON.parse(capped('config', write('fleet.yaml', text)));
  expect(clusters).toHaveLength(1000);
  expect(clusters[999]).toMatchObject({
    name: 'c999',
    labels: { team: 'a', n: '999' },
    policy: { grace: { reload: 300_000 } },
  });
});

test('reads a JSON kubeconfig of nearly the largest size', () => {
  const each = (make) => Array.from({ length: 2000 }, (_, index) => ({ name: `c${index}`, ...make(`c${index}`) }));
  const kubeconfig = {
    clusters: each((name) => ({
      cluster: { server: `https://${name}`, 'certificate-authority-data': 'A'.repeat(7000) },
    })),
    contexts: each((name) => ({ context: { cluster: name } })),
  };
  const contexts = JSON.parse(capped('kubeconfig', write('k.json', JSON.stringify(kubeconfig, null, 4))));
  expect(contexts.at(-1)).toEqual({ name: 'c1999', server: 'https://c1999' });
});

test('any locale and time zone give the same result', async () => {
  const certificates = write('chain.pem', chain(await issue(await createCa(), { names: ['API.ISTANBUL.example'] })));
  const config = write('full.yaml', FULL);
  const read = (TZ, LC_ALL) => [
    capped('certificates', certificates, { TZ, LC_ALL }),
    capped('config', config, { TZ, LC_ALL }),
  ];
  const plain = read('UTC', 'C');
  expect(plain).toEqual([
    expect.stringContaining('api.istanbul.example'),
    expect.stringContaining('"interval":300000'),
  ]);
  expect(read('Pacific/Kiritimati', 'tr_TR.UTF-8')).toEqual(plain);
  expect(read('America/St_Johns', 'ar_EG.UTF-8')).toEqual(plain);
});
