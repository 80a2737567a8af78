import { DynamoDBClient, PutItemCommand } from '@aws-sdk/client-dynamodb';
import { SECOND } from '../../model/time.ts';
import { checkedSilence } from '../corrupt-items.ts';
import { idOf, sortable } from '../keys.ts';
import type { Store } from '../store.ts';
import { TABLE_SHAPE } from '../table-shape.ts';
import { clusterPartitions } from './cluster.ts';
import { readFleet } from './fleet.ts';
import { keptAsHistory, pack } from './item.ts';
import { outboxPartitions } from './outbox.ts';
import { openTable, type Table } from './table.ts';

export type TableStore = Store & Pick<Table, 'markFormat' | 'isUpgraded'>;

export interface DynamoOptions {
  /** A name or an ARN. */
  table: string;
  /** By default the ARN's, or else the SDK's. */
  region?: string;
  /** A client of the caller's own, which `close` leaves open. */
  client?: DynamoDBClient;
  readOnly?: boolean;
}

/** Sends no request until it is used. */
export function dynamoStore({ table: name, region, client, readOnly = false }: DynamoOptions): TableStore {
  const table = openTable(
    client ?? newClient(/^arn:[^:]*:dynamodb:([^:]+):/.exec(name)?.[1] ?? region),
    name,
    readOnly,
  );
  return {
    ...clusterPartitions(table),
    ...outboxPartitions(table, readOnly),
    ...silencePartition(table),
    fleet: (onCorrupt) => readFleet(table, onCorrupt),
    markFormat: table.markFormat,
    isUpgraded: table.isUpgraded,
    async close() {
      if (!client) table.client.destroy();
    },
  };
}

function newClient(region: string | undefined): DynamoDBClient {
  return new DynamoDBClient({
    region,
    maxAttempts: 4,
    // The SDK's own default is to wait for ever.
    requestHandler: { connectionTimeout: 3 * SECOND, socketTimeout: 5 * SECOND },
  });
}

/**
 * A silence is keyed by the latest end that it ever had, so a check reads only those that may be active.
 * Ending one early rewrites its item, and extending it adds an item that sorts later and so overrides.
 * Nothing is deleted, and whoever sets silences needs no permission to.
 */
function silencePartition(table: Table): Pick<Store, 'silences' | 'putSilence'> {
  const partition = TABLE_SHAPE.partitions.silences;
  return {
    async silences(endingAfter, onCorrupt) {
      const items = await table.all(partition, sortable(endingAfter));
      const latest = new Map(
        table.unpackEach(items, checkedSilence, onCorrupt).map((silence) => [silence.id, silence]),
      );
      return [...latest.values()].filter(({ endsAt }) => endsAt > endingAfter);
    },

    async putSilence(silence) {
      const suffix = `#${idOf(silence.id)}`;
      const later = await table.all(partition, sortable(silence.endsAt));
      const sort = later.findLast(({ sk }) => sk?.S?.endsWith(suffix))?.sk?.S ?? sortable(silence.endsAt) + suffix;
      const Item = keptAsHistory(pack(partition, sort, silence), Number.parseInt(sort, 10));
      await table.write(() => table.client.send(new PutItemCommand({ TableName: table.name, Item })));
    },
  };
}
