import type { FleetEntry } from '../../model/head.ts';
import { byText } from '../../model/text.ts';
import { checkedCluster, type OnCorrupt } from '../corrupt-items.ts';
import { idOf } from '../keys.ts';
import { migrateFleetEntry, withFormat } from '../migrations/migrate.ts';
import { TABLE_SHAPE } from '../table-shape.ts';
import { type Item, listedIn, pack } from './item.ts';
import { sizeIn } from './size.ts';
import { clusterPartition, isInOwnPartition } from './state.ts';
import type { Table } from './table.ts';

/** A cluster's entry is in its own partition, and the index lists it. */
export function entryItem(key: string, entry: FleetEntry): Item {
  return listedIn('fleet', pack(clusterPartition(key), 'entry', withFormat(entry)));
}

/** Formats 1 and 2 kept all entries in one partition. Each of those stands until its cluster has written its own. */
export async function readFleet(table: Table, onCorrupt?: OnCorrupt): Promise<FleetEntry[]> {
  const [shared, own] = await Promise.all([table.all(TABLE_SHAPE.partitions.fleet), table.listed('fleet', onCorrupt)]);
  const entriesIn = (items: Item[]) =>
    table.unpackEach(items, (body, item) => ({ item, entry: checkedCluster(migrateFleetEntry(body)) }), onCorrupt);
  const entries = new Map(entriesIn(shared).map(({ entry }) => [entry.key, entry]));
  for (const { item, entry } of entriesIn(own)) {
    if (isInOwnPartition(item, entry)) entries.set(entry.key, { ...entry, ...sizeIn(item) });
  }
  return [...entries.values()].sort((a, b) => byText(idOf(a.key), idOf(b.key)));
}
