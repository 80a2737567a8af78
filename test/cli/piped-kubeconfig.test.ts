import { afterAll, expect, test } from '@jest/globals';
import { launch } from '../lab/process.ts';
import { bundle, newHome } from './run.ts';
import { kubeconfigOf, startReceiver, writeJson } from './unreachable.ts';

const home = newHome();
const receiver = await startReceiver();
afterAll(() => Promise.all([home.remove(), receiver.close()]));
home.write('kubeconfig', kubeconfigOf({ prod: receiver.server('prod') }));
writeJson(home, 'prod.yaml', { clusters: [{ name: 'prod', context: 'prod' }] });

async function unknownAfter(command: string) {
  const script = `check() { "$NODE" "$CLI" check --format json "$@"; }; ${command}`;
  const env = { NODE: process.execPath, CLI: await bundle(), HOME: home.folder, PATH: process.env.PATH };
  const { stdout } = await launch(['bash', '-c', script], { cwd: home.folder, env }).exited;
  return JSON.parse(stdout).clusters[0].unknown.map(({ cause }) => cause);
}

test.each([
  'cat kubeconfig | check --kubeconfig /dev/stdin',
  'check --kubeconfig <(cat kubeconfig)',
  'check --config prod.yaml --kubeconfig <(cat kubeconfig)',
  'cat kubeconfig | KUBECONFIG=/dev/stdin check',
])('%s dials the cluster as with a file', async (command) => {
  expect(await unknownAfter(command)).toEqual(await unknownAfter('check --kubeconfig kubeconfig'));
});
