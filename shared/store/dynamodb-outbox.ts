import { DeleteItemCommand, PutItemCommand, UpdateItemCommand } from '@aws-sdk/client-dynamodb';
import { CLOCK_TOLERANCE, type OutboxStore, type WaitingRow } from './delivery.ts';
import { type Item, isConditionFailure, keptAsHistory, keyOf, numeric, pack, type Table } from './dynamodb-table.ts';
import { idOf, outboxId, parkedId } from './keys.ts';
import { TABLE_SHAPE } from './table-shape.ts';

const { outbox, parked, delivery } = TABLE_SHAPE.partitions;
const LEASE = keyOf(delivery, 'lease');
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

  async function put(item: Item): Promise<void> {
    await table.write(() => client.send(new PutItemCommand({ TableName, Item: item })));
  }

  return {
    async outbox() {
      return (await table.all(outbox)).map((item) => ({
        ...table.unpack<WaitingRow>(item),
        ...(item.progress && { progress: table.unpack<WaitingRow['progress']>({ ...item, body: item.progress }) }),
      }));
    },

    async markProgress(row, progress) {
      const update = new UpdateItemCommand({
        TableName,
        Key: keyOf(outbox, outboxId(row)),
        UpdateExpression: 'SET progress = :progress',
        ConditionExpression: 'attribute_exists(pk)',
        ExpressionAttributeValues: { ':progress': { S: JSON.stringify(progress) } },
      });
      await conditional(() => client.send(update));
    },

    async markDelivered(row) {
      await table.write(() => client.send(new DeleteItemCommand({ TableName, Key: keyOf(outbox, outboxId(row)) })));
    },

    park: async (row) => put(keptAsHistory(pack(parked, parkedId(row), row), row.parkedAt)),

    parked: async () => (await table.all(parked)).map((item) => table.unpack(item)),

    takeLease({ holder, now, length }) {
      const take = new PutItemCommand({
        TableName,
        Item: { ...LEASE, holder: { S: holder }, takenAt: numeric(now), endsAt: numeric(now + length) },
        ConditionExpression: 'attribute_not_exists(pk) OR holder = :holder OR endsAt <= :now OR takenAt > :ahead',
        ExpressionAttributeValues: {
          ':holder': { S: holder },
          ':now': numeric(now),
          ':ahead': numeric(now + CLOCK_TOLERANCE),
        },
      });
      return conditional(() => client.send(take));
    },

    async releaseLease(holder) {
      const release = new DeleteItemCommand({
        TableName,
        Key: LEASE,
        ConditionExpression: 'holder = :holder',
        ExpressionAttributeValues: { ':holder': { S: holder } },
      });
      await conditional(() => client.send(release));
    },

    async memo(channel) {
      const [item] = await table.all(delivery, memoKey(channel), memoKey(channel));
      return item && table.unpack(item);
    },

    putMemo: async (channel, memo) => put(pack(delivery, memoKey(channel), memo)),
  };
}
