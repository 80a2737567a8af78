import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { openStore } from '../../shared/store/open.ts';
import { startLab } from '../lab/index.ts';
import { until } from '../lab/wait.ts';
import { asffProblems } from '../shared/report/asff-schema.ts';
import { fill, healthy, incidentC, OLD } from '../shared/report/records.ts';
import { newHome } from './run.ts';

const home = newHome();
const cleanUps = [home.remove];
afterAll(() => Promise.all(cleanUps.map((cleanUp) => cleanUp())));

const json = async (...args) => JSON.parse((await home.run([...args, '--format', 'json'])).stdout);

test('inventory and ASFF come from the stored results, with no cluster in reach', async () => {
  const now = Date.now();
  const store = await openStore({ file: join(home.folder, 'fleet.db') });
  await fill(store, [incidentC('prod', { now }), healthy('dev', { now })]);
  await store.close();
  const { clusters } = await json('inventory', '--state', 'fleet.db', '--cluster', 'prod');
  expect(clusters).toMatchObject([{ name: 'prod', certificates: [{ stale: false }, { stale: true }] }]);

  const inventory = (...args) => home.run(['inventory', '--state', 'fleet.db', '--cluster', 'prod', ...args]);
  const found = await inventory('--find', `serial=${OLD.serial}`, '--find', 'gone.example', '--area', 'control-plane');
  expect(found).toMatchObject({ code: 0, stdout: expect.stringMatching(/superseded.*"gone.example".*1 matching/s) });
  const none = await inventory('--find', 'gone.example', '-o', 'csv');
  expect(none).toMatchObject({ code: 0, stderr: expect.stringContaining('No certificate that was seen matches') });
  expect(await inventory('--namespace', 'nowhere')).toMatchObject({ code: 2, stdout: '' });
  await inventory('-o', 'prod.cdx.json');
  expect(JSON.parse(readFileSync(join(home.folder, 'prod.cdx.json'), 'utf8')).bomFormat).toBe('CycloneDX');

  const status = await home.run(['status', '--state', 'fleet.db', '-o', 'asff'], { AWS_ACCOUNT_ID: '111122223333' });
  expect(status.code).toBe(1);
  expect(JSON.parse(status.stdout)).toMatchObject([{ AwsAccountId: '111122223333', Compliance: { Status: 'FAILED' } }]);
  expect(await asffProblems(JSON.parse(status.stdout))).toEqual([]);
});

test('inventory --cover auto takes a stored result only if the credential could list no more', async () => {
  const now = Date.now();
  const store = await openStore({ file: join(home.folder, 'areas.db') });
  const areasOff = ['etcd'];
  await fill(store, [
    healthy('denied', { now, areasOff, areasDenied: areasOff }),
    healthy('narrow', { now, areasOff }),
  ]);
  await store.close();
  const inventory = (name) => home.run(['inventory', '--state', 'areas.db', '--cluster', name, '--cover', 'auto']);
  expect(await inventory('denied')).toMatchObject({ code: 0, stdout: expect.stringContaining('1 proven') });
  // It looks now, and has no way into a cluster.
  expect(await inventory('narrow')).toMatchObject({ code: 2, stdout: '' });
});

test('on a real kubeadm control plane, inventory looks without storing, and a renewal is one rotation', async () => {
  const lab = await startLab({ layout: 'kubeadm', apiservers: 1, schedulers: 0 });
  cleanUps.push(() => lab.stop());
  const { name, node } = lab.apiserver(0);
  const servedIn = ({ clusters }) =>
    clusters[0].certificates.find(({ servedBy, names }) => servedBy.includes(name) && names.includes('kubernetes'));
  const old = servedIn(await json('inventory', '--kubeconfig', lab.kubeconfig));
  expect(old).toMatchObject({
    area: 'control-plane',
    subject: expect.stringContaining('CN='),
    keyType: expect.stringMatching(/^(RSA|ECDSA) /),
    owner: 'control-plane',
    renewer: { kind: 'distribution', name: 'kubeadm' },
    negotiated: [{ protocol: 'TLSv1.3', cipher: expect.stringMatching(/^TLS_/), keyExchange: 'x25519' }],
  });
  expect(await home.run(['inventory'])).toMatchObject({ code: 2, stderr: expect.stringContaining('no state') });

  await home.run(['check', '--kubeconfig', lab.kubeconfig]);
  await lab.renewNode(node);
  const renewed = await until('the new certificate is served', async () => {
    await home.run(['check', '--kubeconfig', lab.kubeconfig]);
    const served = servedIn(await json('inventory'));
    return served.sha256 !== old.sha256 && served;
  });
  expect((await json('report')).clusters[0].rotations).toMatchObject([
    { replica: name, from: { sha256: old.sha256 }, to: { sha256: renewed.sha256 }, verdict: 'in-time' },
  ]);
});
