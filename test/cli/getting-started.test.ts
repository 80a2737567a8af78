import { copyFileSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { startLab } from '../lab/index.ts';
import { administrator } from '../shared/permissions/administrator.ts';
import { newHome } from './run.ts';

const home = newHome();
const cleanUps = [home.remove];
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

test("the README and then the guide leave one cluster, which is checked without the administrator's credential", async () => {
  const lab = await startLab({ apiservers: 1, schedulers: 0 });
  cleanUps.push(() => lab.stop());
  const KUBECONFIG = join(home.folder, 'admin.kubeconfig');
  copyFileSync(lab.kubeconfig, KUBECONFIG);

  for (const [program, ...args] of ['README.md', 'docs/getting-started.md'].flatMap(commandsOf)) {
    if (program === 'kubectl') {
      await administrator(lab, home).kubectl(...args.map((arg) => arg.replace(/^\w+\.yaml$/, `${home.folder}/$&`)));
      continue;
    }
    expect({ args, ...(await home.run(args, { KUBECONFIG })) }).toMatchObject({ args, code: 0 });
  }

  rmSync(KUBECONFIG);
  expect((await home.run(['check'], { KUBECONFIG })).code).toBe(0);
  const { clusters } = JSON.parse((await home.run(['status', '-o', 'json'])).stdout);
  expect(clusters).toMatchObject([{ status: 'compliant' }]);
  expect(JSON.parse((await home.run(['report', '-o', 'json'])).stdout).clusters).toHaveLength(1);
}, 300_000);
