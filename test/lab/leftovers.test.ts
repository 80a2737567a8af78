import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect, test } from '@jest/globals';
import { launch, run } from './process.ts';
import { program } from './programs.ts';
import { Hopeless, until } from './wait.ts';

const STORY = `
const { startLab } = await import(${JSON.stringify(fileURLToPath(new URL('./index.ts', import.meta.url)))});
const lab = await startLab({ layout: 'plain', apiservers: 1, schedulers: 0 });
lab.apiserver(0).freeze();
console.log('started in', lab.folder);
`;

const { ROTAWATCH_TEST_RUN: _, ...outsideThePool } = process.env;

// No download may count against the wait for the lab.
await Promise.all([program('etcd'), program('kube-apiserver')]);

test.concurrent.each(['SIGKILL', 'SIGINT'] as const)('a lab whose parent gets %s leaves nothing', async (signal) => {
  const parent = launch([process.execPath, '--import=tsx', '--input-type=module', '-e', STORY], {
    env: outsideThePool,
  });
  try {
    const folder = await until('the lab has started', () => {
      if (!parent.alive()) throw new Hopeless(parent.log());
      return /started in (.+)\n/.exec(parent.log())?.[1];
    });
    const processes = async () => (await run(['ps', 'axww'])).split('\n').filter((line) => line.includes(folder));
    expect((await processes()).join()).toContain('kube-apiserver');

    parent.signal(signal);
    await until('its processes are gone', async () => (await processes()).length === 0, { timeoutMs: 15_000 });
    expect(existsSync(folder)).toBe(false);
  } finally {
    await parent.kill();
  }
});
