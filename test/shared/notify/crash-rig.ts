import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { accessOpener } from '../../../shared/access/open.ts';
import { checkCluster } from '../../../shared/check.ts';
import { MINUTE } from '../../../shared/model/time.ts';
import { channelsFor } from '../../../shared/notify/channels/index.ts';
import { drainOutbox } from '../../../shared/notify/drain.ts';
import { listUndelivered } from '../../../shared/notify/outbox-listing.ts';
import { openStore } from '../../../shared/store/open.ts';
import { startMoto } from '../../lab/moto.ts';
import { launch, scratchFolder } from '../../lab/process.ts';
import { bundle } from '../store/bundle.ts';
import { collect, hash } from '../store/samples.ts';
import { startSmallCluster } from '../store/small-cluster.ts';
import { createTable } from '../store/table.ts';
import type { Job } from './crash-child.ts';
import { startReceiver } from './receiver.ts';
import { createTopic, subscribe } from './topic.ts';

export const STORES = ['embedded', 'dynamodb'] as const;
export type Rig = Awaited<ReturnType<typeof startRig>>;

/** Real checks of a real fault, on either store, with notices going to SNS and to a webhook. */
export async function startRig() {
  const scratch = scratchFolder();
  const [moto, cluster, receiver, child] = await Promise.all([
    startMoto(),
    startSmallCluster(scratch.path),
    startReceiver(),
    bundle(new URL('./crash-child.ts', import.meta.url), scratch.path),
  ]);
  Object.assign(process.env, moto.env);
  const sns = await createTopic(moto);
  const fromTopic = await subscribe(moto, sns);
  const notify = { sns, webhooks: [{ url: receiver.url, format: 'slack' as const }] };

  return {
    moto,
    cluster,

    async newJob(kind: (typeof STORES)[number]): Promise<Job> {
      const location =
        kind === 'embedded' ? { file: join(scratch.path, randomUUID()) } : { table: await createTable(moto) };
      return { spec: cluster.spec('prod'), location, notify };
    },

    inChild: (job: Job) =>
      launch([process.execPath, '--no-deprecation', child, JSON.stringify(job)], { env: moto.env }).exited,

    /** A check and a drain in this process. */
    async run({ spec, location, notify, later = 0 }: Job) {
      const store = await openStore(location);
      try {
        await checkCluster(spec, { store, openAccess: accessOpener({ allowLocal: true }) });
        const drained = await drainOutbox(store, channelsFor(notify), { clock: () => Date.now() + later });
        const history = await collect(store.history(spec.key, 0, Infinity));
        return { drained, outbox: await listUndelivered(store), events: history.flatMap(({ events }) => events) };
      } finally {
        await store.close();
      }
    },

    /** What each channel has taken since the last call, as `kind id`. */
    async heard() {
      const topic = (await fromTopic()).map(({ attributes }) => `${attributes.kind} ${attributes.noticeId}`);
      const webhook = receiver.taken.splice(0).map(({ body }) => {
        const { text } = JSON.parse(body);
        return `${text.includes('[resolved]') ? 'resolved' : 'firing'} ${/Message (\S+)/.exec(text)?.[1]}`;
      });
      return { topic, webhook };
    },

    stop: () => Promise.all([moto.stop(), cluster.stop(), receiver.close()]).then(scratch.remove),
  };
}

const stepCounts = new Map<string, number>();

/** Kills a check that fires or resolves a finding at the point that the seed picks, and sees that nothing is lost. */
export async function survivesKill(rig: Rig, seed: number): Promise<void> {
  const random = (purpose: string) => Number.parseInt(hash(`${seed} ${purpose}`).slice(0, 8), 16) / 2 ** 32;
  const kind = STORES[seed % 2];
  const resolving = seed % 4 >= 2;

  if (!stepCounts.has(kind)) {
    rig.cluster.disagree(true);
    stepCounts.set(kind, JSON.parse((await rig.inChild(await rig.newJob(kind))).stdout).steps);
  }
  await rig.heard();
  const job = await rig.newJob(kind);
  rig.cluster.disagree(true);
  if (resolving) {
    await rig.run(job);
    rig.cluster.disagree(false);
  }

  // A call to the embedded store takes about a millisecond, and a request to moto about ten.
  const afterMs = random('delay') ** 2 * (kind === 'embedded' ? 3 : 30);
  const kill = { step: Math.floor(random('step') * (stepCounts.get(kind) ?? 0)), afterMs };
  expect(await rig.inChild({ ...job, kill })).toMatchObject({ code: 137, stderr: '' });

  const { outbox, events } = await rig.run({ ...job, later: kind === 'embedded' ? 0 : 2 * MINUTE });
  const expected = resolving ? ['firing', 'resolved'] : ['firing'];
  const { topic, webhook } = await rig.heard();
  const withoutRepeats = (heard: string[]) => heard.filter((one, index) => one !== heard[index - 1]);
  expect(withoutRepeats(topic).map((one) => one.split(' ')[0])).toEqual(expected);
  expect(withoutRepeats(webhook)).toEqual(withoutRepeats(topic));
  expect(outbox).toEqual([]);
  const changes = events.flatMap((event) => (event.type === 'finding' ? event.change : []));
  expect(changes.filter((change) => change !== 'pending')).toEqual(expected);
}
