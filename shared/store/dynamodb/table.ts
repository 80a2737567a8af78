import { randomBytes } from 'node:crypto';
import {
  DeleteItemCommand,
  DescribeTableCommand,
  type DynamoDBClient,
  PutItemCommand,
  QueryCommand,
  type QueryCommandOutput,
} from '@aws-sdk/client-dynamodb';
import pLimit from 'p-limit';
import { StoreError } from '../../model/errors.ts';
import { printable } from '../../model/text.ts';
import { DAY } from '../../model/time.ts';
import { CorruptItemError, decodeEach, type OnCorrupt } from '../corrupt-items.ts';
import { FORMAT_VERSION, NewerFormatError, ROW_FORMAT, refuseNewer } from '../store.ts';
import { TABLE_SHAPE } from '../table-shape.ts';
import { ATTEMPTS, conditionHeld, isIndexUnavailable, retryTransient, tableFailure } from './failure.ts';
import {
  bodyText,
  hasExpired,
  type Item,
  joinRow,
  keyOf,
  numeric,
  ROW_PART_MARK,
  rowPartKeys,
  splitRow,
} from './item.ts';

const FIRST = '!';
/** Sorts after every key that `idOf` makes. */
const LAST = '~~';
const PARTS_AT_ONCE = 8;
/** A part that still has no row after this long was left by a writer that died. */
const ABANDONED_AFTER = DAY;

/** One table, with what every request to it shares: the format, paging, large rows and the wording of failures. */
export interface Table {
  name: string;
  client: DynamoDBClient;
  /**
   * Strongly consistent, in the order of the sort keys, both bounds included. A row in parts comes joined, or
   * without a body if a part is missing.
   */
  items(partition: string, from?: string, to?: string): AsyncIterable<Item>;
  all(partition: string, from?: string, to?: string): Promise<Item[]>;
  /**
   * The items that `listedIn` put in this list, from the index, which may lag by a moment. Until the table is marked
   * with this format its index may be unavailable, and the list is then that of `withoutIndex`, or empty.
   * `onCorrupt` gets each item of a newer format, so that what one cluster wrote does not hide the others.
   */
  listed(list: string, onCorrupt?: OnCorrupt, withoutIndex?: () => Promise<Item[]>): Promise<Item[]>;
  write<T>(request: () => Promise<T>): Promise<T>;
  /** These two write and delete a row of any size, and delete the abandoned parts that reads of its partition met. */
  put(item: Item): Promise<void>;
  remove(partition: string, sort: string): Promise<void>;
  /** What those two do after their request, for a caller with a condition of its own. `token` is that of the new row. */
  removeRowParts(partition: string, oldRow: Item | undefined, token: string): Promise<void>;
  putParts(parts: Item[]): Promise<void>;
  /** Never fails: a part that stays does no harm, and a later read meets it again. */
  removeParts(keys: Item[]): Promise<void>;
  /**
   * Marks the whole table with the formats of its rows and of its states, if its index can be read. A release that does not
   * know the format of the rows then refuses every request.
   */
  markFormat(): Promise<void>;
  /** The latest format of a state that the stack's functions can read. */
  stateFormat(): Promise<number>;
  /** False while functions of an older release may still be what reads the table. */
  isUpgraded(): Promise<boolean>;
  unpack<T>(item: Item): T;
  /** Runs `decode`, and names the item as corrupt if that fails. */
  decoding<T>(item: Item, decode: () => T): T;
  /** What `check` makes of each item's JSON. An item for which it throws is corrupt. */
  unpackEach<T>(items: Item[], check: (body: never, item: Item) => T, onCorrupt?: OnCorrupt): T[];
}

export function newToken(): string {
  return randomBytes(9).toString('base64url');
}

