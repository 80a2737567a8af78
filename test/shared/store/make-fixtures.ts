/**
 * Writes the fixtures of the current format, by real checks: `npx tsx test/shared/store/make-fixtures.ts`.
 * Those of a format that was released are never written again.
 */
import '../../environment.ts';
import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { accessOpener } from '../../../shared/access/open.ts';
import { checkCluster } from '../../../shared/check.ts';
import { DAY } from '../../../shared/model/time.ts';
import { dynamoStore } from '../../../shared/store/dynamodb/store.ts';
import { openStore, type StoreLocation } from '../../../shared/store/open.ts';
import { FORMAT_VERSION } from '../../../shared/store/store.ts';
import { startMoto } from '../../lab/moto.ts';
import { scratchFolder } from '../../lab/process.ts';
import { startSmallCluster } from './small-cluster.ts';
import { createTable, itemsOf } from './table.ts';

const scratch = scratchFolder();
const [moto, cluster] = await Promise.all([startMoto(), startSmallCluster(scratch.path)]);
Object.assign(process.env, moto.env);

/** Leaves one healthy cluster, one with a finding whose notice still waits, and a silence. */
async function fill(location: StoreLocation) {
  const store = await openStore(location);
  const options = { store, openAccess: accessOpener({ allowLocal: true }) };
  cluster.disagree(false);
  for (const name of ['healthy', 'healthy', 'stuck']) await checkCluster(cluster.spec(name), options);
  cluster.disagree(true);
  for (const name of ['stuck', 'stuck']) await checkCluster(cluster.spec(name), options);
  const startsAt = Date.now();
  await store.putSilence({
    id: 's1',
    by: 'on-call',
    reason: 'upgrade',
    clusters: ['healthy'],
    startsAt,
    endsAt: startsAt + DAY,
  });
  await store.close();
}

try {
  const folder = fileURLToPath(new URL(`./fixtures/format-${FORMAT_VERSION}`, import.meta.url));
  mkdirSync(folder, { recursive: true });

  const file = join(scratch.path, 'state.db');
  await fill({ file });
  copyFileSync(file, join(folder, 'state.db'));

  const table = await createTable(moto);
  await fill({ table });
  await dynamoStore({ table }).markFormat();
  // A line for each item, as DynamoDB exports a table.
  const base64 = (_: string, value: unknown) =>
    value instanceof Uint8Array ? Buffer.from(value).toString('base64') : value;
  const lines = (await itemsOf(moto, table)).map((Item) => `${JSON.stringify({ Item }, base64)}\n`);
  writeFileSync(join(folder, 'table.jsonl'), lines.join(''));
  console.log(`Wrote ${folder}`);
} finally {
  await Promise.all([moto.stop(), cluster.stop()]);
  await scratch.remove();
}
