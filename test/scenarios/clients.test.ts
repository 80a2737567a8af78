import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { fromNow, HOUR, type Lab, MINUTE, REASONS, SECOND, startLab, until } from '../lab/index.ts';
import { run } from '../lab/process.ts';
import { program } from '../lab/programs.ts';
import { names, watch } from './watch.ts';

let lab: Lab;
beforeAll(async () => {
  lab = await startLab({ apiservers: 1, controllerManagers: 1 });
});
afterAll(() => lab?.stop());

/** A scheduler answers 403 for a moment after it starts. */
const settle = (rotawatch) =>
  until('nothing is unknown', () => rotawatch.check().then(() => rotawatch.result.unknown.length === 0));
const causes = async (rotawatch) => (await rotawatch.events('restart')).map(({ cause }) => cause);

describe('schedulers, controller managers and their client certificates', () => {
  test('a rollout for serving-cert, and an upgrade that coincides with a rotation, send nothing', async () => {
    const rotawatch = await watch(lab);
    await lab.rotate('scheduler-serving');
    await rotawatch.check();
    await lab.rollOut('kube-scheduler', REASONS.servingCert);
    await settle(rotawatch);
    await lab.rotate('scheduler-client');
    await lab.rollOut('kube-scheduler', `${REASONS.upgrade('kube-scheduler')},${REASONS.schedulerClient}`);
    await settle(rotawatch);
    expect([await rotawatch.check(HOUR), rotawatch.sent]).toEqual([[], []]);
    expect(await causes(rotawatch)).toHaveLength(4);
  });

  test('containers that restart a few times while 15-minute certificates rotate send nothing', async () => {
    const rotawatch = await watch(lab);
    for (let each = 0; each < 4; each++) {
      await lab.rotate('scheduler-client', { notBefore: fromNow(0), notAfter: fromNow(15 * MINUTE) });
      await lab.scheduler(each % 2).restart();
      await settle(rotawatch);
      await rotawatch.check(7.5 * MINUTE);
    }
    expect([rotawatch.sent, await causes(rotawatch)]).toEqual([[], Array(4).fill('unknown')]);
    await lab.rotate('scheduler-client');
  });

  test('incident B: a rollout for the client certificate is restart-on-rotation, with RESTARTS at 0', async () => {
    const rotawatch = await watch(lab);
    await lab.rotate('scheduler-client');
    await lab.rollOut('kube-scheduler', REASONS.schedulerClient);
    await settle(rotawatch);
    expect(await rotawatch.check()).toEqual([`firing restart-on-rotation ${names(...lab.schedulers)}`]);
    expect(rotawatch.result.replicas.map(({ restarts }) => restarts)).toEqual([0, 0, 0, 0]);
    expect(await causes(rotawatch)).toEqual(['rotation', 'rotation']);
    await lab.rollOut('kube-scheduler', REASONS.upgrade('kube-scheduler'));
  });

  test('an old client certificate that is still in use is a warning before it is an outage', async () => {
    const stuck = lab.scheduler(1);
    await lab.rotate('scheduler-client', { notBefore: fromNow(0), notAfter: fromNow(5 * HOUR) });
    await stuck.restart();
    const rotawatch = await watch(lab, { policy: { grace: { reload: SECOND } } });
    lab.hold(stuck);
    await lab.rotate('scheduler-client');
    await rotawatch.check();
    await rotawatch.check(11 * MINUTE);
    await until(
      'the histogram has moved',
      async () => (await rotawatch.check()).includes('firing rotation-not-reflected'),
      { intervalMs: 500 },
    );
    expect(rotawatch.result.findings).toMatchObject([
      { stage: 'client', severity: 'warning', component: 'kube-scheduler' },
    ]);

    await lab.release();
    await Promise.all(lab.schedulers.map((each) => each.restart()));
    await until('it resolves', async () => (await rotawatch.check()).length === 0, { intervalMs: 500 });
    expect(rotawatch.sent).toEqual(['firing rotation-not-reflected', 'resolved rotation-not-reflected']);
  });

  test('the canary pod is handled, moves the counter and is deleted, with one that a crash left behind', async () => {
    await lab.leader();
    const labels = { 'rotawatch.io/canary': 'true' };
    await lab.api('POST', '/api/v1/namespaces/default/pods', {
      metadata: { name: 'left', labels },
      spec: { nodeSelector: labels, containers: [{ name: 'c', image: 'none' }] },
    });
    const steps = [];
    const rotawatch = await watch(lab, { canary: { namespace: 'default' } });
    await settle(rotawatch);
    expect(await rotawatch.check(0, { trace: (step) => steps.push(step) })).toEqual([]);
    const leader = rotawatch.result.replicas.find(({ leader, component }) => leader && component === 'kube-scheduler');
    expect(steps.filter((step) => step.startsWith(`GET /metrics of ${leader.name}`)).length).toBeGreaterThan(1);
    expect((await lab.api('GET', '/api/v1/namespaces/default/pods')).items).toEqual([]);
  });

  test("a controller manager whose controllers' accounts are deleted is not rejected", async () => {
    const rotawatch = await watch(lab);
    await settle(rotawatch);
    await lab.deleteControllerAccounts();
    expect([await rotawatch.check(), rotawatch.sent]).toEqual([[], []]);
    const { replicas } = (await rotawatch.store.load('lab')).state.memory;
    expect(replicas['kube-controller-manager/master-0'].unauthorized.count).toBeGreaterThanOrEqual(2);
  });

  test('a frozen leader, with the canary on, is reported once', async () => {
    const rotawatch = await watch(lab, {
      canary: { namespace: 'default' },
      timeout: 8 * SECOND,
      skip: ['port-forward'],
    });
    const leader = await lab.leader();
    leader.freeze();
    try {
      await rotawatch.check();
      await rotawatch.check(5 * MINUTE);
    } finally {
      leader.thaw();
    }
    expect([rotawatch.sent, rotawatch.result.findings.length]).toEqual([['firing scheduler-stalled'], 1]);
  });

  test("a standby's client certificate that expires while /healthz stays 200 is client-rejected, for that replica", async () => {
    const standby = lab.scheduler((await lab.leader()) === lab.scheduler(0) ? 1 : 0);
    await lab.install(
      standby,
      'scheduler-client',
      await lab.mint('scheduler-client', { notAfter: fromNow(8 * SECOND) }),
    );
    await standby.restart();
    const watchers = [await watch(lab), await watch(lab, { kubeconfig: lab.kubeconfigs.token })];
    for (const rotawatch of watchers) {
      await until('it fires', () => rotawatch.check().then(() => rotawatch.sent.length > 0), {
        intervalMs: rotawatch === watchers[0] ? 7000 : 1000,
      });
      expect(await rotawatch.check()).toEqual([`firing client-rejected ${standby.name}`]);
    }
    expect(await standby.api('GET', '/healthz')).toBe('ok');

    await lab.install(standby, 'scheduler-client', lab.current('scheduler-client'));
    await standby.restart();
    await settle(watchers[0]);
    expect([await watchers[0].check(11 * MINUTE), watchers[0].sent]).toEqual([
      [],
      ['firing client-rejected', 'resolved client-rejected'],
    ]);
  });

  test('a controller manager whose own certificate has expired is client-rejected', async () => {
    const [manager] = lab.controllerManagers;
    const rotawatch = await watch(lab);
    const name = 'controller-manager-client';
    await lab.install(manager, name, await lab.mint(name, { notAfter: fromNow(15 * SECOND) }));
    await manager.restart();
    await until('it fires', () => rotawatch.check().then(() => rotawatch.sent.length > 0), { intervalMs: 2000 });
    expect(rotawatch.notices[0].finding).toMatchObject({ rule: 'client-rejected', replicas: [manager.name] });
    await lab.install(manager, name, lab.current(name));
    await manager.restart();
  }, 180_000);

  test('the service CA rotates, and a scheduler serves a leaf that the new bundle does not trust', async () => {
    const rotawatch = await watch(lab);
    await lab.rotateServiceCa();
    await lab.rollOut('kube-controller-manager', REASONS.servingCert);
    const rollout = await lab.beginRollout('kube-scheduler', REASONS.servingCert);
    await rollout.step();
    await settle(rotawatch);
    expect(await rotawatch.check(46 * MINUTE)).toContain(`firing certificate-untrusted ${lab.scheduler(1).name}`);
    await rollout.finish();
    await settle(rotawatch);
    expect(rotawatch.sent).toEqual(['firing certificate-untrusted', 'resolved certificate-untrusted']);
  });

  test('a node CSR that waits is csr-pending, until it is denied', async () => {
    const rotawatch = await watch(lab, { policy: { rules: { 'csr-pending': { after: 0 } } } });
    const key = ['-newkey', 'ed25519', '-nodes', '-keyout', join(lab.folder, 'node.key')];
    const pem = await run([
      await program('openssl'),
      'req',
      '-new',
      ...key,
      '-subj',
      '/O=system:nodes/CN=system:node:worker',
    ]);
    const path = '/apis/certificates.k8s.io/v1/certificatesigningrequests';
    const spec = {
      request: btoa(pem),
      signerName: 'kubernetes.io/kubelet-serving',
      usages: ['digital signature', 'server auth'],
    };
    const csr = await lab.api('POST', path, { metadata: { name: 'csr-node' }, spec });
    await rotawatch.check();
    await lab.api('PUT', `${path}/csr-node/approval`, {
      ...csr,
      status: { conditions: [{ type: 'Denied', status: 'True' }] },
    });
    await rotawatch.check();
    expect(rotawatch.sent).toEqual(['firing csr-pending', 'resolved csr-pending']);
  });
});
