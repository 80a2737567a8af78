import { expect } from '@jest/globals';
import { MINUTE } from '../../../shared/model/time.ts';
import { type Rig, STORES } from './crash-rig.ts';
import {
  editedConfiguration,
  expectAllHeardFiring,
  expectAllHeardTheEnd,
  heardByWebhooks,
  note,
  seeded,
} from './edits.ts';
import { startReceiver } from './receiver.ts';
import { createTopic, snsError, subscribe } from './topic.ts';

const SUBSCRIPTIONS = {
  web: { labels: ['team=web'] },
  data: { labels: ['team=data'] },
  critical: { severity: ['critical'] },
  warning: { severity: ['warning'] },
};

/**
 * Real checks in processes that are killed, with edits and channel faults between them. Every channel that should
 * hear that the finding fires does, and every one that did hears how it ended.
 */
export async function survivesKillsAndEdits(rig: Rig, seed: number): Promise<void> {
  const dice = seeded(seed);
  const receiver = await startReceiver();
  const config = editedConfiguration(receiver.url, dice);
  receiver.answer = config.answer;
  const sns = await createTopic(rig.moto);
  const mailboxes = await Promise.all(
    Object.entries(SUBSCRIPTIONS).map(async ([name, filter]) => ({
      name,
      mail: [],
      read: await subscribe(rig.moto, sns, filter),
    })),
  );
  let topicIsDenied = false;
  const restore = rig.moto.intercept(({ action }) =>
    topicIsDenied && action === 'Publish' ? snsError('AuthorizationError', 'denied', 403) : undefined,
  );
  const { spec, location } = await rig.newJob(STORES[seed % 2]);
  let later = 0;

  function job(fires: boolean) {
    rig.cluster.disagree(fires);
    later += 2 * MINUTE;
    const rules = { 'replicas-disagree': { severity: config.cluster.severity } };
    const edited = { ...spec, labels: { team: config.cluster.team }, policy: { ...spec.policy, rules } };
    return { spec: edited, location, notify: { sns, webhooks: config.webhooks() }, later };
  }

  async function heard() {
    const all = heardByWebhooks(receiver.taken);
    for (const { name, mail, read } of mailboxes) {
      mail.push(...(await read()));
      for (const { attributes } of mail) note(all, name, attributes.findingId, attributes.kind);
    }
    return all;
  }

  try {
    for (const fires of [true, false]) {
      for (let step = 0; step < 3; step++) {
        config.edit();
        topicIsDenied = dice.random() < 0.25;
        const kill = { step: Math.floor(dice.random() * 110), afterMs: dice.random() ** 2 * 10 };
        expect(await rig.inChild({ ...job(fires || step === 0), kill })).toMatchObject({ code: 137, stderr: '' });
      }
      config.mend();
      topicIsDenied = false;
      const { outbox, events } = await rig.run(job(fires));
      expect(outbox).toEqual([]);
      const { id } = events.find(({ change }) => change === 'firing');
      if (fires) expectAllHeardFiring(await heard(), [...config.audience(), ...Object.values(config.cluster)], id);
    }
    expectAllHeardTheEnd(await heard());
  } finally {
    restore();
    await receiver.close();
  }
}
