import { copyFileSync, mkdirSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { chooseClusters } from '../../../cli/clusters.ts';
import { accessOpener } from '../../../shared/access/open.ts';
import { checkCluster } from '../../../shared/check.ts';
import { loadConfig } from '../../../shared/config/load.ts';
import { checkRound } from '../../../shared/fleet/round.ts';
import { openStore } from '../../../shared/store/open.ts';
import { newHome } from '../../cli/run.ts';
import { FIRES_AT_ONCE, kubeconfigOf, startReceiver, writeJson } from '../../cli/unreachable.ts';
import { createCa } from '../../lab/pki.ts';

let home: ReturnType<typeof newHome>;
let store: Awaited<ReturnType<typeof openStore>>;
let receiver: Awaited<ReturnType<typeof startReceiver>>;

beforeAll(async () => {
  receiver = await startReceiver();
});
afterAll(() => receiver.close());
beforeEach(async () => {
  home = newHome();
  home.write(
    'kubeconfig',
    kubeconfigOf(Object.fromEntries(['one', 'two', 'three'].map((id) => [id, receiver.server(id)]))),
  );
  store = await openStore({ file: at('state.db') });
});
afterEach(async () => {
  await store.close();
  home.remove();
});

const at = (name) => join(home.folder, name);

/** `contexts` maps each cluster's name to its context. */
function configure(file, contexts, more = {}) {
  const clusters = Object.entries(contexts).map(([name, context]) => ({ name, context, kubeconfig: at('kubeconfig') }));
  writeJson(home, file, { ...FIRES_AT_ONCE, clusters, ...more });
}

async function round(flags, notify = true) {
  const chosen = await chooseClusters(typeof flags === 'string' ? { config: at(flags) } : flags);
  const done = await checkRound(chosen, { store, deployed: false, notify, signal: new AbortController().signal });
  const [{ findings, notices }] = done.results;
  return { ...done, id: findings[0]?.id, raised: notices.map(({ kind }) => kind) };
}

/** Checks as version 0.1 did, which stored only the file's path in the origin. */
async function releasedRound(file) {
  const options = { store, openAccess: accessOpener({ allowLocal: true }) };
  const ids = [];
  for (const cluster of loadConfig(at(file)).clusters) {
    ids.push((await checkCluster({ ...cluster, origin: `config of ${at(file)}` }, options)).result.findings[0].id);
  }
  return { id: ids[0] };
}

function release(folder) {
  rmSync(at('current'), { force: true });
  symlinkSync(at(folder), at('current'));
}

const waiting = async () => (await store.outbox()).flatMap(({ notices }) => notices.map(({ kind }) => kind));

describe.each([
  ['this version', round],
  ['version 0.1', releasedRound],
])('a record from %s', (_, first) => {
  test('stays with its file when another has that name on another server', async () => {
    configure('a.yaml', { prod: 'one' });
    configure('b.yaml', { prod: 'two' });
    const a = await first('a.yaml');
    const b = await round('b.yaml');
    expect(b.raised).toEqual(['firing']);
    expect(b.id).not.toBe(a.id);
    expect(await round('a.yaml')).toMatchObject({ id: a.id, raised: [], keys: new Set(['prod']) });
    expect(await round('b.yaml')).toMatchObject({ id: b.id, raised: [], keys: new Set([`prod@${at('b.yaml')}`]) });
  });

  test('follows its file when that is renamed', async () => {
    configure('a.yaml', { prod: 'one', dev: 'two' });
    const { id } = await first('a.yaml');
    renameSync(at('a.yaml'), at('moved.yaml'));
    expect(await round('moved.yaml')).toMatchObject({ id, raised: [], retired: [] });
    configure('moved.yaml', { prod: 'one' });
    expect((await round('moved.yaml')).retired).toEqual(['dev']);
  });

  test('follows a link to the next release, which retires what it lacks', async () => {
    configure('releases/1/etc/rotawatch.yaml', { prod: 'one', dev: 'two', test: 'three' });
    const { id } = await first('releases/1/etc/rotawatch.yaml');
    if (first === round) {
      release('releases/1');
      await round('current/etc/rotawatch.yaml');
    }
    configure('releases/2/etc/rotawatch.yaml', { prod: 'one', test: 'three' }, { notify: receiver.notify('new') });
    release('releases/2');
    expect(await round('current/etc/rotawatch.yaml')).toMatchObject({ id, raised: [], retired: ['dev'] });
    configure('releases/3/etc/rotawatch.yaml', {});
    release('releases/3');
    expect((await round('current/etc/rotawatch.yaml')).retired).toEqual(['prod', 'test']);
  });

  test('is shared with a copy that tells nobody new, which retires nothing', async () => {
    configure('a.yaml', { prod: 'one', dev: 'two' }, { notify: receiver.notify('a') });
    const { id } = await first('a.yaml');
    configure('copy.yaml', { prod: 'one' });
    expect(await round('copy.yaml')).toMatchObject({ id, raised: [], retired: [] });
    configure('copy.yaml', { other: 'three' });
    expect((await round('copy.yaml')).retired).toEqual([]);
    expect(await round('a.yaml')).toMatchObject({ id, raised: [] });
  });

  test.each([
    ['has its own channel', () => ({ notify: receiver.notify('b') })],
    ['judges otherwise', () => ({ grace: '1h' })],
  ])('is not shared with a copy that %s', async (_, edit) => {
    configure('a.yaml', { prod: 'one' });
    const { id } = await first('a.yaml');
    configure('b.yaml', { prod: 'one' }, edit());
    expect((await round('b.yaml')).raised).toEqual(['firing']);
    expect(await round('a.yaml')).toMatchObject({ id, raised: [] });
  });
});

test('two files that are both moved each find their own, in either order', async () => {
  configure('a.yaml', { prod: 'one' });
  configure('b.yaml', { prod: 'two' });
  const [a, b] = await Promise.all([round('a.yaml'), round('b.yaml')]);
  expect([a.raised, b.raised]).toEqual([['firing'], ['firing']]);
  mkdirSync(at('new'));
  for (const file of ['a.yaml', 'b.yaml']) renameSync(at(file), at(`new/${file}`));
  expect(await round('new/b.yaml')).toMatchObject({ id: b.id, raised: [] });
  expect(await round('new/a.yaml')).toMatchObject({ id: a.id, raised: [] });
});

test('a cluster that moves to another file takes its record along', async () => {
  configure('a.yaml', { prod: 'one', dev: 'two' });
  const { id } = await round('a.yaml');
  configure('a.yaml', { dev: 'two' });
  configure('b.yaml', { prod: 'one' });
  expect(await round('b.yaml')).toMatchObject({ id, raised: [], retired: [] });
  expect((await round('a.yaml')).retired).toEqual([]);
});

test('a new URL, a new CA or a lost kubeconfig keeps the record; a new URL and CA together do not', async () => {
  const [oldCa, newCa] = await Promise.all([createCa(), createCa()]);
  const point = (server, ca) => home.write('kubeconfig', kubeconfigOf({ one: receiver.server(server) }, ca.cert));
  configure('a.yaml', { prod: 'one' });
  point('first', oldCa);
  await round('a.yaml');
  for (const edit of [() => point('second', oldCa), () => point('second', newCa), () => rmSync(at('kubeconfig'))]) {
    edit();
    expect(await round('a.yaml')).toMatchObject({ retired: [], keys: new Set(['prod']) });
  }
  point('third', oldCa);
  expect(await round('a.yaml')).toMatchObject({ retired: ['prod'], raised: ['firing'] });
});

test('removing the last cluster retires it, and the file does not turn to the current context', async () => {
  configure('a.yaml', { prod: 'one' });
  await round('a.yaml');
  configure('a.yaml', {});
  expect(await round('a.yaml')).toMatchObject({ retired: ['prod'], results: [{ name: 'discovery' }] });
  expect(await waiting()).toEqual(['firing', 'resolved']);
  expect(await round('a.yaml')).toMatchObject({ retired: [], results: [{ name: 'discovery' }] });
});

test('a link is remembered through a run by the real path, until it leads elsewhere', async () => {
  configure('a/rotawatch.yaml', { prod: 'one' });
  configure('b/rotawatch.yaml', { other: 'two' });
  release('a');
  await round('current/rotawatch.yaml');
  await round('a/rotawatch.yaml');
  expect(await store.fleet()).toMatchObject([{ owner: { file: { link: at('current/rotawatch.yaml') } } }]);
  release('b');
  await round('a/rotawatch.yaml');
  expect((await round('current/rotawatch.yaml')).retired).toEqual([]);
});

test('a file that is itself a link keeps its records when the link changes', async () => {
  configure('1.yaml', { prod: 'one', dev: 'two' });
  configure('2.yaml', { prod: 'one' });
  release('1.yaml');
  await round('current');
  release('2.yaml');
  expect((await round('current')).retired).toEqual(['dev']);
  copyFileSync(at('2.yaml'), at('copy.yaml'));
  expect((await round('copy.yaml')).raised).toEqual([]);
});

test('a context passes to the file that configures it, unless it has a finding open', async () => {
  const look = (context, config) => round({ kubeconfig: at('kubeconfig'), context: [context], config: at(config) });
  writeJson(home, 'quiet.yaml', { rules: { 'not-observable': 'off' } });
  configure('a.yaml', { one: 'one', two: 'two' });
  await look('one', 'quiet.yaml');
  await look('two', 'a.yaml');
  const { keys, results } = await round('a.yaml');
  expect([...keys]).toEqual([`one@${receiver.server('one')}`, 'two']);
  expect(results.map(({ notices }) => notices.length)).toEqual([1, 1]);
  expect([...(await look('one', 'quiet.yaml')).keys]).toEqual([`one@${receiver.server('one')}#2`]);
});

test('without notices a finding fires and nothing waits; the next ordinary round announces it', async () => {
  configure('a.yaml', { prod: 'one', dev: 'two' });
  const quiet = await round('a.yaml', false);
  expect(quiet.results[0].findings).toMatchObject([{ state: 'firing', silencedBy: undefined }]);
  expect(await waiting()).toEqual([]);
  expect(await round('a.yaml')).toMatchObject({ id: quiet.id, raised: ['firing'] });

  // Neither a reminder nor a retirement comes of a quiet round in between.
  configure('a.yaml', { prod: 'one' });
  expect((await round('a.yaml', false)).retired).toEqual([]);
  expect(await round('a.yaml')).toMatchObject({ raised: [], retired: ['dev'] });
});

test('an edited copy that is tried without notices sees the findings, and leaves no record', async () => {
  configure('a.yaml', { prod: 'one' });
  const { id } = await round('a.yaml');
  const before = await store.load('prod');
  configure('edited.yaml', { prod: 'one' }, { grace: '1h' });
  expect((await round('edited.yaml', false)).id).toBe(id);
  expect(await store.fleet()).toHaveLength(1);
  expect(await store.load('prod')).toEqual(before);
});

test('the end of an announced finding is left for the next ordinary round to announce', async () => {
  configure('a.yaml', { prod: 'one' });
  await round('a.yaml');
  configure('a.yaml', { prod: 'one' }, { rules: { 'not-observable': 'off' } });
  expect(await round('a.yaml', false)).toMatchObject({ id: undefined, raised: [] });
  expect(await waiting()).toEqual(['firing']);
  expect((await round('a.yaml')).raised).toEqual(['resolved']);
});
