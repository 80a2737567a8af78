import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { startBulkApi } from '../areas/bulk-api.ts';
import { passRequests } from '../lab/faults/upstream.ts';
import { DAY, type Lab, MINUTE, startLab } from '../lab/index.ts';
import { watch } from './watch.ts';

let lab: Lab;
/** It sees what each request accepts, which the audit log does not say. */
let proxy: Awaited<ReturnType<typeof startBulkApi>>;

async function watchThroughProxy(spec = {}) {
  const watcher = await watch(lab, { kubeconfig: proxy.kubeconfig, ...spec });
  return Object.assign(watcher, {
    /** Checks, and gives the Secrets and the lists of pods that were asked for whole. */
    async readWhole(after = 0, options = {}): Promise<string[]> {
      proxy.heard.length = 0;
      await watcher.check(after, options);
      return proxy.heard
        .filter(({ headers }) => !headers.accept?.includes('PartialObjectMetadata'))
        .flatMap(({ path }) => /\/namespaces\/([^/]+\/(?:pods(?=\?)|secrets\/.+))/.exec(path)?.[1] ?? [])
        .sort();
    },
    state: async () => (await watcher.store.load('lab')).state,
  });
}

describe.each([
  ['openshift', 'openshift-kube-scheduler'],
  ['kubeadm', 'kube-system'],
] as const)('a control plane laid out as %s', (layout, namespace) => {
  beforeAll(async () => {
    lab = await startLab({ layout, apiservers: 1, schedulers: 1, controllerManagers: 0 });
    proxy = await startBulkApi(lab);
    const pass = passRequests(lab.apiserver(0).port, undefined, ['accept']);
    proxy.inject({ request: pass });
  });
  afterAll(() => Promise.all([proxy?.stop(), lab?.stop()]));

  test('has nothing read whole by a quiet check, which finds and stores what a full one does', async () => {
    const watcher = await watchThroughProxy();
    const all = await watcher.readWhole(0, { full: true });
    expect(all).toContain(`${namespace}/pods`);
    const [{ certificates, replicas, status }, state] = [watcher.result, await watcher.state()];

    expect(await watcher.readWhole()).toEqual([]);
    expect(watcher.result).toMatchObject({ profile: layout, status, replicas });
    expect(watcher.result.certificates.map(({ expected }) => expected)).toEqual(
      certificates.map(({ expected }) => expected),
    );
    expect(await watcher.state()).toEqual(state);
    expect(JSON.stringify(state)).not.toContain('PRIVATE KEY');

    expect(await watcher.readWhole(DAY)).toEqual(all);
  });

  test('has its pods read whole when one is written, which stores nothing unless that matters', async () => {
    const watcher = await watchThroughProxy();
    const state = await watcher.state();
    const scheduler = lab.scheduler(0);
    const annotations = { note: 'touched' };
    await lab.api('PATCH', `/api/v1/namespaces/${namespace}/pods/${scheduler.name}`, { metadata: { annotations } });
    expect(await watcher.readWhole()).toEqual([`${namespace}/pods`]);
    expect(await watcher.state()).toEqual(state);

    await scheduler.restart();
    await watcher.check();
    expect(await watcher.events('restart')).toMatchObject([{ replica: scheduler.name }]);
  });

  if (layout !== 'openshift') return;

  test('has only the Secrets of a rotation read whole, by the check that follows it', async () => {
    const watcher = await watchThroughProxy();
    lab.hold(lab.apiserver(0));
    const next = await lab.rotate('named');
    expect(await watcher.readWhole()).toEqual([
      'openshift-config/secrets/api-cert',
      'openshift-kube-apiserver/secrets/user-serving-cert-000',
    ]);
    expect(watcher.result.findings).toMatchObject([{ expected: { serial: next.serial.toUpperCase() } }]);
    expect(await watcher.readWhole(MINUTE)).toEqual([]);
    expect(watcher.result.findings).toMatchObject([{ rule: 'rotation-not-reflected', state: 'pending' }]);
    await lab.release();
    expect(await watcher.check(MINUTE)).toEqual([]);
  });

  test('is followed also through a proxy that cannot send only metadata', async () => {
    proxy.inject({ request: passRequests(lab.apiserver(0).port) });
    const watcher = await watchThroughProxy();
    const next = await lab.rotate('named');
    expect(await watcher.check()).toEqual([]);
    expect(watcher.result.certificates.map(({ expected }) => expected?.serial)).toContain(next.serial.toUpperCase());
  });

  test('has a copy of the service CA read whole only when it has changed, and one that stays behind fires', async () => {
    proxy.inject({ request: passRequests(lab.apiserver(0).port, undefined, ['accept']) });
    const held = await lab.injectServiceCa({ namespace: 'shop', name: 'service-cas' });
    await lab.injectServiceCa({ namespace: 'billing', name: 'service-cas' });
    const watcher = await watchThroughProxy({ cover: ['workloads'] });
    // The scheduler takes up its own new certificate in its own time.
    const ofTrust = (findings: string[]) => findings.filter((each) => each.includes('trust-not-reflected'));
    async function wholeLists(after = 0): Promise<string[]> {
      await watcher.readWhole(after);
      return proxy.heard
        .filter(({ headers, path }) => !headers.accept?.includes('Partial') && !path.includes('kube-root-ca'))
        .flatMap(({ path }) => /^\/api\/v1\/(.*configmaps)\?/.exec(path)?.[1] ?? []);
    }
    const state = await watcher.state();
    expect(await wholeLists()).toEqual([]);
    expect(await watcher.state()).toEqual(state);

    held.hold();
    await lab.rotateServiceCa({ crossSigned: true });
    expect(await wholeLists()).toEqual(['namespaces/billing/configmaps']);
    expect(ofTrust(await watcher.check(61 * MINUTE))).toEqual(['firing trust-not-reflected shop/service-cas']);
    await held.release();
    expect(await wholeLists()).toEqual(['namespaces/shop/configmaps']);
    expect(ofTrust(await watcher.check())).toEqual([]);
    expect(await wholeLists(DAY)).toEqual(['configmaps']);
  });
});
