import { expect, test } from '@jest/globals';
import { DAY, MINUTE } from '../../../shared/model/time.ts';
import { fromNow, issue } from '../../lab/pki.ts';
import { ca, leaf, madeUp, podsOf } from './made-up.ts';

const VERSION = 'v1.31.4';

/** A ready pod, which answers on this port of 127.0.0.1 or not at all. */
const pod = (name: string, containerPort: number, startedAt = fromNow(-DAY)) => ({
  metadata: { name },
  spec: { containers: [{ name: 'web', ports: [{ name: 'https', containerPort }] }] },
  status: {
    podIP: '127.0.0.1',
    conditions: [{ type: 'Ready', status: 'True' }],
    containerStatuses: [{ name: 'web', state: { running: { startedAt } } }],
  },
});

/** A cluster that gives these lists of pods in turn, and then keeps to the last. */
async function behindService(listsFor) {
  const dead = await madeUp(VERSION);
  dead.dropping = true;
  let lists = [];
  const cluster = await madeUp(VERSION, () => ({
    'services/web': { spec: { selector: { app: 'web' }, ports: [{ port: 443, targetPort: 'https' }] } },
    'app=web': { toJSON: () => ({ items: lists.length > 1 ? lists.shift() : lists[0] }) },
  }));
  lists = listsFor(cluster.port, dead.port);
  cluster.spec.profile = 'none';
  cluster.spec.endpoints = [
    { name: 'web', component: 'web', addresses: [], service: { namespace: 'shop', name: 'web' } },
  ];
  return cluster;
}

test.each([
  ['has gone', (up, down) => [[pod('a', up), pod('b', down)], [pod('a', up)]], 'compliant', ['a']],
  [
    'has moved',
    (up, down) => [
      [pod('a', up), pod('b', down)],
      [pod('a', up), pod('b', up)],
    ],
    'compliant',
    ['a', 'b'],
  ],
  ['is still listed', (up, down) => [[pod('a', up), pod('b', down)]], 'unknown', ['a', 'b']],
])('a pod that does not answer and %s when it is listed again', async (_, lists, status, replicas) => {
  const result = await (await behindService(lists)).check();
  expect([result.status, result.replicas.map(({ name }) => name)]).toEqual([status, replicas]);
});

test('a pod with no readiness probe gets a minute to start listening', async () => {
  const cluster = await behindService((up, down) => [[pod('a', up)], [pod('a', up), pod('b', down, new Date())]]);
  await cluster.check();
  expect((await cluster.check()).status).toBe('compliant');
});

test('a Service with no ready pod is not covered, and says so', async () => {
  const result = await (await behindService(() => [[]])).check();
  expect(result).toMatchObject({
    status: 'compliant',
    notCovered: [{ subject: 'the pods of Service shop/web' }, { certificate: 'web' }],
  });
});

test.each([
  ['young', 30, []],
  ['late in its life', 330, ['renewal-overdue']],
  ['expired', 366, ['certificate-expired']],
])("an apiserver's loopback certificate that is %s", async (_, age, rules) => {
  const dates = { notBefore: fromNow(-age * DAY), notAfter: fromNow((365 - age) * DAY) };
  const loopback = await issue(ca, { names: ['apiserver-loopback-client'], ...dates });
  const pods = (port) => ({
    'kube-controller-manager)': podsOf('kube-apiserver', { component: 'kube-apiserver' }, port),
  });
  const cluster = await madeUp(VERSION, pods, (name) => (name === 'apiserver-loopback-client' ? loopback : leaf));
  const { findings } = await cluster.check(MINUTE);
  expect(findings).toMatchObject(
    rules.map((rule) => ({ rule, replicas: ['kube-apiserver-0'], remedy: expect.stringContaining('Restart') })),
  );
});
