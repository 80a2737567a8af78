import { UpdateItemCommand } from '@aws-sdk/client-dynamodb';
import type { ClusterSize } from '../../model/work.ts';
import { FORMAT_VERSION, type SizeStore } from '../store.ts';
import { conditionHeld, retryTransient } from './failure.ts';
import { type Item, keyOf, numeric } from './item.ts';
import { clusterPartition } from './state.ts';
import type { Table } from './table.ts';

/** A size is two attributes of the cluster's entry, so the list of clusters brings it at no further read. */
export function entrySizes(table: Table): SizeStore {
  return {
    async putSize(key, { share, isolated }) {
      const update = new UpdateItemCommand({
        TableName: table.name,
        Key: keyOf(clusterPartition(key), 'entry'),
        UpdateExpression: 'SET #share = :share, #isolated = :isolated',
        ConditionExpression: '#format <= :format',
        ExpressionAttributeNames: { '#share': 'share', '#isolated': 'isolated', '#format': 'format' },
        ExpressionAttributeValues: {
          ':share': numeric(share),
          ':isolated': { BOOL: isolated === true },
          ':format': numeric(FORMAT_VERSION),
        },
      });
      await table.write(() => conditionHeld(retryTransient(() => table.client.send(update))));
    },
  };
}

/** What to add to the entry that this item holds. */
export function sizeIn(item: Item): { size?: ClusterSize } {
  const share = Number(item.share?.N);
  return share > 0 ? { size: { share, ...(item.isolated?.BOOL && { isolated: true }) } } : {};
}
