import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:https';
import { connect } from 'node:net';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { createCa, issue } from '../lab/pki.ts';
import { LOOPBACK, listen } from '../lab/ports.ts';
import { startReceiver } from '../shared/notify/receiver.ts';
import { type SmallCluster, startSmallCluster } from '../shared/store/small-cluster.ts';
import { newHome } from './run.ts';

const home = newHome();
let cluster: SmallCluster;
let receiver: Awaited<ReturnType<typeof startReceiver>>;
beforeAll(async () => {
  [cluster, receiver] = await Promise.all([startSmallCluster(home.folder), startReceiver()]);
});
afterAll(() => Promise.all([cluster.stop(), receiver.close()]).then(home.remove));

function configure(webhooks: object[]) {
  const { source, endpoints } = cluster.spec('prod');
  const [{ name, component, serverName, addresses }] = endpoints;
  const prod = {
    name: 'prod',
    kubeconfig: source.path,
    profile: 'none',
    endpoints: [{ name, component, serverName, addresses }],
  };
  home.write('rotawatch.yaml', JSON.stringify({ grace: '0s', notify: { webhooks }, clusters: [prod] }));
}

test('outbox shows what waits and what is parked, sends the parked again, and drops the rest', async () => {
  const [picky, down] = ['picky', 'down'].map((path) => ({ format: 'json', url: `${receiver.url}/${path}` }));
  configure([picky, down]);
  receiver.answer = ({ path }) => (path === '/picky' ? 422 : 503);
  cluster.disagree(true);
  expect((await home.run(['check'])).code).toBe(1);

  const { stdout } = await home.run(['outbox']);
  expect(stdout).toMatch(
    /1 notice waiting for webhook 2 \(json\), id json-\w+\n +Cause: +HTTP 503.*\n.*\n +prod +firing +replicas-disagree/,
  );
  expect(stdout).toMatch(/1 notice parked for webhook 1 \(json\).*\n +Cause: +HTTP 422/);
  expect(await home.run(['outbox', 'retry'])).toMatchObject({ code: 3, stderr: expect.stringContaining('HTTP 422') });

  receiver.answer = ({ path }) => (path === '/picky' ? 200 : 503);
  configure([picky]);
  expect(await home.run(['outbox', 'retry'])).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('Sent 1 notice.'),
  });
  expect(receiver.taken.map(({ body }) => JSON.parse(body).notices[0].kind)).toEqual(['firing']);

  const { notices } = JSON.parse((await home.run(['outbox', 'list', '--format', 'json'])).stdout);
  expect(notices).toMatchObject([
    { state: 'waiting', cluster: 'prod', cause: expect.stringContaining('does not have this channel') },
  ]);
  const [{ channelId }] = notices;
  expect(await home.run(['outbox', 'drop', '--channel', 'nope'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(channelId),
  });
  expect((await home.run(['outbox', 'drop', '--channel', channelId])).stderr).toBe(
    `Dropped 1 notice for ${channelId}.\n`,
  );
  expect((await home.run(['outbox', 'list'])).stdout).toBe('No notice is waiting or parked.\n');
});

test('a webhook is reached through HTTPS_PROXY, which sees no secret', async () => {
  const ca = await createCa();
  const { cert, key } = await issue(ca, { names: ['hooks.example.test'] });
  const seen = { byProxy: [], byWebhook: [] };
  const webhook = await listen(
    createServer({ cert, key }, (request, reply) =>
      reply.end(String(seen.byWebhook.push(request.headers.authorization))),
    ),
  );
  const proxy = await listen(
    createHttpServer().on('connect', ({ url, headers }, socket) => {
      seen.byProxy.push([url, headers.authorization, headers['proxy-authorization']]);
      const onward = connect(webhook.port, LOOPBACK).on('error', () => socket.destroy());
      socket.on('error', () => onward.destroy()).write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(onward).pipe(socket);
    }),
  );
  configure([{ format: 'json', url: 'https://hooks.example.test/a', headers: { Authorization: { env: 'TOKEN' } } }]);
  const env = {
    ...{ HTTPS_PROXY: `http://via:word@${LOOPBACK}:${proxy.port}`, NO_PROXY: '', no_proxy: '' },
    ...{ TOKEN: 'Bearer abc', NODE_EXTRA_CA_CERTS: home.write('ca.pem', ca.cert) },
  };
  const ran = await home.run(['test-alert'], env).finally(() => Promise.all([proxy.close(), webhook.close()]));
  expect(ran).toMatchObject({ code: 0, stderr: '' });
  expect(seen).toEqual({
    byProxy: [['hooks.example.test:443', undefined, `Basic ${btoa('via:word')}`]],
    byWebhook: ['Bearer abc'],
  });
});
