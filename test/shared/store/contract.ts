import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { DAY, HOUR, MINUTE } from '../../../shared/model/time.ts';
import { openStore, type StoreLocation } from '../../../shared/store/open.ts';
import { emptyLog } from '../../../shared/store/receiver-log.ts';
import type { Store } from '../../../shared/store/store.ts';
import { digest, largeChange } from './large-cluster.ts';
import { change, cluster, collect, finding, head, historyRow, notice, silence, state, T0 } from './samples.ts';

/** What every store must do. `create` gives the location of a new, empty one. */
export function storeContract(create: () => Promise<StoreLocation>) {
  const prod = cluster('prod');
  let location: StoreLocation;
  let store: Store;
  beforeEach(async () => {
    location = await create();
    store = await openStore(location);
  });
  afterEach(() => store.close());

  test('a new store holds nothing', async () => {
    expect(await store.load('prod')).toBeUndefined();
    expect(await store.loadSummary('prod')).toBeUndefined();
    expect(await store.receiverLogs()).toEqual({ headers: [], logs: [] });
    const lists = [store.fleet(), store.outbox(), store.parked(), store.silences(0)];
    expect(await Promise.all([...lists, collect(store.history('prod', 0, Infinity))])).toEqual([[], [], [], [], []]);
  });

  test('every part of a commit is there after reopening', async () => {
    const commit = change(prod, 1);
    expect(await store.commit(commit)).toBe('committed');
    await store.close();
    store = await openStore(location);
    expect(await store.load('prod')).toEqual({ head: commit.head, state: commit.state });
    expect(await store.fleet()).toEqual([prod]);
    expect(await store.outbox()).toEqual([commit.outbox]);
    expect(await collect(store.history('prod', -Infinity, Infinity))).toEqual([commit.history]);
  });

  test.each([
    ['3,000 kubelets', { replicas: 3000 }],
    ['1,000 certificates of 3 replicas', { certificates: 1000, replicas: 3 }],
  ])('the state, history and notices of %s come back whole', async (_, size) => {
    const commit = largeChange(prod, 1, size);
    expect(await store.commit(commit)).toBe('committed');
    expect(digest(await store.load('prod'))).toBe(digest({ head: commit.head, state: commit.state }));
    expect(digest(await collect(store.history('prod', T0, T0)))).toBe(digest([commit.history]));
    expect(digest(await store.outbox())).toBe(digest([commit.outbox]));
  });

  test('a quiet check moves the head and keeps the state', async () => {
    await store.commit(change(prod, 1));
    expect(await store.commit({ key: 'prod', head: head(2) })).toBe('committed');
    expect(await store.load('prod')).toEqual({ head: head(2), state: state(prod, 'v1') });
  });

  test('the summary is of the last state that was committed, with the latest head', async () => {
    const open = {
      ...state(prod, 'open', [finding()]),
      memory: { findings: { key: { finding: finding(), notifiedAt: T0 } } },
    };
    const served = ['a', 'b'].map((replica) => ({ replica }));
    open.view.certificates = [{ proof: 'seen', expected: null, served }, { proof: 'stored' }];
    await store.commit(change(prod, 1));
    await store.commit({ key: 'prod', head: head(2), state: open });
    await store.commit({ key: 'prod', head: head(3) });
    expect(await store.commit(change(prod, 3))).toBe('conflict');
    expect(await store.loadSummary('prod')).toEqual({
      head: head(3),
      identity: prod,
      view: { ...open.view, certificates: undefined, replicas: undefined },
      counts: {
        certificates: 1,
        compared: 0,
        replicas: 2,
        proofs: { proven: 0, seen: 1, sampled: 0, stored: 1, unseen: 0 },
      },
      notifiedAt: [['f-1', T0]],
    });
  });

  test('a commit of any version but the next is a conflict, and writes nothing', async () => {
    expect(await store.commit(change(prod, 2))).toBe('conflict');
    expect(await store.load('prod')).toBeUndefined();
    await store.commit(change(prod, 1));
    await store.commit({ key: 'prod', head: head(2) });
    for (const version of [1, 2, 4]) {
      expect(await store.commit(change(prod, version))).toBe('conflict');
      expect(await store.commit({ key: 'prod', head: head(version) })).toBe('conflict');
    }
    expect(await store.outbox()).toHaveLength(1);
    expect((await store.load('prod'))?.head.version).toBe(2);
  });

  test('of eight commits at once, one wins', async () => {
    const commits = Array.from({ length: 8 }, (_, index) => change(prod, 1, [notice(`by-${index}`)]));
    const outcomes = await Promise.all(commits.map((commit) => store.commit(commit)));
    expect(outcomes.filter((outcome) => outcome === 'committed')).toHaveLength(1);
    expect(await store.outbox()).toEqual([commits[outcomes.indexOf('committed')].outbox]);
  });

  test('long and odd keys stay apart', async () => {
    const long = 'é'.repeat(3000);
    const keys = ['a', 'a#1', 'A', '', ' ', '$&', 'x\0y', 'x\0z', '\ud800', '\ud801', "'; --", `${long}1`, `${long}2`];
    for (const key of keys) await store.commit(change(cluster(key), 1));
    for (const key of keys) expect((await store.load(key))?.state.identity.key).toBe(key);
    expect((await store.fleet()).map(({ key }) => key).sort()).toEqual(keys.toSorted());
    expect(await store.outbox()).toHaveLength(keys.length);
  });

  test('history is by time, with both bounds, also after the clock stepped back', async () => {
    const times = [T0, T0 + HOUR, T0 + HOUR, T0 + MINUTE, T0 + DAY];
    for (const [index, at] of times.entries()) {
      await store.commit({ ...change(prod, index + 1), history: historyRow(index + 1, at) });
    }
    await store.commit(change(cluster('prod-2'), 1));
    const versions = async (from, to) => (await collect(store.history('prod', from, to))).map((row) => row.version);
    expect(await versions(T0, T0 + HOUR)).toEqual([1, 4, 2, 3]);
    expect(await versions(T0 + 1, T0 + HOUR - 1)).toEqual([4]);
    expect(await versions(T0 + DAY, T0)).toEqual([]);
  });

  test('a silence can be ended early and extended, and is listed once', async () => {
    await store.putSilence(silence('old', T0 - DAY));
    for (const endsAt of [T0 + HOUR, T0 + DAY, T0 + MINUTE, T0 + 2 * HOUR]) {
      await store.putSilence(silence('s', endsAt));
      expect(await store.silences(T0)).toEqual([silence('s', endsAt)]);
      expect(await store.silences(endsAt)).toEqual([]);
    }
    expect((await store.silences(0)).map(({ id }) => id)).toEqual(['old', 's']);
  });

  test("a cluster's outbox rows are in the order of their versions", async () => {
    const versions = Array.from({ length: 11 }, (_, index) => index + 1);
    for (const version of versions) await store.commit(change(prod, version));
    expect((await store.outbox()).map(({ version }) => version)).toEqual(versions);
  });

  test("a row is removed once, and a cluster's rows can be read apart from those of a longer key", async () => {
    const commits = [change(prod, 1), change(prod, 2), change(cluster('prod-2'), 1)];
    for (const commit of commits) await store.commit(commit);
    await store.removeFromOutbox(commits[0].outbox);
    await store.removeFromOutbox(commits[0].outbox);
    expect(await store.outbox('prod')).toEqual([commits[1].outbox]);
    expect(await store.outbox()).toEqual([commits[1].outbox, commits[2].outbox]);
  });

  test('a log is replaced or deleted only by one who has read its latest revision', async () => {
    const [first, second] = [emptyLog(prod, 'sns'), emptyLog(prod, 'sns')];
    const replace = (expected, next?) => store.replaceLog('prod', 'sns', { expected, next });
    expect([await replace(undefined, first), await replace(undefined, second)]).toEqual([true, false]);
    expect([await replace('older', second), await replace('older')]).toEqual([false, false]);
    expect(await store.receiverLog('prod', 'sns')).toEqual(first);
    expect([await replace(first.revision, second), await replace(second.revision)]).toEqual([true, true]);
    expect(await replace(second.revision, first)).toBe(false);
    expect(await store.receiverLog('prod', 'sns')).toBeUndefined();
  });

  test('parking the same notices twice keeps one copy for each channel', async () => {
    const row = { ...change(prod, 1).outbox, channel: 'SNS topic alerts', cause: 'too long', parkedAt: T0 };
    for (const one of [row, row, { ...row, channel: 'webhook 1' }]) await store.park(one);
    expect(await store.parked()).toHaveLength(2);
    expect(await store.parked()).toContainEqual(row);
  });

  test('the lease has one holder until it is released or expires', async () => {
    const take = (holder: string, now: number) => store.takeLease('outbox', { holder, now, length: MINUTE });
    expect(await take('a', T0)).toBe(true);
    expect(await take('a', T0)).toBe(true);
    expect(await take('b', T0 + MINUTE - 1)).toBe(false);
    expect(await take('b', T0 + MINUTE)).toBe(true);
    await store.releaseLease('outbox', 'a');
    expect(await take('c', T0 + MINUTE)).toBe(false);
    await store.releaseLease('outbox', 'b');
    expect(await take('c', T0 + MINUTE)).toBe(true);
    expect(await take('after the clock stepped back', T0 - DAY)).toBe(true);
  });

  test('each receiver has logs and a lease of its own', async () => {
    const logs = ['sns', 'sns-json'].map((id) => emptyLog(prod, id));
    const headers = logs.map(({ receiver }) => ({ id: receiver, name: 'a topic' }));
    for (const next of logs) await store.replaceLog('prod', next.receiver, { next });
    for (const header of headers) await store.putLogHeader(header);
    for (const holder of ['sns', 'sns-json', 'outbox']) {
      expect(await store.takeLease(holder, { holder, now: T0, length: MINUTE })).toBe(true);
    }
    expect(await store.receiverLogs()).toEqual({ headers, logs });
    expect(await store.receiverLogs('sns')).toEqual({ headers, logs: logs.slice(0, 1) });
  });

  test('a read-only store reads, and refuses to write', async () => {
    await store.commit(change(prod, 1));
    const reader = await openStore(location, { readOnly: true });
    expect(await reader.fleet()).toEqual([prod]);
    await expect(reader.commit(change(prod, 2))).rejects.toThrow('only for reading');
    await expect(reader.putSilence(silence('s', T0))).rejects.toThrow('only for reading');
    await reader.close();
    expect((await store.load('prod'))?.head.version).toBe(1);
  });
}
