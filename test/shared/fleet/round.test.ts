import { copyFileSync, mkdirSync, realpathSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import Sqlite from 'libsql';
import { chooseClusters } from '../../../cli/clusters.ts';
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

/** Checks, and then stores the entries as an earlier format did. */
const roundOfFormat = (format: 1 | 2) => async (given) => {
  const done = await round(given);
  const [link, path] = [at(given), join(realpathSync(dirname(at(given))), basename(given))];
  const database = new Sqlite(at('state.db'));
  for (const { id, body } of database.prepare('SELECT id, body FROM fleet').all()) {
    const { format: _, owner, ...entry } = JSON.parse(body);
    const file = { path, ...(link !== path && { link }) };
    const stored = { ...entry, origin: `config of ${path}`, ...(format === 2 && { owner: { ...owner, file } }) };
    database.prepare('UPDATE fleet SET body = ? WHERE id = ?').run(JSON.stringify(stored), id);
  }
  database.close();
  return done;
};

function release(folder) {
  rmSync(at('current'), { force: true });
  symlinkSync(at(folder), at('current'));
}

const waiting = async () => (await store.outbox()).flatMap(({ notices }) => notices.map(({ kind }) => kind));

describe.each([
  ['this version', round],
  ['format 2', roundOfFormat(2)],
  ['format 1', roundOfFormat(1)],
])('a record from %s', (version, first) => {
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
    release('releases/1');
    const { id } = await first('current/etc/rotawatch.yaml');
    // Format 1 did not record the link.
    if (version === 'format 1') await round('current/etc/rotawatch.yaml');
    configure('releases/2/etc/rotawatch.yaml', { prod: 'one', test: 'three' }, { notify: receiver.notify('new') });
    release('releases/2');
    expect(await round('current/etc/rotawatch.yaml')).toMatchObject({ id, raised: [], retired: ['dev'] });
    configure('releases/3/etc/rotawatch.yaml', {});
    release('releases/3');
    expect((await round('current/etc/rotawatch.yaml')).retired).toEqual(['prod', 'test']);
  });

  test('stays when its file gains an id, and then follows that id', async () => {
    configure('a.yaml', { prod: 'one', dev: 'two' });
    const { id } = await first('a.yaml');
    configure('a.yaml', { prod: 'one', dev: 'two' }, { id: 'team-a' });
    expect(await round('a.yaml')).toMatchObject({ id, raised: [], retired: [] });
    rmSync(at('a.yaml'));
    configure('moved.yaml', { prod: 'one' }, { id: 'team-a' });
    expect(await round('moved.yaml')).toMatchObject({ id, raised: [], retired: ['dev'] });
  });

  test('is not shared with a copy', async () => {
    configure('a.yaml', { prod: 'one', dev: 'two' });
    const { id } = await first('a.yaml');
    configure('b.yaml', { prod: 'one' });
    expect(await round('b.yaml')).toMatchObject({ raised: ['firing'], retired: [] });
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

test('a cluster that moves to another file is closed by the one and announced by the other', async () => {
  configure('a.yaml', { prod: 'one', dev: 'two' });
  await round('a.yaml');
  configure('a.yaml', { dev: 'two' });
  configure('b.yaml', { prod: 'one' });
  expect((await round('b.yaml')).raised).toEqual(['firing']);
  expect((await round('a.yaml')).retired).toEqual(['prod']);
});

test('a record with an id is not taken by another id, even when its file is gone', async () => {
  configure('a.yaml', { prod: 'one' }, { id: 'team-a' });
  const { id } = await round('a.yaml');
  configure('a.yaml', { prod: 'one' }, { id: 'team-b' });
  expect(await round('a.yaml')).toMatchObject({ raised: ['firing'], keys: new Set(['prod@team-b']) });
  rmSync(at('a.yaml'));
  configure('plain.yaml', { prod: 'one' });
  expect((await round('plain.yaml')).raised).toEqual(['firing']);
  configure('b.yaml', { prod: 'one' }, { id: 'team-a' });
  expect(await round('b.yaml')).toMatchObject({ id, raised: [] });
});

test('a new file at the path of a retired record does not lock out the configuration that moved', async () => {
  configure('a.yaml', { prod: 'one', dev: 'two' }, { id: 'team-a' });
  await round('a.yaml');
  configure('a.yaml', { prod: 'one' }, { id: 'team-a' });
  await round('a.yaml');
  renameSync(at('a.yaml'), at('b.yaml'));
  await round('b.yaml');
  copyFileSync(at('b.yaml'), at('a.yaml'));
  expect((await round('b.yaml')).raised).toEqual([]);
  await expect(round('a.yaml')).rejects.toThrow(`is recorded for ${at('b.yaml')}`);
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

test('a file has the same records by its real path as through a link', async () => {
  configure('a/rotawatch.yaml', { prod: 'one' });
  release('a');
  const { id } = await round('current/rotawatch.yaml');
  for (const path of ['a/rotawatch.yaml', 'current/rotawatch.yaml']) {
    expect(await round(path)).toMatchObject({ id, raised: [] });
  }
});

test('a file that is itself a link keeps its records when the link changes', async () => {
  configure('1.yaml', { prod: 'one', dev: 'two' });
  configure('2.yaml', { prod: 'one' });
  release('1.yaml');
  await round('current');
  release('2.yaml');
  expect((await round('current')).retired).toEqual(['dev']);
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
