import { appendFileSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { PutParameterCommand, SSMClient } from '@aws-sdk/client-ssm';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { DAY, MINUTE } from '../../shared/model/time.ts';
import { dynamoStore } from '../../shared/store/dynamodb/store.ts';
import { startLab } from '../lab/index.ts';
import { ensureNamespace } from '../lab/objects.ts';
import { fromNow } from '../lab/pki.ts';
import { scratchFolder } from '../lab/process.ts';
import { startService } from '../lab/workloads/index.ts';
import { refusal, useMoto } from '../shared/aws/moto.ts';
import { deploy, synthesize, TEST_ACCOUNT } from './deployment.ts';
import { sqsEvent } from './events.ts';

/** One apiserver stands for them all. Only `shop` reads its pods. */
const NAMES = ['a', 'b', 'c', 'd', 'shop', 'e', 'f', 'g', 'h', 'i'];
const CONFIG = {
  profile: 'none',
  accounts: [TEST_ACCOUNT],
  notify: { email: ['everyone@example.com'] },
  clusters: NAMES.map((name) => ({ name, parameter: '/lab', cover: name === 'shop' ? 'workloads' : 'webhooks' })),
};
const PODS = '/api/v1/namespaces/bulk/pods';

const moto = useMoto({ reset: false });
const scratch = scratchFolder();
const clockFile = join(scratch.path, 'clock');
let ahead = 0;
let lab: Awaited<ReturnType<typeof startLab>>;
let service: Awaited<ReturnType<typeof startService>>;
let stack: Awaited<ReturnType<typeof deploy>>;
let store: ReturnType<typeof dynamoStore>;

beforeAll(async () => {
  appendFileSync(clockFile, '0\n');
  const [out, started] = await Promise.all([
    synthesize(scratch.path, CONFIG),
    startLab({ apiservers: 1, schedulers: 0 }),
  ]);
  lab = started;
  const env = { CLOCK_FILE: clockFile, NODE_OPTIONS: `--require ${resolve('bench/simulated-clock.cjs')}` };
  stack = await deploy(out, moto, { env });
  store = dynamoStore({ table: stack.table });
  const certificate = { notBefore: fromNow(-DAY), notAfter: fromNow(90 * DAY) };
  service = await startService(lab, { namespace: 'shop', pods: 2, certificate });
  const Value = readFileSync(lab.kubeconfig, 'utf8');
  await new SSMClient().send(new PutParameterCommand({ Name: '/lab', Value, Type: 'String', Tier: 'Advanced' }));
}, 300_000);
afterAll(async () => {
  await Promise.all([stack?.stop(), store?.close(), service?.stop()]);
  await Promise.all([lab?.stop(), scratch.remove()]);
});

async function dispatchAfter(time = 5 * MINUTE): Promise<string[]> {
  ahead += time;
  appendFileSync(clockFile, `${ahead}\n`);
  expect((await stack.invoke('dispatch')).error).toBeUndefined();
  return stack.queued();
}

const namesIn = (body: string): string[] => JSON.parse(body).map(({ name }) => name);
const sizesOf = (bodies: string[]) => bodies.map((body) => namesIn(body).length).sort((a, b) => a - b);
const aloneIn = (bodies: string[]) => bodies.map(namesIn).flatMap((names) => (names.length === 1 ? names : []));
const heads = () => Promise.all(NAMES.map((name) => store.head(name)));

/** Expects exactly one more result of each cluster, which is compliant. Gives the items that were written. */
async function checkAll(bodies: string[], delivery = 1): Promise<string[]> {
  const [before, from] = [await heads(), moto.requests.length];
  for (const body of bodies) {
    expect(await stack.invoke('check', sqsEvent([body], delivery))).toMatchObject({
      result: { batchItemFailures: [] },
    });
  }
  const writes = moto.requests
    .slice(from)
    .filter(({ service, action }) => service === 'dynamodb' && action !== 'Query');
  expect(await heads()).toMatchObject(
    before.map((head) => ({ version: (head?.version ?? 0) + 1, status: 'compliant' })),
  );
  return writes.map(({ action, body }) => JSON.parse(body).Key?.sk.S ?? action);
}

const ONLY_HEADS = NAMES.map(() => 'head');

test('new clusters are checked alone, then share one invocation, and a quiet round writes only their heads', async () => {
  const first = await dispatchAfter();
  expect(aloneIn(first).sort()).toEqual(NAMES.toSorted());
  await checkAll(first);
  const second = await dispatchAfter();
  expect(second.map(namesIn)).toEqual([NAMES]);
  await checkAll(second);
  expect(await checkAll(await dispatchAfter())).toEqual(ONLY_HEADS);
});

test('a cluster that outgrows its batch is checked after the others, and keeps its size between full reads', async () => {
  await ensureNamespace(lab.api, 'bulk');
  const spec = { containers: [{ name: 'app', image: 'app', args: ['x'.repeat(2 ** 20)] }] };
  for (let index = 0; index < 24; index++) await lab.api('POST', PODS, { metadata: { name: `pod-${index}` }, spec });
  const written = await checkAll(await dispatchAfter(DAY));
  // Once as it leaves the batch, and once when it has been measured.
  expect(written.filter((item) => item === 'entry')).toHaveLength(2);

  const bodies = await dispatchAfter();
  expect(sizesOf(bodies)).toEqual([1, 9]);
  expect(aloneIn(bodies)).toEqual(['shop']);
  await checkAll(bodies);
  expect(await checkAll(await dispatchAfter())).toEqual(ONLY_HEADS);
  expect(await checkAll(await dispatchAfter(DAY))).not.toContain('entry');
});

test('a cluster that has shrunk returns to the batch after its next full read', async () => {
  await lab.api('DELETE', `${PODS}?gracePeriodSeconds=0`);
  await checkAll(await dispatchAfter());
  const due = await dispatchAfter(DAY);
  expect(aloneIn(due)).toEqual(['shop']);
  await checkAll(due);
  expect(sizesOf(await dispatchAfter())).toEqual([10]);
});

test('a cluster whose check ends the invocation is found, and the others are checked without it', async () => {
  const [body] = await dispatchAfter();
  let instance = 0;
  // As Lambda ends a function that has used up its memory or its time.
  const repair = moto.intercept(({ action, body, headers }) => {
    const isLoadingShop = action === 'Query' && body.includes('cluster#shop');
    if (isLoadingShop && headers.authorization.includes('Credential=check/'))
      process.kill(stack.pidOf('check', instance), 'SIGKILL');
    return undefined;
  });
  const versions = async () =>
    Promise.all(NAMES.map(async (name) => name === 'shop' || (await store.head(name)).version));
  const deliver = (delivery: number) =>
    expect(stack.invoke('check', sqsEvent([body], delivery), { instance: ++instance })).rejects.toThrow('crashed');
  await deliver(1);
  const before = await versions();
  await deliver(2);
  const next = await dispatchAfter();
  expect([sizesOf(next), aloneIn(next)]).toEqual([[1, 9], ['shop']]);
  await deliver(3);
  expect(await versions()).toEqual(before.map((version) => version === true || version + 1));

  repair();
  await checkAll(await dispatchAfter());
  expect(sizesOf(await dispatchAfter())).toEqual([10]);
});

test('a result that cannot be stored costs the others of its batch nothing', async () => {
  const event = sqsEvent(await dispatchAfter());
  const repair = moto.intercept(({ body }) =>
    body.includes('cluster#shop') ? refusal('AccessDeniedException') : undefined,
  );
  const { result, logs } = await stack.invoke('check', event).finally(repair);
  expect(result.batchItemFailures).toEqual([{ itemIdentifier: event.Records[0].messageId }]);
  expect(logs).toMatchObject([
    { level: 'ERROR', cluster: 'shop' },
    { ClustersChecked: 9, ClustersUnknown: 0 },
  ]);
  await checkAll([event.Records[0].body], 2);
});

test('checks for which an invocation has no time left store nothing, and each is alone in the next round', async () => {
  const [before, event] = [await heads(), sqsEvent(await dispatchAfter(), 2)];
  const { result, logs } = await stack.invoke('check', event, { seconds: 35 });
  expect(result.batchItemFailures).toEqual([]);
  expect(logs.filter(({ level }) => level === 'WARN').map(({ cluster }) => cluster)).toEqual(NAMES);
  expect(await heads()).toEqual(before);
  const next = await dispatchAfter();
  expect(aloneIn(next)).toHaveLength(10);
  await checkAll(next);
  expect(sizesOf(await dispatchAfter())).toEqual([10]);
});

test("an earlier release's messages, of one cluster and no size, are checked", async () => {
  const [body] = await dispatchAfter();
  await checkAll(JSON.parse(body).map(({ size: _size, ...spec }) => JSON.stringify(spec)));
});
