import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { loadConfig } from '../../shared/config/load.ts';
import { newHome } from './run.ts';

let home: ReturnType<typeof newHome>;
beforeEach(() => {
  home = newHome();
});
afterEach(() => home.remove());

const read = (name) => readFileSync(join(home.folder, name), 'utf8');
const config = (name = 'rotawatch.yaml') => loadConfig(join(home.folder, name));

function kubeconfigOf(...contexts) {
  const kubeconfig = {
    clusters: [{ name: 'c', cluster: { server: 'https://127.0.0.1:1' } }],
    users: [{ name: 'u', user: { token: 'hidden' } }],
    contexts: contexts.map((name) => ({ name, context: { cluster: 'c', user: 'u' } })),
  };
  return home.write('kubeconfig', JSON.stringify(kubeconfig));
}

test("with no kubeconfig it writes a file that loads, and an app with the checkout's context", async () => {
  const { code, stdout } = await home.run(['init', '--aws']);
  expect([code, stdout]).toEqual([0, expect.stringMatching(/npm install .*aws-cdk-lib.*account's id, your clusters/s)]);
  expect(config()).toMatchObject({ accounts: [{ name: 'main', id: '111122223333' }], clusters: [] });
  expect(JSON.parse(read('cdk.json')).context).toEqual(JSON.parse(readFileSync('cdk.json', 'utf8')).context);
});

test('each context becomes a parameter or an EKS cluster, whose account is the default', async () => {
  const eks = (account) => `arn:aws:eks:eu-west-1:${account}:cluster/shop`;
  const kubeconfig = kubeconfigOf(
    'default/api-prod:6443/kube:admin',
    'no',
    '日本',
    eks('012345678901'),
    eks('444455556666'),
  );
  const { code, stdout } = await home.run(['init', '--aws', '--kubeconfig', kubeconfig, '--region', 'eu-west-2']);
  expect(code).toBe(0);
  expect(config().accounts).toMatchObject([{ id: '012345678901', region: 'eu-west-2' }]);
  expect(config().clusters.map(({ name, source }) => [name, source.name, source.roleArn])).toEqual([
    ['default-api-prod-6443-kube-admin', '/rotawatch/default-api-prod-6443-kube-admin', undefined],
    ['no', '/rotawatch/no', undefined],
    ['cluster', '/rotawatch/cluster', undefined],
    ['shop', 'shop', undefined],
    ['shop-2', 'shop', 'arn:aws:iam::444455556666:role/rotawatch-eks'],
  ]);
  expect(stdout + read('rotawatch.yaml')).not.toContain('hidden');
});

test('a configuration that has accounts is kept, and the app is pointed at it', async () => {
  const written = 'accounts: [{ id: "444455556666", region: eu-west-1 }]\n';
  home.write('fleet.yaml', written);
  for (const _ of ['first', 'again']) expect((await home.run(['init', '--aws', '-o', 'fleet.yaml'])).code).toBe(0);
  expect([read('fleet.yaml'), JSON.parse(read('cdk.json')).context.config]).toEqual([written, 'fleet.yaml']);
});

test.each([
  ['a configuration without accounts', { 'rotawatch.yaml': 'clusters: [{ name: a }]' }, [], 'has no accounts'],
  ["another app's cdk.json", { 'cdk.json': '{}' }, [], 'cdk.json exists'],
  ['a wrong account', {}, ['--account', '123'], '--account: "123" is not an account id'],
])('%s is refused, and nothing is written', async (_, files, flags, message) => {
  for (const [name, text] of Object.entries(files)) home.write(name, text);
  expect(await home.run(['init', '--aws', ...flags])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(message),
  });
  for (const [name, text] of Object.entries(files)) expect(read(name)).toBe(text);
  expect(existsSync(join(home.folder, 'rotawatch-app.mjs'))).toBe(false);
});
