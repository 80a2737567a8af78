import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { bundle } from '../cli/run.ts';
import { until } from '../lab/index.ts';
import { describeTier2, type NodeLab, startNodeLab } from '../lab/node/index.ts';
import { SIGNING_REQUESTS } from '../lab/objects.ts';
import { chain, createCa, DAY, fromNow, issue } from '../lab/pki.ts';

const PKI = '/var/lib/kubelet/pki';
const lived = (days) => ({ notBefore: fromNow(-days * DAY), notAfter: fromNow((365 - days) * DAY) });

describeTier2(describe)('real kubelets: master-0 signs its own certificate, and master-1 asks for one', () => {
  let lab: NodeLab;
  beforeAll(async () => {
    lab = await startNodeLab({ nodes: 2, serverTlsBootstrap: [1] });
    const cluster = { name: 'lab', kubeconfig: lab.kubeconfig, profile: 'none', kubeletMetrics: true };
    writeFileSync(
      join(lab.folder, 'rotawatch.yaml'),
      JSON.stringify({ grace: '0s', cover: ['nodes'], state: 'state.db', clusters: [cluster] }),
    );
  }, 400_000);
  afterAll(() => lab?.stop());

  const checkUntil = (what: string, holds: (result) => boolean) =>
    until(
      what,
      async () => {
        const argv = [process.execPath, await bundle(), 'check', '--format', 'json'];
        const [result] = JSON.parse((await lab.exec(argv, { cwd: lab.folder })).stdout).clusters;
        if (holds(result)) return result;
        throw new Error(JSON.stringify([result.findings, result.unknown, result.notCovered]));
      },
      { intervalMs: 1000 },
    );
  const served = ({ certificates }) => certificates.find(({ name }) => name === 'kubelet-serving')?.served ?? [];
  const isHealthy = (result) => result.status === 'compliant' && served(result).length === 2;
  const fires = (rule) => (result) => result.findings.some((each) => each.rule === rule && each.state === 'firing');
  async function install(node: number, name: string, text: string) {
    writeFileSync(join(lab.folder, name), text);
    await lab.onNode(node, ['cp', '--remove-destination', join(lab.folder, name), `${PKI}/${name}`]);
  }

  test('one whose CSR waits is unknown with that cause, and both are compliant once it is approved', async () => {
    const waiting = await checkUntil('the CSR is the cause', ({ unknown }) => /waiting for/.test(unknown[0]?.cause));
    expect(waiting.unknown).toMatchObject([{ subject: 'kubelet on master-1', area: 'nodes' }]);
    const issued = await lab.kubelet(1).approve();
    const result = await checkUntil('both are seen', isHealthy);
    expect(served(result)).toMatchObject([
      { replica: 'master-0', sha256: (await lab.kubelet(0).served()).sha256 },
      { replica: 'master-1', sha256: issued.sha256 },
    ]);
    expect(result.notCovered).toMatchObject([
      { subject: 'the metrics of some kubelets', cause: expect.stringContaining('on master-0, no CA') },
    ]);
  }, 240_000);

  test('an expired self-signed certificate outlives a restart, and the remedy replaces it', async () => {
    const expired = await issue(await createCa({ commonName: 'master-0-ca@1', ...lived(366) }), lived(366));
    await install(0, 'kubelet.crt', chain(expired));
    await install(0, 'kubelet.key', expired.key);
    await lab.restartKubelet(0);
    const { findings } = await checkUntil('it has expired', fires('certificate-expired'));
    expect(findings).toMatchObject([{ area: 'nodes', replicas: ['master-0'] }]);

    const [, removal] = /\$ sudo (rm .*) && sudo systemctl restart kubelet/.exec(findings[0].remedy);
    await lab.onNode(0, removal.split(' '));
    await lab.restartKubelet(0);
    await checkUntil('it is repaired', isHealthy);
  }, 240_000);

  test('a client certificate whose CSRs are denied is a finding until it is renewed', async () => {
    const file = (name) => readFileSync(join(lab.folder, 'master-0/kubernetes/pki', name), 'utf8');
    const identity = { commonName: 'system:node:master-1', organizations: ['system:nodes'] };
    const old = await issue({ cert: file('ca.crt'), key: file('ca.key') }, { ...identity, ...lived(340) });
    const bindings = '/apis/rbac.authorization.k8s.io/v1/clusterrolebindings';
    const approval = (await lab.api('GET', bindings)).items.find(
      ({ roleRef, subjects }) => roleRef.name.endsWith(':selfnodeclient') && subjects?.[0].name === 'system:nodes',
    );
    await lab.api('DELETE', `${bindings}/${approval.metadata.name}`);
    await install(1, 'kubelet-client-old.pem', `${old.cert}\n${old.key}`);
    // A kubelet cannot store a renewal unless this is a link.
    await lab.onNode(1, ['ln', '-sf', `${PKI}/kubelet-client-old.pem`, `${PKI}/kubelet-client-current.pem`]);
    await lab.restartKubelet(1);

    const deny = async () => {
      const conditions = [{ type: 'Denied', status: 'True', reason: 'Test' }];
      for (const { metadata, status } of (await lab.api('GET', SIGNING_REQUESTS)).items)
        if (!status.conditions)
          await lab.api('PATCH', `${SIGNING_REQUESTS}/${metadata.name}/approval`, { status: { conditions } });
    };
    const denying = setInterval(() => deny().catch(() => {}), 1000);
    const { findings } = await checkUntil('renewals fail', fires('renewal-overdue')).finally(() =>
      clearInterval(denying),
    );
    expect(findings).toMatchObject([
      { replicas: ['master-1'], summary: 'The kubelet on master-1 keeps failing to renew its client certificate.' },
    ]);

    await lab.api('POST', bindings, { ...approval, metadata: { name: approval.metadata.name } });
    await lab.restartKubelet(1);
    await checkUntil('it is renewed', isHealthy);
  }, 400_000);
});
