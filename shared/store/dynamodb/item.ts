import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import type { AttributeValue } from '@aws-sdk/client-dynamodb';
import { HISTORY_LIFE } from '../../model/history.ts';
import { type Instant, SECOND } from '../../model/time.ts';
import { ROW_FORMAT } from '../store.ts';
import { TABLE_SHAPE } from '../table-shape.ts';

export type Item = Record<string, AttributeValue>;

/** DynamoDB allows 400 KB an item. The rest is left for an outbox row's progress. */
const ROW_PART_BYTES = 100_000;
/** Sorts before every character of a key, so a row's parts come straight after the row. */
export const ROW_PART_MARK = '!';

export function keyOf(partition: string, sort: string): Item {
  return { pk: { S: partition }, sk: { S: sort } };
}

export function numeric(value: number): AttributeValue {
  return { N: String(value) };
}

/** An item whose body is JSON, of any size. */
export function pack(partition: string, sort: string, value: unknown): Item {
  return packText(partition, sort, JSON.stringify(value));
}

/** The body stays text while it fits one write unit, for the console, and is else compressed. */
export function packText(partition: string, sort: string, text: string): Item {
  const item = { ...keyOf(partition, sort), format: numeric(ROW_FORMAT) };
  if (Buffer.byteLength(text) < 700) return { ...item, body: { S: text } };
  const params = { [constants.BROTLI_PARAM_QUALITY]: 5, [constants.BROTLI_PARAM_SIZE_HINT]: text.length };
  return { ...item, body: { B: brotliCompressSync(text, { params }) } };
}

export function bodyText({ body }: Item): string {
  return body?.S ?? brotliDecompressSync(body?.B ?? '').toString();
}

export function keptAsHistory(item: Item, from: Instant): Item {
  return { ...item, [TABLE_SHAPE.ttlAttribute]: numeric(Math.ceil((from + HISTORY_LIFE) / SECOND)) };
}

/** The item, as one that `Table.listed` finds under this name. */
export function listedIn(list: string, item: Item): Item {
  return { ...item, [TABLE_SHAPE.index.partitionKey]: { S: list } };
}

export function hasExpired(item: Item): boolean {
  return Number(item[TABLE_SHAPE.ttlAttribute]?.N) * SECOND <= Date.now();
}

/**
 * A row whose body is too large for one item loses it to parts, which expire when the row does. The token is the
 * writer's own, so two writers of one row never touch each other's parts. Parts are written before their row.
 */
export function splitRow(item: Item, token: string): { row: Item; parts: Item[] } {
  const { body, ...rest } = item;
  const bytes = body?.B;
  if (!bytes || bytes.length <= ROW_PART_BYTES) return { row: item, parts: [] };
  const row = { ...rest, partsToken: { S: token }, partCount: numeric(Math.ceil(bytes.length / ROW_PART_BYTES)) };
  const { [TABLE_SHAPE.index.partitionKey]: _list, ...unlisted } = rest;
  const parts = rowPartKeys(row).map((sort, index) => ({
    ...unlisted,
    sk: { S: sort },
    writtenAt: numeric(Date.now()),
    body: { B: bytes.subarray(index * ROW_PART_BYTES, (index + 1) * ROW_PART_BYTES) },
  }));
  return { row, parts };
}

/** The sort keys of a row's parts, in the order of its body. None for a row that is one item. */
export function rowPartKeys({ sk, partsToken, partCount }: Item): string[] {
  return Array.from({ length: Number(partCount?.N ?? 0) }, (_, index) =>
    [sk?.S, partsToken?.S, index].join(ROW_PART_MARK),
  );
}

/** The row with its body, from the parts by their sort keys. Undefined if one is missing. */
export function joinRow(row: Item, parts: ReadonlyMap<string, Item>): Item | undefined {
  if (!row.partCount) return row;
  const bodies = rowPartKeys(row).map((sort) => parts.get(sort)?.body?.B);
  return bodies.every((bytes) => bytes !== undefined) ? { ...row, body: { B: Buffer.concat(bodies) } } : undefined;
}
