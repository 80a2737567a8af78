import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { SECOND } from '../../model/time.ts';
import type { PodStore, SizeStore, Store } from '../store.ts';
import { TABLE_SHAPE } from '../table-shape.ts';
import { clusterPartitions } from './cluster.ts';
import { readFleet } from './fleet.ts';
import { outboxPartitions } from './outbox.ts';
import { podPartitions } from './pods.ts';
import { silencePartition } from './silences.ts';
import { entrySizes } from './size.ts';
import { openTable, type Table } from './table.ts';

export type TableStore = Store & PodStore & SizeStore & Pick<Table, 'markFormat' | 'isUpgraded'>;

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
    ...silencePartition(table, TABLE_SHAPE.partitions.silences),
    ...podPartitions(table),
    ...entrySizes(table),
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
