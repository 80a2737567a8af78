import { afterEach, expect, test } from '@jest/globals';
import { startTlsServer } from '../lab/workloads/tls-server.ts';
import { leaf } from '../shared/probe/made-up.ts';
import { sceneIn } from './by-command.ts';
import { certificateFor, clusterOf, daysAgo, serviceOf, webhookCalling } from './made-up-proxy.ts';

const scene = sceneIn(() => undefined);
afterEach(scene.clear);

const advertising = (serverAddress: string) => ({ serverAddressByClientCIDRs: [{ serverAddress }] });

const byWebhook = (port: number) =>
  clusterOf(['webhooks'], { validatingwebhookconfigurations: [webhookCalling({ url: `https://127.0.0.1:${port}` })] });

async function byPublishedAddress(port: number) {
  const status = { loadBalancer: { ingress: [{ ip: '127.0.0.1' }] } };
  const service = { ...serviceOf('shop', 'proxy'), status };
  service.spec.ports[0].port = port;
  const ingress = {
    metadata: { namespace: 'shop', name: 'store', creationTimestamp: daysAgo(5) },
    spec: { tls: [{ hosts: ['shop.test'], secretName: 'tls' }], rules: [{ host: 'shop.test' }] },
    status,
  };
  return clusterOf(
    ['ingress'],
    { ingresses: [ingress], services: [service] },
    { shop: await certificateFor('shop.test') },
  );
}

test.each([
  ["a webhook's URL", 'runs here', true, byWebhook, advertising('127.0.0.1:6443')],
  ["a webhook's URL", 'does not say where it runs', false, byWebhook, 403],
  ['a published address', 'runs here', true, byPublishedAddress, advertising('127.0.0.1:6443')],
  ['a published address', 'runs elsewhere', false, byPublishedAddress, advertising('api.invalid:6443')],
  ['a published address', 'does not say where it runs', false, byPublishedAddress, 403],
])('%s on loopback, where the apiserver %s, is dialled: %s', async (_, __, isDialled, clusterAt, reply) => {
  const server = await scene.started(startTlsServer({ certificate: leaf }));
  const cluster = await clusterAt(server.port);
  cluster.replies['/api'] = reply;
  await cluster.check();
  expect(server.connections > 0).toBe(isDialled);
});
