import { expect, test } from '@jest/globals';
import { podTemplate } from '../lab/workloads/pod.ts';
import { madeUp } from '../shared/probe/made-up.ts';

test.each([
  [4, []],
  [5, ['1 further port of the pods that mount shop/web-tls']],
])('of %d TLS ports for one Secret, those that are not dialled are listed', async (count, listed) => {
  const servers = await Promise.all(Array.from({ length: count }, () => madeUp('v1.31.4')));
  const ports = Object.fromEntries(servers.map(({ port }, index) => [`https-${index}`, port]));
  const { metadata, spec } = podTemplate('web', ports, 'web-tls', 'volume');
  const pod = {
    metadata: { ...metadata, namespace: 'shop', name: 'web-0' },
    spec,
    status: { podIP: '127.0.0.1', conditions: [{ type: 'Ready', status: 'True' }] },
  };
  const annotations = { 'service.beta.openshift.io/serving-cert-secret-name': 'web-tls' };
  const service = {
    metadata: { namespace: 'shop', name: 'web', annotations },
    spec: { selector: { app: 'web' }, ports: Object.entries(ports).map(([name, port]) => ({ name, port })) },
  };
  const cluster = await madeUp('v1.31.4', () => ({ '/services': { items: [service] }, '/pods': { items: [pod] } }));
  Object.assign(cluster.spec, { profile: 'none', cover: ['workloads'], skip: ['secrets', 'trust-bundles'] });
  const { notCovered } = await cluster.check();
  expect(notCovered.filter(({ namespace }) => namespace === 'shop').map(({ subject }) => subject)).toEqual(listed);
});
