import { CreateSecretCommand, DeleteSecretCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { DAY } from '../../shared/model/time.ts';
import { openStore } from '../../shared/store/open.ts';
import { type Moto, startMoto } from '../lab/moto.ts';
import { atRisk, unrenewed } from '../shared/report/forecast-records.ts';
import { crowded, fill, healthy, incidentC, NOW } from '../shared/report/records.ts';
import { createTable } from '../shared/store/table.ts';
import { newHome } from './run.ts';

const home = newHome();
const names = { east: '', west: '' };
const both = () => ['--table', names.east, '--table', names.west];
let moto: Moto;

const rotawatch = (...args) => home.run(args, moto.env);
const writes = () => moto.requests.filter(({ action }) => /Put|Write|Update|Delete|Publish/.test(action));

beforeAll(async () => {
  moto = await startMoto();
  Object.assign(process.env, moto.env);
  const now = Date.now();
  const tables = { east: [healthy('prod', { now }), healthy('dev', { now })], west: [incidentC('prod', { now })] };
  for (const [side, records] of Object.entries(tables)) {
    names[side] = await createTable(moto);
    const store = await openStore({ table: names[side] });
    await fill(store, records);
    await store.close();
  }
});
afterAll(async () => {
  home.remove();
  await moto?.stop();
});

test('status merges tables, and a name in both stays two clusters', async () => {
  const { code, stdout } = await rotawatch('status', ...both(), '--format', 'json');
  expect(JSON.parse(stdout).clusters).toMatchObject([
    { title: `prod (${names.west})`, status: 'violation' },
    { title: 'dev' },
    { title: `prod (${names.east})`, status: 'compliant' },
  ]);
  expect(code).toBe(1);
});

test('a table gives a forecast, a search and one tenant, and is not written to', async () => {
  const now = Date.now();
  const table = await createTable(moto);
  const store = await openStore({ table });
  await fill(store, [
    crowded('prod', { now }),
    atRisk('dev', [unrenewed('shop/api', (now - NOW) / DAY + 30)], { now }),
  ]);
  await store.close();
  moto.requests.length = 0;
  const json = async (...args) => JSON.parse((await rotawatch(...args, '--table', table, '--format', 'json')).stdout);

  expect((await json('forecast', '--cluster', 'dev')).clusters).toMatchObject([
    { name: 'dev', risks: [{ risk: 'no-known-renewer', certificate: 'shop/api' }] },
  ]);
  const found = JSON.stringify(await json('inventory', '--find', 'shop.example'));
  expect(found).toContain('traefik-2');
  expect(found).not.toContain('app-1');
  for (const [namespace, status] of [
    ['shop', 'violation'],
    ['team-1', 'compliant'],
  ]) {
    expect((await json('status', '--namespace', namespace)).clusters).toMatchObject([{ name: 'prod', status }]);
    const history = JSON.stringify(await json('history', '--namespace', namespace, '--since', '40d'));
    expect(history.includes('shop/www')).toBe(namespace === 'shop');
  }
  expect(writes()).toEqual([]);
});

test('a check against a table writes nothing, and a silence goes only where its cluster is', async () => {
  moto.requests.length = 0;
  home.write(
    'fleet.yaml',
    'clusters: [{ name: new, kubeconfig: missing }]\nnotify: { sns: "arn:aws:sns:us-east-1:123456789012:alerts" }',
  );
  expect(await rotawatch('check', '--config', 'fleet.yaml', '--table', names.east)).toMatchObject({
    code: 3,
    stdout: expect.stringContaining('no such file'),
  });
  expect(writes()).toEqual([]);
  expect(
    (await rotawatch('silence', 'add', ...both(), '--cluster', 'dev', '--for', '1h', '--reason', 'upgrade')).code,
  ).toBe(0);
  expect(writes().map(({ body }) => /"TableName":"([\w-]+)"/.exec(body)?.[1])).toEqual([names.east]);
});

test('a discovered cluster is retired when it is gone, and not when its listing fails', async () => {
  const secrets = new SecretsManagerClient();
  for (const Name of ['fleet/a', 'fleet/b']) await secrets.send(new CreateSecretCommand({ Name, SecretString: '{}' }));
  home.write('discover.yaml', 'discover: [{ secretsManager: { prefix: fleet/ } }]');
  const check = () => rotawatch('check', '--config', 'discover.yaml');
  expect((await check()).stdout).toMatch(/^a: UNKNOWN.*^b: UNKNOWN/ms);

  const allow = moto.intercept(() => ({ status: 400, body: '{"__type":"AccessDeniedException","message":"denied"}' }));
  expect(await check()).toEqual({ code: 3, stdout: expect.stringMatching(/^discovery .*: UNKNOWN/), stderr: '' });
  allow();
  await secrets.send(new DeleteSecretCommand({ SecretId: 'fleet/b', ForceDeleteWithoutRecovery: true }));
  secrets.destroy();
  expect((await check()).stderr).toMatch(/^b has left the configuration.*\n$/);
});

test('a table that is not there exits 2', async () => {
  expect(await rotawatch('status', '--table', 'north')).toEqual({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining('north'),
  });
});
