import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { type Lab, startLab } from '../lab/index.ts';
import { DAY, fromNow, MINUTE } from '../lab/pki.ts';
import { startAggregatedApi } from '../lab/workloads/index.ts';
import { watch } from '../scenarios/watch.ts';

let lab: Lab;
let api: Awaited<ReturnType<typeof startAggregatedApi>>;

beforeAll(async () => {
  lab = await startLab({ layout: 'kubeadm', apiservers: 1, schedulers: 0 });
  api = await startAggregatedApi(lab);
}, 300_000);
afterAll(async () => {
  await api?.stop();
  await lab?.stop();
});

// The apiserver is restarted, since it would take up to a minute to use each new client certificate.
test('an expired front-proxy client certificate is found, and its renewal ends the finding', async () => {
  const watcher = await watch(lab, { cover: ['webhooks'] });
  expect(watcher.result.findings).toEqual([]);

  await lab.rotateFrontProxyClient({ notBefore: fromNow(-90 * DAY), notAfter: fromNow(-DAY) });
  await lab.apiserver(0).restart();
  await api.untilAvailable(false);
  await watcher.check();
  expect(await watcher.check(11 * MINUTE)).toEqual(['firing client-rejected']);
  expect(watcher.result.findings[0].summary).toMatch(/front-proxy client certificate .* it has expired/);

  await lab.rotateFrontProxyClient();
  await lab.apiserver(0).restart();
  await api.untilAvailable();
  expect(await watcher.check()).toEqual([]);
}, 300_000);
