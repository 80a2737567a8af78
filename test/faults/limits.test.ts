import { gzipSync } from 'node:zlib';
import { describe, expect, test } from '@jest/globals';
import { LIMITS } from '../../shared/model/limits.ts';
import * as faults from '../lab/faults/faults.ts';
import { type Fault, passBytes, startProxy } from '../lab/faults/proxy.ts';
import { causes, kept, startChecker } from './checker.ts';
import { endpointAt, secretWith, serving, tinyCluster } from './tiny-cluster.ts';

const MIB = 2 ** 20;
const GZIP = { 'content-encoding': 'gzip' };
const times = <T>(length: number, make: (index: number) => T) => Array.from({ length }, (_, index) => make(index));
const json = (value: unknown) => faults.body(gzipSync(JSON.stringify(value)), GZIP);
/** Four GiB once inflated. */
const bomb = (piece: string) => faults.body(Buffer.concat(Array(4096).fill(gzipSync(Buffer.alloc(MIB, piece)))), GZIP);

const named = (count: number, names: (index: number) => string[] = () => []) => ({
  '/apiservers/cluster': {
    spec: {
      servingCerts: {
        namedCertificates: times(count, (index) => ({
          names: names(index),
          servingCertificate: { name: `s${index}` },
        })),
      },
    },
  },
});
const pod = (index: number, port: number, annotations = {}) => ({
  metadata: {
    name: `p${index}`,
    labels: { app: 'openshift-kube-apiserver', apiserver: 'true', component: 'kube-apiserver' },
    annotations,
  },
  spec: { nodeName: `n${index}`, containers: [{ name: 'kube-apiserver', ports: [{ containerPort: port }] }] },
  status: { podIP: '127.0.0.1' },
});

/** The checker's heap is capped, and a refusal that came too late would have the deadline as its cause. */
async function refusals(
  fault: Fault,
  path: RegExp,
  { objects = {}, profile = 'kubeadm', http2 = true } = {},
): Promise<string[]> {
  const cluster = await tinyCluster({ objects, http2 });
  cluster.inject(fault, { path });
  const checker = startChecker();
  const { unknown } = await checker.check(cluster.spec({}, { profile, timeout: 60_000 }));
  checker.close();
  // This cluster has no apiserver that could be seen.
  return [...new Set(unknown.flatMap(({ code, cause }) => (code === 'never-seen' ? [] : cause)))];
}

const ONE_REPLY = 'the reply is larger than the limit of 16 MiB';
const ALL_REPLIES = "the API's replies together need more memory than the limit of 128 MiB";
const LONG_LIST = 'the list is longer than the limit of 20000 items or 200 pages';

describe('a reply of the API', () => {
  const more = { continue: 'more' };
  test.each([
    ['a gzip bomb', () => bomb(' '), ONE_REPLY],
    ['an endless body', () => faults.endless(' '), ONE_REPLY],
    ['millions of tiny values', () => faults.body(`{"items":[],"x":[${'{},'.repeat(5e6)}{}]}`), ALL_REPLIES],
    ['too many items', () => json({ items: times(LIMITS.listItems + 1, (index) => pod(index, 1)) }), LONG_LIST],
    ['pages without end', () => json({ items: [], metadata: more }), LONG_LIST],
    [
      'large pages without end',
      () => json({ items: [pod(0, 1, { x: 'x'.repeat(8 * MIB) })], metadata: more }),
      ALL_REPLIES,
    ],
    [
      'too many replicas',
      () => json({ items: times(LIMITS.replicas + 1, (index) => pod(index, 1)) }),
      'it lists 5001 replicas, more than the limit of 5000',
    ],
  ])('with %s is refused', async (_, fault, cause) => expect(await refusals(fault(), /pods/)).toEqual([cause]));

  test.each([true, false])('many large ones at once are refused (HTTP/2: %s)', async (http2) => {
    const options = { objects: named(64), profile: 'openshift', http2 };
    expect(await refusals(faults.endless(' '), /secrets/, options)).toContain(ALL_REPLIES);
  });

  test('with too many certificates is refused', async () => {
    const options = { objects: named(LIMITS.certificates + 1), profile: 'openshift' };
    expect(await refusals({}, /^$/, options)).toEqual(['there are more than the limit of 5000']);
  });

  test('with a Secret larger than Kubernetes allows is refused', async () => {
    const secret = json(secretWith({ 'tls.crt': serving.cert.repeat(4000) }));
    expect(await refusals(secret, /secrets\/s0/, { objects: named(1), profile: 'openshift' })).toEqual([
      'it is larger than the limit of 1 MiB',
    ]);
  });
});

test.each([
  ['a gzip bomb', () => bomb('series_of_no_use 1000000000000\n'), 'limit of 128 MiB'],
  ['an endless body', () => faults.endless('series_of_no_use 1\n'), 'limit of 128 MiB'],
  ['an endless gzipped body', () => faults.endless('series_of_no_use 1\n', { gzip: true }), 'limit of 128 MiB'],
  ['an endless line', () => faults.endless('x'), 'limit of 64 KiB'],
])('metrics with %s are refused', async (_, fault, cause) => {
  const cluster = await tinyCluster();
  const spec = cluster.spec({}, { ...endpointAt([cluster.address]), timeout: 60_000 });
  const checker = startChecker();
  cluster.inject(faults.body('up 1\n'), { path: /metrics/ });
  const { stored } = await checker.check(spec);
  cluster.inject(fault(), { path: /metrics/ });
  expect(causes((await checker.check(spec, stored)).unknown)).toEqual([expect.stringContaining(cause)]);
  checker.close();
});

test('a workload whose replicas serve too many certificates in all is unknown, and the limit is named', async () => {
  const replica = await tinyCluster();
  const objects = {
    ...named(200, (index) => [`c${index}.test`]),
    '/openshift-kube-apiserver/pods': { items: times(200, (index) => pod(index, replica.port)) },
  };
  const cluster = await tinyCluster({ objects });
  const checker = startChecker();
  const { unknown } = await checker.check(cluster.spec({}, { profile: 'openshift', timeout: 3000 }));
  checker.close();
  expect(causes(unknown)).toContainEqual(expect.stringContaining('more than the limit of 20000, so only'));
});

test('hundreds of names do not mean hundreds of connections at once', async () => {
  const replica = await tinyCluster();
  const counter = kept(await startProxy({}));
  let [open, most] = [0, 0];
  const struck = counter.inject({
    connection(socket) {
      most = Math.max(most, ++open);
      // The far end may hang up first, and then this side closes without an end.
      passBytes(
        socket.once('end', () => open--).once('close', () => socket.readableEnded || open--),
        replica.port,
      );
    },
  });
  const objects = {
    ...named(20, (index) => times(LIMITS.namesForCertificate, (name) => `n${name}.c${index}.test`)),
    '/openshift-kube-apiserver/pods': { items: [pod(0, counter.port)] },
  };
  const cluster = await tinyCluster({ objects });
  await startChecker().check(cluster.spec({}, { profile: 'openshift', timeout: 60_000 }));
  expect(struck.hits).toBeGreaterThanOrEqual(320);
  expect(most).toBeLessThan(100);
});
