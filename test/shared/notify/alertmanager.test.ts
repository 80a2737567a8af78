import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { DAY, HOUR, MINUTE } from '../../../shared/model/time.ts';
import { publishText, sendTestAlert } from '../../../shared/notify/announce.ts';
import { channelsFor } from '../../../shared/notify/channels/index.ts';
import { drainOutbox } from '../../../shared/notify/drain.ts';
import { openStore } from '../../../shared/store/open.ts';
import type { Store } from '../../../shared/store/store.ts';
import { type Listener, LOOPBACK, reservePort } from '../../lab/ports.ts';
import { launch, type Running, scratchFolder } from '../../lab/process.ts';
import { program } from '../../lab/programs.ts';
import { until } from '../../lab/wait.ts';
import { change, cluster, head, notice, state } from '../store/samples.ts';

const binary = await program('alertmanager').catch((error) => {
  if (process.env.CI) throw error;
  console.warn(`The Alertmanager tests are skipped: ${error.message}`);
});

(binary ? describe : describe.skip)('with a real Alertmanager', () => {
  const scratch = scratchFolder();
  let reserved: Listener;
  let server: Running;
  let url: string;
  let store: Store;
  let prod: ReturnType<typeof cluster>;
  let version: number;

  async function start() {
    const config = join(scratch.path, 'alertmanager.yml');
    writeFileSync(config, 'route: { receiver: nobody }\nreceivers: [{ name: nobody }]\n');
    const listen = [`--web.listen-address=${LOOPBACK}:${reserved.port}`, '--cluster.listen-address='];
    server = launch([String(binary), `--config.file=${config}`, `--storage.path=${scratch.path}`, ...listen]);
    await until('Alertmanager answers', async () => (await fetch(`${url}/api/v2/alerts`)).ok);
  }

  beforeAll(async () => {
    reserved = await reservePort();
    url = `http://${LOOPBACK}:${reserved.port}`;
    await start();
  });
  afterAll(async () => {
    await server.kill();
    await Promise.all([reserved.close(), scratch.remove()]);
  });
  beforeEach(async () => {
    store = await openStore({ file: join(scratch.path, randomUUID()) });
    prod = cluster(randomUUID(), { labels: { 'example.com/team': 'web', severity: 'mine', '1st': 'x', empty: '' } });
    version = 0;
  });
  afterEach(() => store.close());

  const channels = (path = '') => channelsFor({ webhooks: [{ url: url + path, format: 'alertmanager' }] });
  const raised = (id: string, more = {}, kind = 'firing') =>
    notice(id, { since: Date.now() - HOUR, ...more }, kind, Date.now());
  const all = async () => (await fetch(`${url}/api/v2/alerts`)).json();
  const active = async () => (await all()).filter(({ labels }) => labels.cluster === prod.name);

  /** A check at `now` that leaves these findings open, and the drain after it. */
  async function check(open, notices = [], now = Date.now()) {
    const commit = change(prod, ++version, notices);
    const stored = { head: head(version, now), state: state(prod, '', open) };
    await store.commit({ ...commit, ...stored, outbox: notices.length > 0 ? commit.outbox : undefined });
    expect(await drainOutbox(store, channels(), { clock: () => now })).toMatchObject({ errors: [], waiting: 0 });
  }

  test('an alert outlasts the next reminder, which does not double it, and ends when resolved', async () => {
    const firing = raised('n1');
    await check([firing.finding], [firing]);
    await check([firing.finding], [{ ...firing, id: 'n2', kind: 'reminder' }]);
    const [alert, ...others] = await active();
    expect(others).toEqual([]);
    expect(alert.labels).toEqual({
      ...{ alertname: 'rotation-not-reflected', severity: 'critical', cluster: prod.name, finding_id: 'f-n1' },
      ...{ component: 'kube-apiserver', certificate: 'api-cert', area: 'control-plane', source: 'rotawatch' },
      ...{ example_com_team: 'web', label_severity: 'mine', label_1st: 'x' },
    });
    expect(alert.annotations.description).toContain('rotawatch silence add');
    expect(Date.parse(alert.endsAt)).toBeGreaterThan(Date.now() + DAY);
    await check([], [{ ...firing, id: 'n3', kind: 'resolved' }]);
    expect(await active()).toEqual([]);
  });

  test('a warning, which never reminds, is kept alive by quiet checks', async () => {
    const warning = raised('n1', { severity: 'warning' });
    await check([warning.finding], [warning]);
    await check([warning.finding], [], Date.now() + 10 * DAY);
    expect(Date.parse((await active())[0].endsAt)).toBeGreaterThan(Date.now() + 11 * DAY);
  });

  test('a finding that another absorbs ends, although it sends no notice', async () => {
    const [effect, cause] = [
      raised('effect', { rule: 'leader-lost' }),
      raised('cause', { rule: 'client-rejected', replaces: ['f-effect'] }),
    ];
    await check([effect.finding], [effect]);
    await check([cause.finding], [cause]);
    expect(await active()).toMatchObject([{ labels: { alertname: 'client-rejected' } }]);
  });

  test('an alert is withdrawn for a silence, returns after it, and follows a change of severity', async () => {
    const firing = raised('n1');
    await check([firing.finding], [firing], Date.now() - 30 * MINUTE);
    await check([{ ...firing.finding, silencedBy: 's1' }], [], Date.now() - 20 * MINUTE);
    expect(await active()).toEqual([]);
    await check([firing.finding], [], Date.now() - 10 * MINUTE);
    expect(await active()).toMatchObject([{ labels: { severity: 'critical' } }]);
    await check([{ ...firing.finding, severity: 'warning' }]);
    expect(await active()).toMatchObject([{ labels: { severity: 'warning' } }]);
  });

  test('an Alertmanager that restarts gets its alerts back', async () => {
    const firing = raised('n1');
    await check([firing.finding], [firing]);
    await server.kill();
    await start();
    expect(await active()).toEqual([]);
    await check([firing.finding], [], Date.now() + 6 * MINUTE);
    expect(await active()).toHaveLength(1);
  });

  test.each(['', '/', '/api/v2/alerts'])(
    'a test alert arrives at the URL ending in %j, and no summary',
    async (path) => {
      expect(await sendTestAlert(channels(path))).toEqual({ sent: ['webhook 1 (alertmanager)'], errors: [] });
      expect(await publishText(channels(path), { subject: 'Daily', body: 'text' })).toEqual({ sent: [], errors: [] });
      expect((await all()).map(({ labels }) => labels.alertname)).toContain('rotawatch-test');
    },
  );
});
