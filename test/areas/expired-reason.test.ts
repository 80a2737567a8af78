import { describe, expect, test } from '@jest/globals';
import { remedyLines } from '../../shared/model/remedy-text.ts';
import { chain, DAY, HOUR, MINUTE } from '../lab/pki.ts';
import { condition } from '../lab/workloads/cert-manager.ts';
import { ca, injectedWebhook, leafOfAge, managedCluster } from './made-up-certificates.ts';

const REASON = 'Vault answered 403';
const RENEW = 'renew -n shop web';
const expiredOf = ({ findings }) => findings.filter(({ rule }) => rule === 'certificate-expired');
const WITH_REASON = { summary: expect.stringContaining(REASON), remedy: expect.stringContaining(RENEW) };

/** Its certificate has an hour left, and its renewal has failed. */
async function failing(settings, more = []) {
  const cluster = await managedCluster(await leafOfAge(90 * DAY - HOUR), settings, more);
  cluster.request(REASON, { failures: 3 });
  expect((await cluster.check()).firing).toMatchObject([{ rule: 'renewal-overdue', ...WITH_REASON }]);
  return cluster;
}

describe.each([false, true])('with Secrets read: %s', (secrets) => {
  test.each([
    ['a Service', () => []],
    ['a webhook', () => [injectedWebhook(ca)]],
  ])("the expiry of %s has the issuer's reason and cert-manager's remedy, also in its notice", async (_, more) => {
    const result = await (await failing({ secrets }, more())).check(2 * HOUR);
    expect(expiredOf(result)).toMatchObject([WITH_REASON]);
    const [{ finding }] = result.told.filter(({ kind }) => kind === 'firing');
    expect({ ...finding, remedy: remedyLines(finding.remedy).join('\n') }).toMatchObject(WITH_REASON);
  });

  test('the reason stays when the Secret is deleted in an attempt to repair it', async () => {
    const cluster = await failing({ secrets });
    await cluster.check(2 * HOUR);
    cluster.remove('Secret', 'web-tls');
    const { status } = cluster.find('Certificate', 'web');
    status.notBefore = status.notAfter = status.renewalTime = undefined;
    status.conditions[0] = condition('Ready', false, 'DoesNotExist', 'Secret does not exist');
    expect(expiredOf(await cluster.check(MINUTE))).toMatchObject([WITH_REASON]);
  });

  test('the reason stays while the Certificate cannot be read', async () => {
    const cluster = await failing({ secrets });
    await cluster.check(2 * HOUR);
    cluster.denied.add('certificates');
    expect(expiredOf(await cluster.check(MINUTE))).toMatchObject([WITH_REASON]);
  });

  test('a pod with a still older certificate is not told to load one that has expired too', async () => {
    const cluster = await managedCluster(await leafOfAge(90 * DAY - HOUR), { secrets });
    cluster.served['web-1'] = chain(await leafOfAge(91 * DAY));
    cluster.request(REASON, { failures: 3 });
    await cluster.check();
    expect(expiredOf(await cluster.check(2 * HOUR))).toMatchObject([WITH_REASON, WITH_REASON]);
  });

  test('a pod whose certificate has expired beside a good Secret is told to load that, and gets no reason', async () => {
    const cluster = await managedCluster(await leafOfAge(90 * DAY - HOUR), { secrets });
    await cluster.check();
    cluster.issue(await leafOfAge(0), ['web-0']);
    const [{ summary, remedy }] = expiredOf(await cluster.check(2 * HOUR));
    expect(summary).not.toContain('cert-manager');
    expect(remedy).toContain('create web-1 anew');
  });
});
