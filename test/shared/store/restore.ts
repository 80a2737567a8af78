import { copyFileSync, mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PutItemCommand } from '@aws-sdk/client-dynamodb';
import type { Moto } from '../../lab/moto.ts';
import { clientOf, createTable } from './table.ts';

/** `format` names a folder of the fixtures, after `format-`. */
const fixture = (format: number | string, name: string) =>
  new URL(`./fixtures/format-${format}/${name}`, import.meta.url);

/** A copy of a format's database, under `folder`. */
export function restoreDatabase(format: number | string, folder: string) {
  const file = join(mkdtempSync(join(folder, 'restored-')), 'state.db');
  copyFileSync(fixture(format, 'state.db'), file);
  return { file };
}

/** A new table that holds a format's export. */
export async function restoreTable(format: number | string, moto: Moto) {
  const table = await createTable(moto);
  for (const line of readFileSync(fixture(format, 'table.jsonl'), 'utf8').trim().split('\n')) {
    const { Item } = JSON.parse(line, (key, value) => (key === 'B' ? Buffer.from(value, 'base64') : value));
    await clientOf(moto).send(new PutItemCommand({ TableName: table, Item }));
  }
  return { table };
}
