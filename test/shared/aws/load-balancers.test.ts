import { afterEach, beforeEach, describe, expect, jest, test } from '@jest/globals';
import { awsAccountOf, KEPT_FOR, readAcmCertificate, readLoadBalancer } from '../../../shared/access/load-balancers.ts';
import { type LoadBalancerLab, loadBalancerLab } from '../../lab/load-balancers.ts';
import { ACCOUNT } from '../../lab/moto.ts';
import { createCa, DAY, fromNow, issue, reissue } from '../../lab/pki.ts';
import { useMoto } from './moto.ts';

const moto = useMoto();
const caller = { region: 'us-east-1' };
const ca = await createCa();
const leaf = await issue(ca, { names: ['shop.example.test'] });
const options = (maxAge?: number) => ({ signal: new AbortController().signal, maxAge });
const balancerAt = (name: string, maxAge?: number) => readLoadBalancer(caller, name, options(maxAge));
const certificateAt = (arn: string, maxAge?: number) => readAcmCertificate(caller, arn, options(maxAge));
const failure = (kind: string, words: string) => ({ kind, message: expect.stringContaining(words) });
const pass = (duration: number) => jest.spyOn(Date, 'now').mockReturnValue(Date.now() + duration);
let lab: LoadBalancerLab;

beforeEach(() => {
  lab = loadBalancerLab(moto);
});
afterEach(() => void jest.restoreAllMocks());

test('the account is that of the setting aws, or else of an eks source', () => {
  const source = { type: 'eks', name: 'prod', region: 'eu-west-1', roleArn: 'role' } as const;
  expect(awsAccountOf({ source })).toEqual({ region: 'eu-west-1', roleArn: 'role' });
  expect(awsAccountOf({ source, aws: caller })).toEqual(caller);
  expect(awsAccountOf({ source: { type: 'kubeconfig' } })).toBeUndefined();
});

describe('a load balancer', () => {
  test.each(['application', 'network', 'classic'] as const)('of the type %s has its TLS listeners', async (type) => {
    const [first, second] = [(await lab.certificate(leaf)).arn, (await lab.certificate(leaf)).arn];
    const certificates = type === 'classic' ? [first] : [first, second];
    const { name } = await lab.balancer({ type, dnsName: 'Shop.elb.test', listeners: { 80: [], 443: certificates } });
    for (const written of ['shop.elb.test', 'dualstack.SHOP.elb.test.']) {
      expect(await balancerAt(written)).toMatchObject({
        type,
        name,
        dnsName: 'shop.elb.test',
        region: 'us-east-1',
        listeners: { value: [{ port: 443, certificates }] },
      });
    }
    expect(await balancerAt('other.elb.test')).toBeUndefined();
  });

  test('that is new is found once the listing is old, and one that was deleted is not', async () => {
    const old = await lab.balancer();
    expect(await balancerAt('new.elb.test')).toBeUndefined();
    await old.remove();
    expect(await balancerAt(old.dnsName)).toBeUndefined();
    await lab.balancer({ dnsName: 'new.elb.test' });
    pass(KEPT_FOR.listing);
    expect(await balancerAt('new.elb.test')).toBeDefined();
  });

  test('shows a changed listener at once to a caller that gives maxAge', async () => {
    const [first, second] = [(await lab.certificate(leaf)).arn, (await lab.certificate(leaf)).arn];
    const balancer = await lab.balancer({ listeners: { 443: [first] } });
    const attached = async (maxAge?) => (await balancerAt(balancer.dnsName, maxAge)).listeners.value[0].certificates;
    await attached();
    await balancer.listen(443, [second]);
    expect([await attached(), await attached(0), await attached()]).toEqual([[first], [second], [second]]);
  });

  test('that may not be listed is a failure that names the action', async () => {
    lab.deny();
    await expect(balancerAt('shop.elb.test')).rejects.toMatchObject(
      failure('forbidden', 'elasticloadbalancing:DescribeLoadBalancers'),
    );
  });

  test.each(['DescribeListeners', 'DescribeListenerCertificates'])('is still found without %s', async (action) => {
    const { dnsName } = await lab.balancer({ listeners: { 443: [(await lab.certificate(leaf)).arn] } });
    lab.deny(action);
    expect((await balancerAt(dnsName)).listeners.failure).toMatchObject({
      kind: 'forbidden',
      cause: expect.stringContaining(`elasticloadbalancing:${action}`),
    });
  });
});

describe('a certificate', () => {
  test('that was imported has its chain, and another after a re-import', async () => {
    const held = await lab.certificate(leaf, { changedAt: new Date('2026-01-01') });
    expect(await certificateAt(held.arn)).toMatchObject({
      type: 'imported',
      status: 'ISSUED',
      isRenewed: false,
      changedAt: Date.parse('2026-01-01'),
      chain: [{ sha256: leaf.sha256 }, { sha256: ca.sha256 }],
    });
    await held.replace(await reissue(leaf, { serial: leaf.serial, notAfter: leaf.notAfter }));
    expect((await certificateAt(held.arn, 0)).chain[0].sha256).toBe(held.current.sha256);
  });

  test('that ACM renews has the reason and the records of a renewal that is stuck', async () => {
    const renewal = { status: 'FAILED' as const, reason: 'CAA_ERROR', unvalidated: ['shop.example.test'] };
    const held = await lab.certificate(leaf, { type: 'AMAZON_ISSUED', renewal });
    const record = { name: expect.stringMatching(/^_\w+\.shop/), value: expect.stringContaining('acm-validations') };
    expect(await certificateAt(held.arn)).toMatchObject({
      type: 'public',
      isRenewed: true,
      renewal: { ...renewal, unvalidated: [{ name: 'shop.example.test', record }] },
    });
    await held.replace(await reissue(leaf));
    pass(KEPT_FOR.certificate);
    expect(await certificateAt(held.arn)).toMatchObject({
      chain: [{ sha256: held.current.sha256 }, {}],
      renewal: { status: 'SUCCESS', unvalidated: [] },
    });
  });

  test('that has expired is still read', async () => {
    const expired = await reissue(leaf, { notBefore: fromNow(-9 * DAY), notAfter: fromNow(-DAY) });
    const { arn } = await lab.certificate(expired, { type: 'PRIVATE' });
    expect(await certificateAt(arn)).toMatchObject({ type: 'private', status: 'EXPIRED' });
  });

  test('that is unchanged is described again, and not fetched again', async () => {
    const { arn } = await lab.certificate(leaf);
    for (const maxAge of [0, 0, undefined]) await certificateAt(arn, maxAge);
    expect(lab.calls()).toEqual({ DescribeCertificate: 2, GetCertificate: 1 });
  });

  test.each([
    [`arn:aws:iam::${ACCOUNT}:server-certificate/shop`, 'IAM', {}],
    [`arn:aws:acm:eu-west-1:${ACCOUNT}:certificate/shop`, 'not in us-east-1', {}],
    ['shop', 'not the ARN', {}],
    [`arn:aws:acm:us-east-1:${ACCOUNT}:certificate/shop`, 'no such', { DescribeCertificate: 1 }],
  ])('named %s is absent', async (arn, words, calls) => {
    await expect(certificateAt(arn)).rejects.toMatchObject(failure('absent', words));
    expect(lab.calls()).toEqual(calls);
  });

  test.each(['DescribeCertificate', 'GetCertificate'])('is forbidden without %s', async (action) => {
    const { arn } = await lab.certificate(leaf);
    lab.deny(action);
    await expect(certificateAt(arn)).rejects.toMatchObject(failure('forbidden', `acm:${action}`));
  });
});
