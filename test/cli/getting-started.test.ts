import { copyFileSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { startLab } from '../lab/index.ts';
import { ensureNamespace } from '../lab/objects.ts';
import { startKubelets } from '../lab/workloads/index.ts';
import { administrator } from '../shared/commands/rbac/administrator.ts';
import { newHome } from './run.ts';

const cleanUps = [];
let lab: Awaited<ReturnType<typeof startLab>>;

beforeAll(async () => {
  lab = await startLab({ apiservers: 1, schedulers: 0 });
  const kubelets = await startKubelets(lab, { nodes: lab.nodes });
  await ensureNamespace(lab.api, 'openshift-etcd');
  cleanUps.push(() => kubelets.stop().then(lab.stop));
}, 300_000);
afterAll(() => Promise.all(cleanUps.map((cleanUp) => cleanUp())));

/** The commands that a page has a reader type, with a checkout's `npm start --` as `rotawatch`. */
function commandsOf(page) {
  const blocks = [...readFileSync(page, 'utf8').matchAll(/^```sh\n(.*?)^```/gms)].map(([, text]) => text);
  return blocks
    .flatMap((text) => text.split('\n'))
    .map((line) => line.replace(/^npm start (-s )?--/, 'rotawatch').replace(/\s*#.*/, ''))
    .filter((line) => /^(rotawatch|kubectl) /.test(line))
    .map((line) => line.split(' '));
}

const GUIDE = commandsOf('docs/getting-started.md');

test.each([
  ['the README', commandsOf('README.md')],
  ['init and a check', ['init', 'check'].map((command) => ['rotawatch', command])],
])(
  "after %s, the guide leaves one cluster, checked without the administrator's credential",
  async (_, before) => {
    const home = newHome();
    cleanUps.push(home.remove);
    const KUBECONFIG = join(home.folder, 'admin.kubeconfig');
    copyFileSync(lab.kubeconfig, KUBECONFIG);

    for (const [program, ...args] of [...before, ...GUIDE]) {
      if (program === 'kubectl') {
        await administrator(lab, home).kubectl(...args.map((arg) => arg.replace(/^\w+\.yaml$/, `${home.folder}/$&`)));
        continue;
      }
      const { code, stdout, stderr } = await home.run(args, { KUBECONFIG });
      expect({ args, failure: code === 0 ? undefined : stdout + stderr }).toEqual({ args });
    }

    rmSync(KUBECONFIG);
    expect((await home.run(['check'], { KUBECONFIG })).code).toBe(0);
    expect(JSON.parse((await home.run(['report', '-o', 'json'])).stdout).clusters).toMatchObject([
      { status: 'compliant' },
    ]);
  },
  300_000,
);
