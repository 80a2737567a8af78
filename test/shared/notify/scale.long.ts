import { expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../../shared/model/time.ts';
import { channelsFor } from '../../../shared/notify/channels/index.ts';
import { drainOutbox } from '../../../shared/notify/drain.ts';
import { startMoto } from '../../lab/moto.ts';
import { cluster, notice, raise, T0 } from '../store/samples.ts';
import { useOutbox } from './outbox-rig.ts';
import { createTopic, subscribe } from './topic.ts';
import { watchRate } from './topic-rate.ts';

const rig = useOutbox();

test('1,000 clusters of 50 teams are reported by one drain, at two messages a second, each to its own', async () => {
  const moto = await startMoto();
  Object.assign(process.env, moto.env);
  try {
    const sns = await createTopic(moto);
    const mail = await subscribe(moto, sns, { labels: ['team=t7'] });
    const busiestSecond = watchRate(moto);
    for (let index = 0; index < 1000; index++) {
      const identity = cluster(`t${index % 50}-${index}`, { labels: { team: `t${index % 50}`, id: `${index}` } });
      await raise(rig.store, identity, [notice(`n${index}`, index % 3 ? {} : { rule: 'leader-lost' })]);
    }
    expect(await drainOutbox(rig.store, channelsFor({ sns }))).toMatchObject({ sent: 1000, messages: 50, errors: [] });
    expect(busiestSecond()).toBeLessThanOrEqual(2);
    expect((await mail()).flatMap(({ attributes }) => attributes.cluster)).toEqual(
      Array(20).fill(expect.stringMatching(/^t7-/)),
    );
  } finally {
    await moto.stop();
  }
});

test(
  '100,000 alerts are raised and renewed, and no log is large',
  async () => {
    const seen = new Set();
    rig.receiver.answer = ({ body }) => {
      for (const { labels } of JSON.parse(body)) seen.add(labels.finding_id);
      rig.receiver.requests.length = 0;
      return 204;
    };
    let largest = 0;
    const replaceLog = (key, receiver, change) => {
      largest = Math.max(largest, JSON.stringify(change).length);
      return rig.store.replaceLog(key, receiver, change);
    };
    for (let index = 0; index < 1000; index++) {
      const notices = Array.from({ length: 100 }, (_, each) => notice(`n${index}-${each}`));
      await raise(rig.store, cluster(`c${index}`), notices);
    }
    for (const at of [T0, T0 + 6 * MINUTE]) {
      seen.clear();
      const options = { at, store: { ...rig.store, replaceLog }, timeout: 10 * MINUTE };
      expect(await rig.drain([rig.hook('alertmanager', '/am')], options)).toMatchObject({ waiting: 0, errors: [] });
      expect(seen.size).toBe(100_000);
    }
    expect(largest).toBeLessThan(256_000);
  },
  20 * MINUTE,
);

test('a receiver that answers after 11 seconds gets each notice once, and is called slow', async () => {
  for (const name of ['a', 'b', 'c']) await raise(rig.store, cluster(name), [notice(name)]);
  rig.receiver.answer = () => new Promise((resolve) => setTimeout(resolve, 11 * SECOND, 200));
  const { sent, errors, warnings } = await rig.drain([rig.hook('slack', '/a')]);
  expect([sent, errors, rig.receiver.requests.length]).toEqual([3, [], 3]);
  expect(warnings[0]).toMatch(/^webhook 1 \(slack\): took 1\ds to answer$/);
});
