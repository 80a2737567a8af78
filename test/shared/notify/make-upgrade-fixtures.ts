/**
 * Wrote the fixtures in `format-2-delivery`, by real checks and drains of the last build of 0.1.0:
 * `npx tsx test/shared/notify/make-upgrade-fixtures.ts PATH_OF_THAT_BUILD/dist/index.js`.
 */
import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startMoto } from '../../lab/moto.ts';
import { scratchFolder } from '../../lab/process.ts';
import { startSmallCluster } from '../store/small-cluster.ts';
import { createTable, itemsOf } from '../store/table.ts';
import { startReceiver } from './receiver.ts';
import { upgradeReceivers } from './upgrade-receivers.ts';

const released = await import(process.argv[2]);
const scratch = scratchFolder();
const [moto, cluster, receiver] = await Promise.all([startMoto(), startSmallCluster(scratch.path), startReceiver()]);
Object.assign(process.env, moto.env);
receiver.answer = ({ path }) => ({ '/json/down': 503, '/json/tenants': 503, '/json/picky': 422 })[path] ?? 200;

/** The finding of `open` fires, that of `ended` has fired and resolved, and no drain has seen that of `unsent`. */
async function fill(location: object) {
  const store = await released.openStore(location);
  const { webhooks, options } = upgradeReceivers(receiver.url);
  const drain = () => released.drainOutbox(store, released.channelsFor({ webhooks }, options));
  async function check(name: string, fires: boolean) {
    cluster.disagree(fires);
    const spec = { ...cluster.spec(name), labels: { team: name } };
    await released.checkCluster(spec, { store, openAccess: released.accessOpener({ allowLocal: true }) });
  }
  for (const name of ['open', 'ended']) await check(name, true);
  await drain();
  await check('ended', false);
  console.log(await drain());
  await check('unsent', true);
  await store.close();
}

try {
  const folder = fileURLToPath(new URL('../store/fixtures/format-2-delivery', import.meta.url));
  mkdirSync(folder, { recursive: true });
  await fill({ file: join(scratch.path, 'state.db') });
  copyFileSync(join(scratch.path, 'state.db'), join(folder, 'state.db'));

  const table = await createTable(moto, ['pk', 'sk']);
  await fill({ table });
  const base64 = (_: string, value: unknown) =>
    value instanceof Uint8Array ? Buffer.from(value).toString('base64') : value;
  const lines = (await itemsOf(moto, table)).map((Item) => `${JSON.stringify({ Item }, base64)}\n`);
  writeFileSync(join(folder, 'table.jsonl'), lines.join(''));
} finally {
  await Promise.all([moto.stop(), cluster.stop(), receiver.close()]);
  await scratch.remove();
}
