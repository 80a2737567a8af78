import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { StoreError } from '../../../shared/model/errors.ts';
import { dynamoError } from '../store/table.ts';
import { type Rig, STORES, startRig, survivesKill } from './crash-rig.ts';
import { startReceiver } from './receiver.ts';
import { snsError } from './topic.ts';

let rig: Rig;
beforeAll(async () => {
  rig = await startRig();
});
afterAll(() => rig.stop());

const kinds = (heard: string[]) => heard.map((one) => one.split(' ')[0]);

test.each(Array.from({ length: 4 }, (_, seed) => seed))('SIGKILL at point %d loses nothing', (seed) =>
  survivesKill(rig, seed),
);

describe.each(STORES)('on the %s store', (kind) => {
  test('eight processes that check one cluster at once give one notice', async () => {
    const barrier = await startReceiver();
    const waiting: ((status: number) => void)[] = [];
    barrier.answer = () =>
      new Promise((resolve) => {
        if (waiting.push(resolve) === 8) for (const release of waiting) release(200);
      });
    rig.cluster.disagree(true);
    const job = { ...(await rig.newJob(kind)), barrier: barrier.url };
    const runs = await Promise.all(Array.from({ length: 8 }, () => rig.inChild(job))).finally(barrier.close);
    expect(runs.map(({ stderr }) => stderr).join('')).toBe('');
    expect(runs.map(({ stdout }) => JSON.parse(stdout).outcome).sort()).toEqual([
      'committed',
      ...Array(7).fill('conflict'),
    ]);
    const { topic, webhook } = await rig.heard();
    expect([kinds(topic), webhook]).toEqual([['firing'], topic]);
  });

  test('what is raised while SNS is down is published afterwards, in order', async () => {
    const job = await rig.newJob(kind);
    const restore = rig.moto.intercept(({ service }) =>
      service === 'sns' ? snsError('InternalError', 'down', 500) : undefined,
    );
    for (const differ of [true, true, false]) {
      rig.cluster.disagree(differ);
      expect((await rig.run(job)).drained.errors).toHaveLength(1);
    }
    restore();
    await rig.run(job);
    const { topic, webhook } = await rig.heard();
    expect([kinds(topic), webhook]).toEqual([['firing', 'resolved'], topic]);
  });
});

test('a table that is down, before a commit or after it, delays a notice and loses none', async () => {
  const job = await rig.newJob('dynamodb');
  rig.cluster.disagree(true);
  for (const action of ['Query', 'TransactWriteItems', 'PutItem']) {
    const restore = rig.moto.intercept((request) =>
      request.action === action ? dynamoError('InternalServerError', {}, 500) : undefined,
    );
    await expect(rig.run(job).finally(restore)).rejects.toThrow(StoreError);
  }
  expect((await rig.heard()).topic).toEqual([]);
  rig.cluster.disagree(false);
  await rig.run(job);
  expect(kinds((await rig.heard()).topic)).toEqual(['firing', 'resolved']);
});
