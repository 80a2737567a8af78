import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DynamoDBClient, ListTablesCommand } from '@aws-sdk/client-dynamodb';
import { ListTopicsCommand, SNSClient } from '@aws-sdk/client-sns';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { dynamoStore } from '../../shared/store/dynamodb/store.ts';
import { ACCOUNT, type Moto, startMoto } from '../lab/moto.ts';
import { run, scratchFolder } from '../lab/process.ts';
import { CONFIG, deploy, functions, synth, withApp } from './deploy.ts';
import { ROOT } from './synth.ts';

const RELEASED_COMMIT = '26a182d';
const scratch = scratchFolder();
const config = join(scratch.path, 'rotawatch.yaml');
const released = join(scratch.path, 'released');
const [releasedApp, currentApp] = ['released.out', 'current.out'].map((name) => join(scratch.path, name));
let moto: Moto;

beforeAll(async () => {
  moto = await startMoto({ forCdk: true });
  Object.assign(process.env, moto.env);
  writeFileSync(config, JSON.stringify(CONFIG));
  mkdirSync(released);
  await run(['git', 'archive', '--output', `${released}.tar`, RELEASED_COMMIT], { cwd: ROOT });
  await run(['tar', '-xf', `${released}.tar`, '-C', released]);
  symlinkSync(join(ROOT, 'node_modules'), join(released, 'node_modules'));
  await Promise.all([synth(released, config, releasedApp), synth(ROOT, config, currentApp)]);
}, 600_000);
afterAll(() => Promise.all([moto?.stop(), scratch.remove()]));

const topics = async () => (await new SNSClient().send(new ListTopicsCommand())).Topics;
const watchesSubscriptions = async () =>
  (await functions()).some(({ Environment }) => Environment.Variables.ROTAWATCH_ALARM_TOPIC);

test('the released stack is deployed, upgraded with its data and topics, and destroyed but for its table', async () => {
  await withApp(releasedApp, 'bootstrap', `aws://${ACCOUNT}/us-east-1`);
  await deploy(releasedApp);
  const topicsBefore = await topics();
  expect([topicsBefore.length, await watchesSubscriptions()]).toEqual([2, false]);
  const store = dynamoStore({ table: 'rotawatch-main' });
  const silence = { id: 'kept', startsAt: Date.now(), endsAt: Date.now() + 3_600_000, by: 'test', reason: 'upgrade' };
  await store.putSilence(silence);
  expect(await store.isUpgraded()).toBe(false);

  // moto gives the wrong error for a change set that is gone, and forgets a parameter that had its default.
  await deploy(currentApp, '--method', 'direct', '--no-previous-parameters');
  expect([await topics(), await watchesSubscriptions()]).toEqual([topicsBefore, true]);
  expect(await store.isUpgraded()).toBe(true);
  expect(await store.silences(Date.now())).toEqual([silence]);

  await withApp(currentApp, 'destroy', '--all', '--force');
  expect([await functions(), await topics()]).toEqual([[], []]);
  expect((await new DynamoDBClient().send(new ListTablesCommand())).TableNames).toEqual(['rotawatch-main']);
  expect(await store.silences(Date.now())).toEqual([silence]);
  await store.close();
}, 900_000);
