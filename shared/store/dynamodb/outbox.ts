import { DeleteItemCommand, PutItemCommand, UpdateItemCommand } from '@aws-sdk/client-dynamodb';
import {
  CLOCK_TOLERANCE,
  type Lease,
  leaseMethods,
  type OutboxStore,
  type ProgressCondition,
  ProgressConflict,
  rowId,
  type StoredProgress,
  type WaitingRow,
} from '../delivery.ts';
import { idOf, parkedId } from '../keys.ts';
import { FORMAT_VERSION } from '../store.ts';
import { TABLE_SHAPE } from '../table-shape.ts';
import { isConditionFailure } from './failure.ts';
import { type Item, keptAsHistory, keyOf, numeric, pack } from './item.ts';
import type { Table } from './table.ts';

const { outbox, parked, delivery } = TABLE_SHAPE.partitions;
const memoKey = (channel: string): string => `memo#${idOf(channel)}`;

export function outboxPartitions(table: Table): Omit<OutboxStore, 'load'> {
  const { client, name: TableName } = table;

  /** Whether the write's condition held. */
  const conditional = (request: () => Promise<unknown>): Promise<boolean> =>
    table.write(() =>
      request().then(
        () => true,
        (error) => (isConditionFailure(error) ? false : Promise.reject(error)),
      ),
    );

  const progressOf = (item: Item): StoredProgress | undefined =>
    item.progress && table.unpack<StoredProgress>({ ...item, body: item.progress });

  /** A row that is gone is no conflict. */
  async function writeRow(row: WaitingRow, request: () => Promise<unknown>): Promise<void> {
    if (await conditional(request)) return;
    const [current] = await table.all(outbox, rowId(row), rowId(row));
    if (current) throw new ProgressConflict(progressOf(current));
  }

  function takeLease(id: string, { holder, now, length }: Lease): Promise<boolean> {
    const take = new PutItemCommand({
      TableName,
      Item: { ...keyOf(delivery, id), holder: { S: holder }, takenAt: numeric(now), endsAt: numeric(now + length) },
      ConditionExpression: 'attribute_not_exists(pk) OR holder = :holder OR endsAt <= :now OR takenAt > :ahead',
      ExpressionAttributeValues: {
        ':holder': { S: holder },
        ':now': numeric(now),
        ':ahead': numeric(now + CLOCK_TOLERANCE),
      },
    });
    return conditional(() => client.send(take));
  }

  async function releaseLease(id: string, holder: string): Promise<void> {
    const release = new DeleteItemCommand({
      TableName,
      Key: keyOf(delivery, id),
      ConditionExpression: 'holder = :holder',
      ExpressionAttributeValues: { ':holder': { S: holder } },
    });
    await conditional(() => client.send(release));
  }

  return {
    async outbox() {
      return (await table.all(outbox)).map((item) => ({
        ...table.unpack<WaitingRow>(item),
        ...(item.progress && { progress: progressOf(item) }),
      }));
    },

    markProgress(row, progress, condition) {
      const { expression, values } = conditionOf(condition);
      // The format makes a function of an older release refuse the row, where it would misread its progress.
      const update = new UpdateItemCommand({
        TableName,
        Key: keyOf(outbox, rowId(row)),
        UpdateExpression: 'SET progress = :progress, #format = :format',
        ConditionExpression: expression,
        ExpressionAttributeNames: { '#format': 'format' },
        ExpressionAttributeValues: {
          ':progress': { S: JSON.stringify(progress) },
          ':format': numeric(FORMAT_VERSION),
          ...values,
        },
      });
      return writeRow(row, () => client.send(update));
    },

    markDelivered(row, condition) {
      const { expression, values } = conditionOf(condition);
      const remove = new DeleteItemCommand({
        TableName,
        Key: keyOf(outbox, rowId(row)),
        ConditionExpression: expression,
        ExpressionAttributeValues: values,
        ReturnValues: 'ALL_OLD',
      });
      return writeRow(row, async () => {
        await table.removeRowParts(outbox, (await client.send(remove)).Attributes);
      });
    },

    addWaiting: ({ progress = {}, ...row }) =>
      table.put({ ...pack(outbox, rowId(row), row), progress: { S: JSON.stringify(progress) } }),

    park: async (row) => table.put(keptAsHistory(pack(parked, parkedId(row), row), row.parkedAt)),

    parked: async () => (await table.all(parked)).map((item) => table.unpack(item)),

    removeParked: (row) => table.remove(parked, parkedId(row)),

    ...leaseMethods(takeLease, releaseLease),

    async memo(channel) {
      const [item] = await table.all(delivery, memoKey(channel), memoKey(channel));
      return item && table.unpack(item);
    },

    putMemo: async (channel, memo) => table.put(pack(delivery, memoKey(channel), memo)),
  };
}

function conditionOf(condition: ProgressCondition | undefined): { expression: string; values?: Item } {
  if (!condition) return { expression: 'attribute_exists(pk)' };
  if (!condition.expected) return { expression: 'attribute_exists(pk) AND attribute_not_exists(progress)' };
  return { expression: 'progress = :expected', values: { ':expected': { S: JSON.stringify(condition.expected) } } };
}
