import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { podSpecOf } from '../../../shared/fleet/pod-spec.ts';
import { recordUnreported } from '../../../shared/fleet/unreported.ts';
import { dynamoStore } from '../../../shared/store/dynamodb/store.ts';
import { newHome } from '../../cli/run.ts';
import { FIRES_AT_ONCE, kubeconfigOf, startReceiver, writeJson } from '../../cli/unreachable.ts';
import { type Moto, startMoto } from '../../lab/moto.ts';
import { buildReleased } from '../../released.ts';
import { restoreTable } from './restore.ts';
import { change, cluster } from './samples.ts';
import { startSmallCluster } from './small-cluster.ts';
import { itemsOf } from './table.ts';

let moto: Moto;
beforeAll(async () => {
  moto = await startMoto();
  Object.assign(process.env, moto.env);
});
afterAll(() => moto.stop());

describe.each([1, 2, 3])('the release of format %d', (format) => {
  const home = newHome();
  let program: string;
  let receiver: Awaited<ReturnType<typeof startReceiver>>;
  beforeAll(async () => {
    receiver = await startReceiver();
    program = await buildReleased(format, home.folder);
  }, 120_000);
  afterAll(() => Promise.all([home.remove(), receiver.close()]));

  const released = (args: string[]) =>
    promisify(execFile)(process.execPath, [program, ...args], {
      cwd: home.folder,
      env: { ...process.env, HOME: home.folder },
    }).catch((exited) => exited);

  test("leaves two files' records to those files, and then refuses the state file untouched", async () => {
    home.write('kubeconfig', kubeconfigOf({ a: receiver.server('a'), b: receiver.server('b') }));
    const configure = (team: string, more = {}) => {
      const clusters = [{ name: `prod-${team}`, kubeconfig: 'kubeconfig', context: team }];
      const notify = receiver.notify(team);
      writeJson(home, `${team}.yaml`, { ...FIRES_AT_ONCE, state: 'state.db', clusters, notify, ...more });
    };
    const findings = async (runner) => {
      const ids = [];
      for (const team of ['a', 'b']) {
        const { stdout } = await runner(['check', '--config', `${team}.yaml`, '--format', 'json']);
        ids.push(JSON.parse(stdout).clusters[0].findings[0].id);
      }
      return ids;
    };
    const history = async (runner) => {
      const { stdout } = await runner(['history', '--state', 'state.db', '--format', 'json']);
      return JSON.parse(stdout).clusters.map(({ events }) => events.map(({ at, event, text }) => [at, event, text]));
    };
    for (const team of ['a', 'b']) configure(team);
    const before = [await findings(released), await history(released)];

    configure('b', { id: 'team-b' });
    expect([await findings(home.run), await history(home.run)]).toEqual(before);
    expect([receiver.heard('a').length, receiver.heard('b').length]).toEqual([1, 1]);

    const bytes = readFileSync(join(home.folder, 'state.db'));
    expect((await released(['check', '--config', 'a.yaml'])).stderr).toContain('format 4, from a newer rotawatch');
    expect(readFileSync(join(home.folder, 'state.db')).equals(bytes)).toBe(true);

    configure('b', { id: 'team-b', clusters: [] });
    await home.run(['check', '--config', 'b.yaml']);
    expect([receiver.heard('a').length, receiver.heard('b').length]).toEqual([1, 2]);
  });

  test('refuses a cluster that has format 4', async () => {
    const { table } = await restoreTable(format, moto);
    const store = dynamoStore({ table });
    if (format === 3) await store.markFormat();
    await store.commit(change(cluster('stuck'), (await store.load('stuck')).head.version + 1));
    const { stdout } = await released(['status', '--table', table, '--format', 'json']);
    const stuck = JSON.parse(stdout).clusters.find(({ name }) => name === 'stuck');
    expect(stuck).toMatchObject({
      status: 'unknown',
      unknown: [{ cause: expect.stringContaining(format === 3 ? 'format 4' : 'format 3') }],
    });
  });

  if (format === 3) {
    test("goes on as a cluster's pod after the stack's upgrade, also after the stack has missed it", async () => {
      const { table } = await restoreTable(format, moto);
      const store = dynamoStore({ table });
      const small = await startSmallCluster(home.folder);
      const spec = podSpecOf({ ...small.spec('pod'), inCluster: true });
      const report = async () => {
        const kubeconfig = join(home.folder, 'small.kubeconfig');
        await released(['check', '--report-to', table, '--cluster', 'pod', '--kubeconfig', kubeconfig]);
        const { head, view } = await store.loadSummary('pod');
        return [head.version, view.status];
      };
      await store.markFormat();
      await store.putPodSettings(spec);
      const first = await report();
      await recordUnreported(spec, {}, { store, last: await store.head('pod'), now: Date.now() });
      const missed = (await store.loadSummary('pod')).view.status;
      const second = await report();
      await small.stop();
      expect([first, missed, second]).toEqual([[1, 'compliant'], 'unknown', [3, 'compliant']]);
    });
    return;
  }

  test('refuses all of a table that is marked', async () => {
    const { table } = await restoreTable(format, moto);
    await dynamoStore({ table }).markFormat();
    const before = await itemsOf(moto, table);
    const silence = ['silence', 'add', '--cluster', 'healthy', '--for', '1h', '--reason', 'upgrade', '--table', table];
    expect((await released(silence)).stderr).toContain('format 3, from a newer rotawatch');
    expect(await itemsOf(moto, table)).toEqual(before);
  });
});
