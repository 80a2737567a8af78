import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { bundle } from '../cli/run.ts';
import { until } from '../lab/index.ts';
import { describeTier2, type NodeLab, startNodeLab } from '../lab/node/index.ts';

describeTier2(describe)('kubeadm with real kubelets', () => {
  let lab: NodeLab;
  let renewalBegan: string;
  beforeAll(async () => {
    lab = await startNodeLab({ nodes: 2 });
    writeFileSync(
      join(lab.folder, 'rotawatch.yaml'),
      JSON.stringify({ grace: '0s', state: 'state.db', clusters: [{ name: 'lab', kubeconfig: lab.kubeconfig }] }),
    );
  }, 240_000);
  afterAll(() => lab?.stop());

  async function rotawatch(...args: string[]) {
    const { code, stdout, stderr } = await lab.exec([process.execPath, await bundle(), ...args, '--format', 'json'], {
      cwd: lab.folder,
    });
    if (args[0] !== 'wait') expect(stderr).toBe('');
    return { code, ...JSON.parse(stdout).clusters[0] };
  }
  const settled = () =>
    until('nothing is unknown', () => rotawatch('check').then((result) => result.unknown.length === 0 && result));
  const restarts = async () => (await rotawatch('history')).events.filter(({ event }) => event === 'restart');

  test('is compliant, with a certificate of its own on each apiserver and schedulers read through a port-forward', async () => {
    const result = await settled();
    expect(result).toMatchObject({
      code: 0,
      profile: 'kubeadm',
      status: 'compliant',
      areasOff: [],
    });
    expect(result.notCovered.filter(({ area }) => !area)).toMatchObject([
      { subject: 'other certificates of the control plane' },
      { subject: 'stored certificates' },
    ]);
    const controlPlane = result.replicas.filter(({ component }) => component !== 'kubelet');
    expect(controlPlane.map(({ route, metrics }) => `${route} ${metrics}`)).toEqual([
      ...Array(2).fill('direct true'),
      ...Array(4).fill('port-forward true'),
    ]);
    const served = (name) => result.certificates.find((each) => each.name === name).served.map(({ sha256 }) => sha256);
    expect(new Set(served('kube-apiserver-serving')).size).toBe(2);
    expect(served('kube-scheduler-serving')[0]).toBe((await lab.scheduler().served()).sha256);
  });

  test('kubeadm certs renew with no restart is restart-needed; a deleted mirror pod changes nothing, and a restart cures it', async () => {
    await until('the processes are older than the last check', async () => {
      const started = await Promise.all(
        lab.pods.map(async ({ pod }) => Date.parse((await pod()).status.containerStatuses[0].state.running.startedAt)),
      );
      return Date.parse((await settled()).checkedAt) > Math.max(...started) + 2000;
    });
    renewalBegan = new Date().toISOString();
    await lab.renewCertificates(1);
    const behind = [lab.controllerManager(1).name, lab.scheduler(1).name];
    expect(await rotawatch('check')).toMatchObject({
      code: 1,
      findings: [{ rule: 'restart-needed', state: 'firing', replicas: behind }],
    });

    await lab.scheduler(1).deleteMirrorPod();
    expect(await settled()).toMatchObject({ findings: [{ rule: 'restart-needed', replicas: behind }], notices: [] });
    expect(await restarts()).toEqual([]);

    await Promise.all([lab.scheduler(1).killContainer(), lab.controllerManager(1).killContainer()]);
    const result = await settled();
    expect(result.findings).toEqual([]);
    expect(
      result.replicas
        .filter(({ restarts }) => restarts === 1)
        .map(({ name }) => name)
        .sort(),
    ).toEqual(behind);
    expect(await restarts()).toHaveLength(2);
  }, 240_000);

  test('wait --newer-than names the node that was not renewed, and ends once it is', async () => {
    const wait = (timeout: string) => rotawatch('wait', '--newer-than', renewalBegan, '--timeout', timeout);
    const late = await until('a poll finishes', () => wait('3s').then((result) => result.holders.length > 0 && result));
    expect(late).toMatchObject({ code: 1, holders: [{ state: 'stale' }, { state: 'current' }] });
    await lab.renewCertificates(0);
    expect(await wait('1m')).toMatchObject({ code: 0, done: true });
  }, 120_000);
});
