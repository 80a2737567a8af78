import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { type Lab, startLab } from '../lab/index.ts';
import { createCa, DAY, fromNow, HOUR, MINUTE, rootOf } from '../lab/pki.ts';
import { watch } from './watch.ts';

describe('real apiservers laid out as kubeadm', () => {
  let lab: Lab;
  beforeAll(async () => {
    lab = await startLab({ layout: 'kubeadm', apiservers: 2, schedulers: 0 });
  });
  afterAll(() => lab?.stop());
  const clusterCa = () => rootOf(lab.current('service-network'));
  const serve = async (index: number, options = {}) => lab.renewNode(`master-${index}`, options);

  test("one whose certificate lacks the kubeconfig's address is untrusted, and its sibling is not", async () => {
    const rotawatch = await watch(lab);
    await serve(1, { names: ['kubernetes.default.svc'] });
    await rotawatch.check();
    expect(await rotawatch.check(HOUR)).toEqual([`firing certificate-untrusted ${lab.apiserver(1).name}`]);
    expect(rotawatch.result.findings[0].summary).toContain('lacks the name');
    await serve(1);
    expect(await rotawatch.check(5 * MINUTE)).toEqual([]);
  });

  test('an intermediate with one day left is overdue, and then expired', async () => {
    const issuer = await createCa({ commonName: 'short', issuer: clusterCa(), notAfter: fromNow(DAY) });
    await serve(0, { issuer });
    const rotawatch = await watch(lab);
    expect(await rotawatch.check()).toEqual([`firing renewal-overdue ${lab.apiserver(0).name}`]);
    await serve(0, {
      issuer: await createCa({
        commonName: 'gone',
        issuer: clusterCa(),
        notBefore: fromNow(-9 * DAY),
        notAfter: fromNow(-DAY),
      }),
    });
    expect(await rotawatch.check()).toEqual([`firing certificate-expired ${lab.apiserver(0).name}`]);
    expect(rotawatch.result.findings[0].summary).toContain('"CN=gone"');
    await serve(0);
  });

  test('the loopback certificate of each is followed with no configuration', async () => {
    const { result } = await watch(lab);
    const shown = await Promise.all([0, 1].map((index) => lab.apiserver(index).served('apiserver-loopback-client')));
    expect(result.internalCertificates[0].served.map(({ sha256 }) => sha256)).toEqual(
      shown.map(({ sha256 }) => sha256),
    );
  });
});
