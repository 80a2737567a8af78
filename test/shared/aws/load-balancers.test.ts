import { afterEach, beforeEach, describe, expect, jest, test } from '@jest/globals';
import { awsAccountOf, KEPT_FOR, readAcmCertificate, readLoadBalancer } from '../../../shared/access/load-balancers.ts';
import { FAILURE_KEPT_FOR } from '../../../shared/aws/read-cache.ts';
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

  test('that is new or classic is listed again for a caller that gives maxAge', async () => {
    const { arn } = await lab.certificate(leaf);
    expect(await balancerAt('new.elb.test')).toBeUndefined();
    const balancer = await lab.balancer({ type: 'classic', dnsName: 'new.elb.test' });
    expect((await balancerAt('new.elb.test', 0)).listeners.value).toEqual([]);
    await balancer.listen(443, [arn]);
    expect((await balancerAt('new.elb.test', 0)).listeners.value).toHaveLength(1);
  });

  test('shows a changed listener at once to a caller that gives maxAge, with no new listing', async () => {
    const [first, second] = [(await lab.certificate(leaf)).arn, (await lab.certificate(leaf)).arn];
    const balancer = await lab.balancer({ listeners: { 443: [first] } });
    const attached = async (maxAge?) => (await balancerAt(balancer.dnsName, maxAge)).listeners.value[0].certificates;
    await attached();
    await balancer.listen(443, [second]);
    expect([await attached(), await attached(0), await attached()]).toEqual([[first], [second], [second]]);
    expect(lab.calls().DescribeLoadBalancers).toBe(1);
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

describe('the calls of a fleet', () => {
  const numbers = (count: number) => [...Array(count).keys()];

  test('are one listing for all clusters and made-up names, and none in the next minute', async () => {
    const shared = (await lab.certificate(leaf)).arn;
    const balancers = [];
    for (const _ of numbers(6)) {
      balancers.push(await lab.balancer({ listeners: { 80: [], 443: [shared, (await lab.certificate(leaf)).arn] } }));
    }
    async function check({ dnsName }, cluster: number) {
      await Promise.all(numbers(100).map((n) => balancerAt(`made-up-${cluster}-${n}.elb.test`)));
      const [{ certificates }] = (await balancerAt(dnsName)).listeners.value;
      await Promise.all(certificates.map((arn) => certificateAt(arn)));
    }
    async function round() {
      lab.resetCalls();
      await Promise.all(balancers.map(check));
      return lab.calls();
    }
    const listing = { DescribeLoadBalancers: 1, 'classic:DescribeLoadBalancers': 1 };
    const listeners = { ...listing, DescribeListeners: 6, DescribeListenerCertificates: 6 };
    expect(await round()).toEqual({ ...listeners, DescribeCertificate: 7, GetCertificate: 7 });
    expect(await round()).toEqual({});
    pass(KEPT_FOR.listing);
    expect(await round()).toEqual(listing);
    pass(KEPT_FOR.certificate);
    expect(await round()).toEqual({ ...listeners, DescribeCertificate: 7 });
  });

  test('go through every page, and ask again for only the one that was throttled', async () => {
    const { dnsName } = await lab.balancer();
    const emptyPage = (marker: string) =>
      `<DescribeLoadBalancersResponse><DescribeLoadBalancersResult><LoadBalancers/><NextMarker>${marker}</NextMarker></DescribeLoadBalancersResult></DescribeLoadBalancersResponse>`;
    const markers: string[] = [];
    lab.stop();
    moto.intercept(async (request) => {
      const query = new URLSearchParams(request.body);
      if (query.get('Version') !== '2015-12-01' || request.action !== 'DescribeLoadBalancers') return undefined;
      markers.push(query.get('Marker'));
      if (markers.length === 1) return { status: 200, body: emptyPage('second') };
      if (markers.length === 2) return { status: 429 };
      const member = `<member><LoadBalancerName>a</LoadBalancerName><LoadBalancerArn>a</LoadBalancerArn><DNSName>${dnsName}</DNSName></member>`;
      return {
        status: 200,
        body: emptyPage('').replace('<LoadBalancers/>', `<LoadBalancers>${member}</LoadBalancers>`),
      };
    });
    moto.intercept(({ action }) => (action === 'DescribeListeners' ? { status: 403 } : undefined));
    expect(await balancerAt(dnsName)).toMatchObject({ name: 'a' });
    expect(markers).toEqual([null, 'second', 'second']);
  });

  test.each(['DescribeListeners', 'GetCertificate'])('outlast a throttled %s', async (action) => {
    const { arn } = await lab.certificate(leaf);
    const { dnsName } = await lab.balancer({ listeners: { 443: [arn] } });
    lab.throttle(action, 1);
    expect((await balancerAt(dnsName)).listeners.value).toHaveLength(1);
    expect((await certificateAt(arn)).arn).toBe(arn);
    expect(lab.calls()[action]).toBe(2);
  });

  test('that one check had no time for are the only ones of the next', async () => {
    const arns: string[] = [];
    for (const _ of numbers(8)) arns.push((await lab.certificate(leaf)).arn);
    const first = new AbortController();
    const reads = arns.map((arn) => readAcmCertificate(caller, arn, { signal: first.signal }));
    await Promise.any(reads);
    first.abort();
    const left = (await Promise.allSettled(reads)).filter(({ status }) => status === 'rejected');
    expect(left[0]).toMatchObject({ reason: failure('broken', 'time ran out') });
    // A call that was on its way is counted before this one is answered.
    await balancerAt('any.elb.test');
    lab.resetCalls();
    await Promise.all(arns.map((arn) => certificateAt(arn)));
    expect(lab.calls().DescribeCertificate).toBe(left.length);
  });

  test('go on for one cluster when another that shares them runs out of time', async () => {
    const { arn } = await lab.certificate(leaf);
    const hurried = new AbortController();
    const reads = Promise.allSettled([readAcmCertificate(caller, arn, { signal: hurried.signal }), certificateAt(arn)]);
    hurried.abort();
    expect(await reads).toMatchObject([{ status: 'rejected' }, { status: 'fulfilled' }]);
    expect(lab.calls()).toEqual({ DescribeCertificate: 1, GetCertificate: 1 });
  });

  test('that are refused are made once a minute, and work again after the grant', async () => {
    const { dnsName } = await lab.balancer();
    const grant = lab.deny();
    for (const _ of numbers(3)) await expect(balancerAt(dnsName)).rejects.toMatchObject({ kind: 'forbidden' });
    expect(lab.calls().DescribeLoadBalancers).toBe(1);
    grant();
    pass(FAILURE_KEPT_FOR);
    expect(await balancerAt(dnsName)).toBeDefined();
  });

  test('assume a role once, and name it if that is refused', async () => {
    const withRole = (name: string) => ({ ...caller, roleArn: `arn:aws:iam::${ACCOUNT}:role/${name}` });
    const { dnsName } = await lab.balancer();
    expect(await readLoadBalancer(withRole('reader'), dnsName, options())).toBeDefined();
    expect(moto.requests.filter(({ action }) => action === 'AssumeRole')).toHaveLength(1);

    const body = '<ErrorResponse><Error><Type>Sender</Type><Code>AccessDenied</Code></Error></ErrorResponse>';
    moto.intercept(({ action }) => (action === 'AssumeRole' ? { status: 403, body } : undefined));
    await expect(readLoadBalancer(withRole('other'), dnsName, options())).rejects.toMatchObject(
      failure('forbidden', `sts:AssumeRole on ${withRole('other').roleArn}`),
    );
  });
});
