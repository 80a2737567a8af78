import { expect, test } from '@jest/globals';
import { createCa, HOUR } from '../lab/pki.ts';
import { ca, madeUp } from '../shared/probe/made-up.ts';

const mapIn = (namespace: string, name: string, cas: string, labels = {}) => ({
  metadata: { namespace, name, labels },
  data: { 'ca.crt': cas },
});

test("a tenant's ConfigMap with the name of a Bundle's source does not hide a copy that is behind", async () => {
  const both = `${ca.cert}\n${(await createCa({ commonName: 'next' })).cert}`;
  const sources = [mapIn('trust', 'roots', ca.cert)];
  const copy = mapIn('a', 'shared', ca.cert, { 'trust.cert-manager.io/bundle': 'shared' });
  const spec = { sources: [{ configMap: { name: 'roots', key: 'ca.crt' } }], target: { configMap: { key: 'ca.crt' } } };
  const cluster = await madeUp('v1.31.4', () => ({
    '': { items: [] },
    '/version': { gitVersion: 'v1.31.4' },
    '/kube-root-ca.crt': 404,
    reviews: { status: { allowed: true } },
    '/bundles': { items: [{ metadata: { name: 'shared' }, spec }] },
    'labelSelector=trust.cert-manager.io/bundle': { items: [copy] },
    'metadata.name=roots': { items: sources },
  }));
  Object.assign(cluster.spec, { profile: 'none', cover: ['workloads'] });
  await cluster.check();
  sources.push(mapIn('z', 'roots', ca.cert));
  sources[0].data['ca.crt'] = both;
  await cluster.check(HOUR);
  await cluster.check(2 * HOUR);
  expect(cluster.sent).toEqual(['firing trust-not-reflected']);
  copy.data['ca.crt'] = both;
  await cluster.check(HOUR);
  expect(cluster.sent).toEqual(['firing trust-not-reflected', 'resolved trust-not-reflected']);
});
