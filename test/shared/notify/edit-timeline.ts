import { expect } from '@jest/globals';
import { StoreError } from '../../../shared/model/errors.ts';
import { MINUTE } from '../../../shared/model/time.ts';
import { listUndelivered } from '../../../shared/notify/outbox-listing.ts';
import { cluster, finding, raise, T0 } from '../store/samples.ts';
import { editedConfiguration, expectAllHeardFiring, expectAllHeardTheEnd, heardByWebhooks, seeded } from './edits.ts';
import type { useOutbox } from './outbox-rig.ts';

/**
 * Made-up checks with edits and faults between them. A drain "crashes" by losing its store at a seeded call, which
 * is fast enough for many more timelines than killing a process.
 */
export async function survivesTimeline(rig: ReturnType<typeof useOutbox>, seed: number): Promise<void> {
  const dice = seeded(seed);
  const config = editedConfiguration(rig.receiver.url, dice);
  rig.receiver.answer = config.answer;
  let at = T0;
  let open: string | undefined;

  async function check(fires: boolean) {
    at += 2 * MINUTE;
    const id = open ?? `f${at}`;
    const current = finding({ id, severity: config.cluster.severity });
    const change = fires ? 'firing' : 'resolved';
    const kind = fires === Boolean(open) ? fires && dice.random() < 0.3 && 'reminder' : change;
    const notices = kind ? [{ id: `${id}-${kind}-${at}`, kind, at, finding: current }] : [];
    await raise(rig.store, cluster('prod', { labels: { team: config.cluster.team } }), notices, fires ? [current] : []);
    open = fires ? id : undefined;
  }

  async function drain(callsLeft = Infinity) {
    at += 2 * MINUTE;
    const failing = ([name, call]) => [
      name,
      (...values) => (callsLeft-- > 0 ? call(...values) : Promise.reject(new StoreError('crashed'))),
    ];
    const store = Object.fromEntries(Object.entries(rig.store).map(failing));
    await rig.drain(config.webhooks(), { at, store }).catch((error) => expect(error.message).toContain('crashed'));
  }

  if (seed % 2 === 0) await drain();
  for (const ends of [false, false, true]) {
    for (let step = 0; step < 4; step++) {
      config.edit();
      await check(dice.random() < 0.7);
      await drain(dice.random() < 0.6 ? Math.floor(dice.random() * 60) : Infinity);
    }
    config.mend();
    await check(!ends);
    await drain();
    if (open) expectAllHeardFiring(heardByWebhooks(rig.receiver.taken), config.audience(), open);
  }
  expectAllHeardTheEnd(heardByWebhooks(rig.receiver.taken));
  expect(await listUndelivered(rig.store)).toEqual([]);
}
