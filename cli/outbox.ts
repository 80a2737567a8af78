import { owns } from '../shared/fleet/owner.ts';
import { InputError } from '../shared/model/errors.ts';
import { counted, listed, shellWord } from '../shared/model/text.ts';
import { formatInstant } from '../shared/model/time.ts';
import { listUndelivered, type Undelivered } from '../shared/notify/outbox-listing.ts';
import { dropUndelivered, type OutboxSelection, requeueParked } from '../shared/notify/outbox-repair.ts';
import { renderJson } from '../shared/report/formats/json.ts';
import { loadConfiguration } from './configuration.ts';
import { deliver } from './deliver.ts';
import type { OutputFlags, SelectionFlags, StoreFlags } from './flags.ts';
import { renderOutboxTable } from './outbox-table.ts';
import { openOutput, say } from './output.ts';
import { stopSignal } from './signals.ts';
import { type ChosenStore, type ChosenStores, selectStored, withStores } from './stores.ts';

export interface OutboxFlags extends SelectionFlags, StoreFlags {
  channel?: string;
}

/** What the flags select in each store. A channel that no store knows is a mistake, never an empty success. */
async function select(stores: ChosenStores, flags: OutboxFlags): Promise<[ChosenStore, OutboxSelection][]> {
  const { channel: wanted } = flags;
  const hasChannel: OutboxSelection['hasChannel'] = ({ channel, channelId }) =>
    wanted === undefined || wanted === channelId || wanted === channel;
  if (wanted !== undefined) {
    const known = (await Promise.all(stores.map(channelsOf))).flat();
    const ids = (channels: typeof known) => [...new Set(channels.flatMap(({ channelId }) => channelId ?? []))];
    if (!known.some(hasChannel)) {
      const hint = known.length > 0 ? `The ids are ${listed(ids(known))}.` : 'No delivery has run.';
      throw new InputError(`no channel has the id or name ${shellWord(wanted)}. ${hint}`);
    }
    const meant = ids(known.filter(hasChannel));
    if (meant.length > 1) throw new InputError(`${listed(meant)} have had the name ${shellWord(wanted)}. Give an id.`);
  }
  const clusters = await selectStored(stores, flags);
  return stores.map((target) => {
    const keys = new Set(clusters.filter(({ source }) => source === target).map(({ entry }) => entry.key));
    return [target, { hasCluster: ({ key }) => keys.has(key), hasChannel }];
  });
}

async function channelsOf({ store }: ChosenStore): Promise<Pick<Undelivered, 'channel' | 'channelId'>[]> {
  const { headers } = await store.receiverLogs();
  const known = headers.map(({ id, name }) => ({ channel: name, channelId: id }));
  return [...known, ...(await listUndelivered(store))];
}

export async function listOutbox(flags: OutboxFlags & OutputFlags<'table' | 'json'>): Promise<void> {
  const { screen, write } = openOutput(flags.output);
  const found = await withStores(flags, { purpose: 'read' }, async (stores) => {
    const lists = (await select(stores, flags)).map(async ([{ name, store }, { hasCluster, hasChannel }]) => {
      const selected = (await listUndelivered(store)).filter((one) => hasCluster(one.cluster) && hasChannel(one));
      return selected.map((one) => ({ ...one, source: name }));
    });
    return (await Promise.all(lists)).flat();
  });
  const notices = found.map(({ cluster, notice: { id, kind, finding }, since, ...rest }) => ({
    ...{ id, kind, cluster: cluster.name, findingId: finding.id, rule: finding.rule, severity: finding.severity },
    ...{ summary: finding.summary, since: formatInstant(since), ...rest },
  }));
  await write(flags.format === 'json' ? renderJson({ notices }) : renderOutboxTable(found, Date.now(), screen));
}

/** Exits 3 if a notice that was sent again here is still not delivered. */
export async function retryOutbox(flags: OutboxFlags): Promise<number> {
  const { config, file } = await loadConfiguration(flags);
  let exitCode = 0;
  await withStores(flags, { purpose: 'write', config }, async (stores) => {
    for (const [target, selection] of await select(stores, flags)) {
      const { requeued, outdated, unknownChannel } = await requeueParked(target.store, selection, Date.now());
      const count = requeued.flatMap(({ notices }) => notices).length;
      say(count > 0 ? `Put ${counted(count, 'parked notice')} back in the outbox.` : 'No parked notice to send again.');
      if (outdated.length > 0)
        say(`Left ${counted(outdated.length, 'notice')} parked: the finding has ended or fired again since.`);
      if (unknownChannel.length > 0)
        say(`Left ${counted(unknownChannel.length, 'notice')} parked: the channel is not known.`);

      const entries = target.deployed ? [] : await target.store.fleet();
      const ownKeys = new Set(entries.filter((entry) => owns({ config, file }, entry)).map(({ key }) => key));
      const own = requeued.filter(({ cluster }) => ownKeys.has(cluster.key));
      if (own.length < requeued.length) {
        say(
          target.deployed
            ? 'The stack sends them within a minute.'
            : 'The next check of their configuration sends them.',
        );
      }
      if (own.length === 0) continue;
      const keys = new Set(own.map(({ cluster }) => cluster.key));
      await deliver(target, keys, { config, file }, stopSignal());
      const retried = new Set(own.flatMap(({ channelId, notices }) => notices.map(({ id }) => `${channelId} ${id}`)));
      const left = await listUndelivered(target.store);
      if (left.some(({ channelId, notice }) => retried.has(`${channelId} ${notice.id}`))) exitCode = 3;
    }
  });
  return exitCode;
}

export async function dropOutbox(flags: OutboxFlags & { channel: string }): Promise<void> {
  await withStores(flags, { purpose: 'write' }, async (stores) => {
    let dropped = 0;
    for (const [{ store }, selection] of await select(stores, flags))
      dropped += await dropUndelivered(store, selection);
    say(`Dropped ${counted(dropped, 'notice')} for ${flags.channel}.`);
  });
}
