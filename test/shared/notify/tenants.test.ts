import { describe, expect, test } from '@jest/globals';
import { channelsFor } from '../../../shared/notify/channels/index.ts';
import { drainOutbox } from '../../../shared/notify/drain.ts';
import { listUndelivered } from '../../../shared/notify/outbox-listing.ts';
import { dropUndelivered } from '../../../shared/notify/outbox-repair.ts';
import { cluster, notice, raise } from '../store/samples.ts';
import { next, useOutbox } from './outbox-rig.ts';

const rig = useOutbox();
const [a, b] = [cluster('a'), cluster('b')];
const firing = notice('n1', { namespace: 'shop' });
const resolved = next(firing, 'resolved');
const tenant = (token: string, namespace?: string) =>
  rig.hook('json', '/t', { headers: { Authorization: token }, namespace: namespace && [namespace] });
const heard = () =>
  rig.receiver.taken.flatMap(({ headers, body }) =>
    JSON.parse(body).notices.map((one) => `${headers.authorization}: ${one.cluster.name} ${one.kind}`),
  );
async function whileDown(drain: () => Promise<unknown>) {
  rig.receiver.answer = () => 503;
  await drain();
  rig.receiver.answer = () => 200;
}

describe('the only webhook at a URL', () => {
  test.each([
    ['another token and another filter', 'new', 'billing', [], 2],
    ['another token and no filter', 'new', undefined, [], 2],
    ['another token', 'new', 'shop', ['new: a firing', 'new: a resolved'], 0],
    ['another filter', 'old', 'billing', ['old: a firing', 'old: a resolved'], 0],
  ])('gets %s while notices wait', async (_, token, namespace, expected, kept) => {
    for (const one of [firing, resolved]) await raise(rig.store, a, [one]);
    await whileDown(() => rig.drain([tenant('old', 'shop')]));
    expect(await rig.drain([tenant(token, namespace)])).toMatchObject({ kept });
    expect(heard()).toEqual(expected);
  });
});

describe('configurations that share a store and a URL', () => {
  /** The first letter of the owner is the key of its cluster. */
  const drainAs = (owner: string, webhooks, store = rig.store) =>
    rig.drain(webhooks, { owner, owns: ({ key }) => key === owner[0], store });

  test("one adds a tenant, and the other's finding is announced once and ends", async () => {
    await raise(rig.store, a, [firing]);
    await raise(rig.store, b, []);
    await drainAs('a', [tenant('A', 'shop')]);
    await drainAs('b', [tenant('B1', 'billing')]);
    await drainAs('b', [tenant('B1', 'billing'), tenant('B2', 'search')]);
    await drainAs('a', [tenant('A', 'shop')]);
    await raise(rig.store, a, [resolved]);
    expect(await drainAs('a', [tenant('A', 'shop')])).toMatchObject({ kept: 0 });
    expect(heard()).toEqual(['A: a firing', 'A: a resolved']);
  });

  test('one changes the token that both had, and each goes on with its own', async () => {
    for (const one of [a, b]) await raise(rig.store, one, [firing]);
    for (const owner of ['a', 'b']) await drainAs(owner, [tenant('same', 'shop')]);
    await drainAs('a', [tenant('new', 'shop')]);
    await drainAs('a', [tenant('new')]);
    for (const one of [a, b]) await raise(rig.store, one, [resolved]);
    await drainAs('b', [tenant('same', 'shop')]);
    await drainAs('a', [tenant('new')]);
    expect(heard()).toEqual(['same: a firing', 'same: b firing', 'same: b resolved', 'new: a resolved']);
  });

  test('each lists and drops its own notices once, with its own cause', async () => {
    for (const one of [a, b]) await raise(rig.store, one, [firing]);
    for (const [owner, status] of [
      ['a', 503],
      ['b', 401],
    ] as const) {
      rig.receiver.answer = () => status;
      await drainAs(owner, [tenant('same')]);
    }
    expect(await listUndelivered(rig.store)).toMatchObject([
      { cluster: a, cause: 'HTTP 503 Service Unavailable' },
      { cluster: b, cause: 'HTTP 401 Unauthorized' },
    ]);
    expect(await dropUndelivered(rig.store, { hasCluster: () => true, hasChannel: () => true })).toBe(2);
  });

  test('one that moves, and changes a token each time, keeps what waits for its webhooks', async () => {
    for (const one of [a, b]) await raise(rig.store, one, [firing]);
    await whileDown(async () => {
      await drainAs('a1', [tenant('first', 'shop'), tenant('ops')]);
      await drainAs('b', [tenant('B', 'shop')]);
      await drainAs('a2', [tenant('second', 'shop')]);
      await drainAs('a2', [tenant('second', 'billing')]);
    });
    expect(await drainAs('a3', [tenant('ops'), tenant('third', 'billing')])).toMatchObject({ kept: 0 });
    expect(heard().sort()).toEqual(['ops: a firing', 'third: a firing']);
  });

  test('a cluster that passes to one with the same webhook is not announced again', async () => {
    await raise(rig.store, a, [firing]);
    await drainAs('a', [tenant('other', 'billing'), tenant('same')]);
    await drainAs('b', [tenant('same')]);
    expect(await rig.drain([tenant('same')], { owner: 'b' })).toMatchObject({ kept: 0 });
    expect(heard()).toEqual(['same: a firing']);
  });

  test('drains with nothing to do write nothing', async () => {
    for (const one of [a, b]) await raise(rig.store, one, [firing]);
    const refuse = () => Promise.reject(new Error('a write'));
    for (const store of [rig.store, { ...rig.store, takeLease: refuse }]) {
      for (const owner of ['a', 'b']) await drainAs(owner, [tenant(owner)], store);
    }
    expect(heard()).toEqual(['a: a firing', 'b: b firing']);
  });
});

describe('one URL in two networks', () => {
  const inNetwork = (network: string, more = {}) => rig.hook('json', '/x', { network, ...more });
  async function postsOf(webhooks) {
    const posts = [];
    const exchangeIn =
      (network: string) =>
      async ({ body }) => {
        posts.push(`${network}: ${JSON.parse(body).notices[0].cluster.name}`);
        return { status: 200, text: '', retryAfter: 0 };
      };
    expect(await drainOutbox(rig.store, channelsFor({ webhooks }, { exchangeIn }))).toMatchObject({ kept: 0 });
    return posts.sort();
  }

  test('is two receivers for a stack', async () => {
    for (const env of ['prod', 'test']) await raise(rig.store, cluster(env, { labels: { env } }), [notice(env)]);
    const webhooks = ['prod', 'test'].map((env) => inNetwork(env, { labels: { env } }));
    expect(await postsOf(webhooks)).toEqual(['prod: prod', 'test: test']);
    expect(await postsOf(webhooks.toReversed())).toEqual([]);
  });

  test('is one receiver for the command line, which posts directly', async () => {
    await raise(rig.store, a, [firing]);
    await rig.drain([inNetwork('prod'), inNetwork('test')]);
    expect(rig.bodies('/x')).toHaveLength(1);
  });

  test('in turn is one receiver', async () => {
    await raise(rig.store, a, [firing]);
    await postsOf([inNetwork('old')]);
    expect(await postsOf([inNetwork('new')])).toEqual([]);
    await raise(rig.store, a, [resolved]);
    expect(await postsOf([inNetwork('new')])).toEqual(['new: a']);
  });
});
