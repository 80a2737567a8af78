import { describe, expect, test } from '@jest/globals';
import { createCa, DAY, fromNow, HOUR, issue } from '../lab/pki.ts';
import { forecastFrom, riskAt, risksIn } from '../shared/report/forecast-of.ts';
import { HOST, injectedWebhook, issuedObjects, leafOfAge, managedCluster } from './made-up-certificates.ts';

const NAME = 'shop/web-tls';
const caWith = (daysLeft: number, more = {}) =>
  createCa({ commonName: 'shop-ca', notBefore: fromNow(-400 * DAY), notAfter: fromNow(daysLeft * DAY), ...more });

async function stored(cluster, after = 0) {
  await cluster.check(after);
  return cluster.options.store.load();
}

describe.each([false, true])('with Secrets read: %s', (secrets) => {
  test.each([
    ['before its leaf', 70, true],
    ['after its leaf and within the period', 85, true],
    ['after the period', 95, false],
  ])('the CA of a Certificate ends %s', async (_, daysLeft, isRisk) => {
    const ca = await caWith(daysLeft);
    const state = await stored(await managedCluster(await leafOfAge(10 * DAY, ca), { secrets }));
    expect(risksIn(state)).toEqual(isRisk ? [riskAt('ca-ends-first', NAME, ca.notAfter)] : []);
  });

  test('a CA that ends after the period and before its leaf is told, and is not counted in the period', async () => {
    const ca = await caWith(200);
    const leaf = await issue(ca, { names: [HOST], notAfter: fromNow(300 * DAY) });
    expect(forecastFrom(await stored(await managedCluster(leaf, { secrets })))).toMatchObject({
      riskCount: 0,
      risks: [{ at: ca.notAfter.getTime(), summary: expect.stringContaining('before the certificate does') }],
    });
  });

  test.each([
    ['a private CA', false, 1],
    ['a public CA, which brings the next one', true, 0],
  ])('an intermediate of %s outlasts its leaf and ends within the period', async (_, ctTimestamps, count) => {
    const intermediate = await caWith(85, { commonName: 'issuing', issuer: await caWith(3000) });
    const leaf = await issue(intermediate, { names: [HOST], notAfter: fromNow(60 * DAY), ctTimestamps });
    expect(risksIn(await stored(await managedCluster(leaf, { secrets })))).toHaveLength(count);
  });

  test('a CA is no risk once its successor is trusted and the leaf is due before its end', async () => {
    const [old, next] = [await caWith(70), await caWith(3000)];
    const leaf = await leafOfAge(10 * DAY, old);
    const risksWith = async (...cas) =>
      risksIn(await stored(await managedCluster(leaf, { secrets }, [injectedWebhook(...cas)])));
    expect(await risksWith(old)).toHaveLength(1);
    expect(await risksWith(old, next)).toEqual([]);
  });

  test.each([
    ['just before its CA, and then not until that CA has ended', 30, 1],
    ['after its CA', 10, 0],
  ])('a leaf is due %s', async (_, age, count) => {
    const ca = await caWith(75);
    const cluster = await managedCluster(await leafOfAge(age * DAY, ca), { secrets }, issuedObjects(ca, 1, 'ca'));
    expect(risksIn(await stored(cluster))).toHaveLength(count);
  });

  test('risks stay while no pod is ready', async () => {
    const cluster = await managedCluster(await leafOfAge(10 * DAY), { secrets });
    cluster.remove('Certificate', 'web');
    const before = risksIn(await stored(cluster));
    for (const { kind, status } of cluster.items) if (kind === 'Pod') status.conditions[0].status = 'False';
    expect([before.length, risksIn(await stored(cluster, HOUR))]).toEqual([1, before]);
  });

  test("a failure to list cert-manager's Certificates does not make their Secrets unrenewed", async () => {
    const leaf = await leafOfAge(10 * DAY);
    const cluster = await managedCluster(leaf, { secrets }, [injectedWebhook(leaf.issuer)]);
    expect(risksIn(await stored(cluster))).toEqual([]);
    cluster.denied.add('certificates');
    expect(risksIn(await stored(cluster, HOUR))).toEqual([]);
    cluster.denied.delete('certificates');
    cluster.remove('Certificate', 'web');
    expect(risksIn(await stored(cluster, HOUR))).toMatchObject([expect.stringContaining('no-known-renewer')]);
  });
});