export function openTable(client: DynamoDBClient, name: string, readOnly: boolean): Table {
  const place = `The table ${printable(name)}`;
  const corrupt = ({ pk, sk }: Item, what?: string) => new CorruptItemError(place, pk?.S ?? '', sk?.S ?? '', what);
  const refuseNewerItem = ({ format }: Item): void => refuseNewer(place, Number(format?.N ?? FORMAT_VERSION));
  /** The sort keys of abandoned parts, by partition. */
  const abandoned = new Map<string, Set<string>>();

  async function page(partition: string, from: string, to: string, start?: Item) {
    const query = new QueryCommand({
      TableName: name,
      ConsistentRead: true,
      KeyConditionExpression: 'pk = :pk AND sk BETWEEN :from AND :to',
      ExpressionAttributeValues: { ':pk': { S: partition }, ':from': { S: from }, ':to': { S: to } },
      ExclusiveStartKey: start,
    });
    const reply = pageOf(await client.send(query).catch((error) => Promise.reject(tableFailure(place, 'read', error))));
    reply.items.forEach(refuseNewerItem);
    return reply;
  }

  function pageOf({ Items: items = [], LastEvaluatedKey: last }: QueryCommandOutput) {
    return { items, next: last && Object.keys(last).length > 0 ? last : undefined };
  }

  /** The mark of the whole table. Reading it refuses a newer one. */
  async function formatNow(): Promise<{ rows: number; states: number }> {
    const [mark] = (await page(TABLE_SHAPE.partitions.format, FIRST, LAST)).items;
    const rows = Number(mark?.format?.N ?? 1);
    return { rows, states: Number(mark?.stateFormat?.N ?? rows) };
  }

  /** The mark as it was at the first use. */
  const readFormat = untilItSucceeds(formatNow);
  let marked = false;
  let markedHere = false;
  const isMarked = async (): Promise<boolean> => marked || (await readFormat()).rows === ROW_FORMAT;

  async function stateFormat(): Promise<number> {
    const { rows, states } = await readFormat();
    // Only this release's functions write to a table that is not yet marked.
    return markedHere || rows < ROW_FORMAT ? FORMAT_VERSION : Math.min(states, FORMAT_VERSION);
  }

  /** Undefined if the index is unavailable and the table is not marked. */
  async function indexPage(list: string, start?: Item) {
    const query = new QueryCommand({
      TableName: name,
      IndexName: TABLE_SHAPE.index.name,
      KeyConditionExpression: '#list = :list',
      ExpressionAttributeNames: { '#list': TABLE_SHAPE.index.partitionKey },
      ExpressionAttributeValues: { ':list': { S: list } },
      ExclusiveStartKey: start,
    });
    const mustAnswer = await isMarked();
    try {
      return pageOf(await client.send(query));
    } catch (error) {
      if (!mustAnswer && isIndexUnavailable(error)) return undefined;
      throw tableFailure(`The index "${TABLE_SHAPE.index.name}" of the table ${printable(name)}`, 'read', error);
    }
  }

  /** The row that the index lists, with its parts. None if it is gone, or is left out for its format. */
  async function listedRow(item: Item, onCorrupt?: OnCorrupt): Promise<Item[]> {
    try {
      refuseNewerItem(item);
      return item.partCount ? await all(item.pk?.S ?? '', item.sk?.S, item.sk?.S) : [item];
    } catch (error) {
      if (!(error instanceof NewerFormatError && onCorrupt)) throw error;
      // A newer release may have marked the whole table since it was opened.
      await formatNow();
      onCorrupt(corrupt(item, 'an item from a newer rotawatch'));
      return [];
    }
  }

  async function listed(
    list: string,
    onCorrupt?: OnCorrupt,
    withoutIndex = async (): Promise<Item[]> => [],
  ): Promise<Item[]> {
    const found: Item[] = [];
    let start: Item | undefined;
    do {
      const reply = await indexPage(list, start);
      if (!reply) return withoutIndex();
      for (const item of reply.items) found.push(...(await listedRow(item, onCorrupt)));
      start = reply.next;
    } while (start);
    return found;
  }

  /** An index that is being filled will answer by itself. A table that a stack imported may have none. */
  async function refuseMissingIndex(): Promise<void> {
    const described = await client
      .send(new DescribeTableCommand({ TableName: name }))
      .catch((error) => Promise.reject(tableFailure(place, 'described', error)));
    if (described.Table?.GlobalSecondaryIndexes?.some(({ IndexName }) => IndexName === TABLE_SHAPE.index.name)) return;
    throw new StoreError(
      `${place} lacks the index "${TABLE_SHAPE.index.name}", so new clusters are not listed. Add it as docs/storage.md shows.`,
    );
  }

  async function markFormat(): Promise<void> {
    if (markedHere || (await readFormat()).states >= FORMAT_VERSION) return;
    if (!(await indexPage('fleet'))) return refuseMissingIndex();
    const put = new PutItemCommand({
      TableName: name,
      Item: {
        ...keyOf(TABLE_SHAPE.partitions.format, 'format'),
        format: numeric(ROW_FORMAT),
        stateFormat: numeric(FORMAT_VERSION),
      },
      ConditionExpression: 'attribute_not_exists(pk) OR (#format <= :format AND attribute_not_exists(stateFormat))',
      ExpressionAttributeNames: { '#format': 'format' },
      ExpressionAttributeValues: { ':format': numeric(ROW_FORMAT) },
    });
    await write(async () => {
      // If another process marked it first, reading the mark refuses it if that was a newer release.
      if (!(await conditionHeld(client.send(put)))) await formatNow();
    });
    marked = true;
    markedHere = true;
  }

  async function isUpgraded(): Promise<boolean> {
    // A pod may have started before the table was marked, and may not use the index.
    marked ||= (await isMarked()) || (await formatNow()).rows === ROW_FORMAT;
    return marked || (await indexPage('fleet')) !== undefined;
  }

  /** Each row, with the parts that follow it by their sort keys. Parts that follow no row come without one. */
  async function* rowsWithParts(partition: string, from: string, to: string) {
    let group: { row?: Item; parts: Map<string, Item> } = { parts: new Map() };
    let start: Item | undefined;
    do {
      const [reply] = await Promise.all([page(partition, from, `${to}${ROW_PART_MARK}~`, start), readFormat()]);
      for (const item of reply.items) {
        const sort = item.sk?.S ?? '';
        if (sort.includes(ROW_PART_MARK)) group.parts.set(sort, item);
        else {
          yield group;
          group = { row: item, parts: new Map() };
        }
      }
      start = reply.next;
    } while (start);
    yield group;
  }

  async function* items(partition: string, from = FIRST, to = LAST, attempt = 1): AsyncIterable<Item> {
    for await (const { row, parts } of rowsWithParts(partition, from, to)) {
      if (parts.size > 0) noteAbandoned(partition, parts, row);
      if (!row) continue;
      const whole = joinRow(row, parts);
      // The TTL deletes a row and its parts one by one, over days.
      if (!whole && hasExpired(row)) continue;
      if (whole) yield whole;
      else if (attempt === ATTEMPTS) yield row;
      // A query is not a snapshot: the row may have been replaced or deleted while its parts were read.
      else yield* items(partition, row.sk?.S, row.sk?.S, attempt + 1);
    }
  }

  async function all(partition: string, from?: string, to?: string): Promise<Item[]> {
    const found: Item[] = [];
    for await (const item of items(partition, from, to)) found.push(item);
    return found;
  }

  function noteAbandoned(partition: string, parts: Map<string, Item>, row: Item | undefined): void {
    const inUse = new Set(row && rowPartKeys(row));
    for (const [sort, { writtenAt }] of parts) {
      if (inUse.has(sort) || Date.now() - Number(writtenAt?.N) < ABANDONED_AFTER) continue;
      abandoned.set(partition, (abandoned.get(partition) ?? new Set<string>()).add(sort));
    }
  }

  async function write<T>(request: () => Promise<T>): Promise<T> {
    if (readOnly) throw new StoreError(`${place} was opened only for reading.`);
    await readFormat();
    return request().catch((error) => Promise.reject(tableFailure(place, 'written', error)));
  }

  async function putParts(parts: Item[]): Promise<void> {
    const limit = pLimit(PARTS_AT_ONCE);
    const put = (Item: Item) => retryTransient(() => client.send(new PutItemCommand({ TableName: name, Item })));
    await limit.map(parts, put).finally(() => limit.clearQueue());
  }

  async function removeParts(keys: Item[]): Promise<void> {
    const limit = pLimit(PARTS_AT_ONCE);
    const remove = ({ pk, sk }: Item) =>
      client.send(new DeleteItemCommand({ TableName: name, Key: keyOf(pk?.S ?? '', sk?.S ?? '') }));
    await limit.map(keys, remove).catch(() => limit.clearQueue());
  }

  function removeRowParts(partition: string, oldRow: Item = {}, token?: string): Promise<void> {
    // When the SDK repeats a request whose reply was lost, the old row is the new one.
    const replaced = oldRow.partsToken?.S === token ? [] : rowPartKeys(oldRow);
    const sorts = [...replaced, ...(abandoned.get(partition) ?? [])];
    abandoned.delete(partition);
    return removeParts(sorts.map((sort) => keyOf(partition, sort)));
  }

  function decoding<T>(item: Item, decode: () => T): T {
    try {
      return decode();
    } catch (error) {
      throw error instanceof StoreError ? error : corrupt(item);
    }
  }

  const unpack: Table['unpack'] = (item) => decoding(item, () => JSON.parse(bodyText(item)));

  return {
    name,
    client,
    items,
    write,
    putParts,
    removeParts,
    removeRowParts,
    markFormat,
    stateFormat,
    isUpgraded,
    decoding,
    unpack,
    unpackEach: (items, check, onCorrupt) =>
      decodeEach(items, (item) => check(unpack<never>(item), item), corrupt, onCorrupt),
    all,
    listed,
    put: (item) =>
      write(async () => {
        const token = newToken();
        const { row, parts } = splitRow(item, token);
        await putParts(parts);
        const put = new PutItemCommand({ TableName: name, Item: row, ReturnValues: 'ALL_OLD' });
        const { Attributes: oldRow } = await client.send(put);
        await removeRowParts(row.pk?.S ?? '', oldRow, token);
      }),
    remove: (partition, sort) =>
      write(async () => {
        const remove = new DeleteItemCommand({ TableName: name, Key: keyOf(partition, sort), ReturnValues: 'ALL_OLD' });
        await removeRowParts(partition, (await client.send(remove)).Attributes);
      }),
  };
}

/** Shares one run of `work` among all callers, and starts another only after a failure. */
function untilItSucceeds<T>(work: () => Promise<T>): () => Promise<T> {
  let running: Promise<T> | undefined;
  return () => {
    running ??= work().catch((error) => {
      running = undefined;
      throw error;
    });
    return running;
  };
}
